package fsdir_test

import (
	"fmt"
	"testing"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/store"
)

func TestEveryFailedReadOfTheStoreGivesAnErrorOrTheSameAnswer(t *testing.T) {
	t.Parallel()
	packs := faultfs.New()
	f := &fixture{Dir: testkit.TempDir(t), t: t}
	f.open(t.TempDir(), packs)
	f.Git("init", "--template=")
	f.commit("sub/key", "first")
	f.Git("branch", "idea")
	f.Write("sub/key", "stashed")
	f.Git("stash")
	f.Git("gc", "--quiet")
	f.Git("worktree", "add", "../linked")
	f.Write(".git/shallow", f.Git("rev-parse", "HEAD"))
	f.Write(".ckptignore", "*-wal\n")
	f.Write("data/db", fakeDatabase("good"))
	linked := f.at("../linked")
	first, firstLinked := f.save(), linked.save()

	f.Git("branch", "-D", "idea")
	f.Git("stash", "clear")
	f.commit("sub/key", "second")
	f.Git("pack-refs", "--all")
	f.Write("data/db-wal", "bad")
	second := f.save()
	f.Remove("data/db")
	linked.commit("b", "second")

	ctx := t.Context()
	for name, call := range map[string]func() (string, error){
		"compare": func() (string, error) {
			return printed(f.h.Compare(ctx, f.Path, first.ID, fsdir.CompareOptions{To: second.ID, Git: true}))
		},
		"rollback": func() (string, error) {
			return printed(f.h.Rollback(ctx, f.Path, first.ID, fsdir.RollbackOptions{DryRun: true, Git: true}))
		},
		"of paths": func() (string, error) {
			opts := fsdir.RollbackOptions{DryRun: true, Paths: []string{"data/db"}, Leave: []string{"sub/key"}}
			return printed(f.h.Rollback(ctx, f.Path, first.ID, opts))
		},
		"of a worktree": func() (string, error) {
			return printed(f.h.Rollback(ctx, linked.Path, firstLinked.ID, fsdir.RollbackOptions{DryRun: true, Git: true}))
		},
		"revert": func() (string, error) {
			return printed(f.h.Merge(ctx, f.Path, []fsdir.Branch{{From: second.ID, To: first.ID}}, fsdir.MergeOptions{DryRun: true, Git: true, Force: true}))
		},
		"purge": func() (string, error) {
			return printed(f.st.Purge(ctx, f.Path, []string{"sub/key", "data/db"}, store.PurgeOptions{DryRun: true}))
		},
	} {
		packs.RequireErrorOrSameAnswer(t, name, call)
	}
}

func printed[R any](result R, err error) (string, error) { return fmt.Sprintf("%+v", result), err }
