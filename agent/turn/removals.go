package turn

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/git"
)

// manyRemoved is how many files one call must remove to be worth a word.
const manyRemoved = 50

// removal is a loss of many files or a repository, in words.
type removal struct {
	What string `json:"what"`
	// Git says that a repository is among what is lost.
	Git bool `json:"git,omitempty"`
	// Shared says that several calls were running.
	Shared bool `json:"shared,omitempty"`
}

// tellOfRemovals warns the user and the model when a call that ends has removed many files, or a repository.
// If another event has saved that removal first, the warning waits for the end of a call that was running then.
func (r *recording) tellOfRemovals(ctx context.Context) {
	found, err := r.removals(ctx)
	if err != nil {
		r.warn(fmt.Sprintf("it is not known what that call removed: %v", err))
	}
	if r.event.Kind != Done {
		for i := range r.passed.others {
			if call := &r.state.Running[i]; !call.IsEdit() && call.MayWrite() && !call.Past && !call.AsksWho {
				call.Removals = append(call.Removals, found...)
			}
		}
		return
	}
	if r.passed.ended.AsksWho { // it is a revert
		return
	}
	for _, lost := range append(r.passed.ended.Removals, found...) {
		who := "that call"
		if lost.Shared {
			who = "that call, or another call that ran at the same time,"
		}
		command := strings.TrimSpace("ckpt revert " + r.nameOfTurn(ctx, r.passed.ended.Call))
		if lost.Git {
			command += " --git"
		}
		said := fmt.Sprintf("%s removed %s; to take back its turn: %s", who, lost.What, command+r.flags())
		r.warn(said)
		r.toModel = append(r.toModel, said+" . If the user did not ask for that removal, tell them.")
	}
}

// removals returns what the interval has lost, if that is worth a word.
func (r *recording) removals(ctx context.Context) ([]removal, error) {
	passed := r.passed
	res := &r.saved
	if len(passed.calls) == 0 || passed.from.IsZero() || passed.from == res.ID {
		return nil, nil
	}
	var lost []string
	for _, path := range meta.Strings(passed.repositories) {
		if !slices.Contains(res.Repositories, path) {
			lost = append(lost, lostRepository(r.dir, path)...)
		} else if r.hasReplaced(vfs.Join(path, ".git")) {
			lost = append(lost, "the old "+quoted(vfs.Join(path, ".git")))
		}
	}
	direct := res.Parent == passed.from
	if len(lost) == 0 && direct && res.Counts.Changed < manyRemoved {
		return nil, nil
	}
	files, err := r.at.Removed(ctx, passed.from, res.ID)
	if err != nil {
		return nil, err
	}
	hasGit := len(lost) > 0
	if files >= manyRemoved {
		lost = append(lost, text.Count(files, "file")+" that git does not ignore")
	}
	if len(lost) == 0 {
		return nil, nil
	}
	what := text.SomeOf(lost, func(s string) string { return s })
	return []removal{{What: what, Git: hasGit, Shared: len(passed.calls) > 1}}, nil
}

// hasReplaced reports whether one of the interval's calls names a path as one that it removes, and the path has been made anew since.
func (r *recording) hasReplaced(path string) bool {
	if !slices.ContainsFunc(r.passed.calls, func(call running) bool { return covers(call.Removes, path) }) {
		return false
	}
	born, _ := birthOf(slash.Join(r.dir, path))
	return born.After(r.passed.since.Add(-clockTick))
}

// lostRepository names what is gone of the repository at a path, or nothing if git can still read it.
func lostRepository(dir, path string) []string {
	disk := afero.NewOsFs()
	root := slash.Join(dir, path)
	place, err := git.Locate(disk, root)
	switch {
	case err != nil || place.IsRepository(disk):
		return nil
	case vfs.Exists(disk, slash.Join(root, ".git")):
		return []string{"what git needs to read " + quoted(vfs.Join(path, ".git"))}
	case path == vfs.Root:
		return []string{quoted(".git")}
	}
	return []string{"the repository in " + quoted(path)}
}

// tellOfLostDir says how to bring back a directory that a call has removed whole.
func (r *recording) tellOfLostDir() {
	if r.event.Kind != Done || r.passed.from.IsZero() || vfs.Exists(afero.NewOsFs(), r.dir) {
		return
	}
	said := "the directory is gone; to bring it back as it was before that call: ckpt rollback" + r.flags()
	if len(r.passed.ended.Outside) > 0 {
		said = "the directory is gone; to bring it back, with what that call removed outside it: ckpt revert --outside" + r.flags()
	}
	r.warn(said)
	r.toModel = append(r.toModel, said)
}

// flags returns the flags with which a command reaches the directory from anywhere.
func (l *Log) flags() string {
	return " --dir " + text.ShellWord(l.dir) + layout.Store(l.store.Path()).Flag()
}
