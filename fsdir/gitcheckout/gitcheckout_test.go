package gitcheckout_test

import (
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/fsdir/gitcheckout"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// TestMain keeps the user's own ignore rules out of every test.
func TestMain(m *testing.M) {
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME"} {
		if err := os.Setenv(name, "/nonexistent"); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

type checkout struct {
	testkit.Dir
	t  *testing.T
	st *store.Store
	h  *gitcheckout.Handler
}

func newCheckout(t *testing.T) checkout {
	c := checkout{Dir: testkit.TempDir(t), t: t}
	c.Git("init")
	c.Write(".gitignore", "*.log\nbuild/\n")
	c.Write("main.c", "good")
	c.Write("build/tracked", "good")
	c.Git("add", "--force", ".")
	c.Git("commit", "-m", "first")
	var err error
	c.st, err = store.Open(c.At("../store"))
	require.NoError(t, err)
	c.h = gitcheckout.New(c.st)
	return c
}

func (c checkout) save() fsdir.CreateResult {
	cp, err := c.h.Create(c.t.Context(), c.Path, fsdir.CreateOptions{})
	require.NoError(c.t, err)
	return cp
}

func (c checkout) back(cp fsdir.CreateResult) {
	res, err := c.h.Rollback(c.t.Context(), c.Path, cp.ID, fsdir.RollbackOptions{})
	require.NoError(c.t, err)
	require.Empty(c.t, res.Left)
}

// held returns the files of a checkpoint.
func (c checkout) held(cp fsdir.CreateResult) (files []string) {
	fork := c.Sub("../" + cp.ID.String())
	_, err := c.h.Fork(c.t.Context(), cp.ID, fork.Path)
	require.NoError(c.t, err)
	for path, description := range fork.Tree() {
		if description[0] != 'd' {
			files = append(files, path)
		}
	}
	return files
}

func TestACheckpointHoldsExactlyWhatGitSees(t *testing.T) {
	c := newCheckout(t)
	c.Write(".git/info/exclude", "private\n")
	c.Write("sub/.gitignore", "!wanted.log\n")
	for _, path := range []string{"new\nline.c", "a.log", "build/out", "sub/wanted.log", "sub/build/out", "only/a.log", "private"} {
		c.Write(path, "x")
	}
	seen := strings.Split(strings.TrimSuffix(c.Git("ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00"), "\x00")
	cp := c.save()
	require.ElementsMatch(t, seen, c.held(cp))
	require.Contains(t, seen, "build/tracked")
	require.Equal(t, []string{"main", strings.TrimSpace(c.Git("rev-parse", "HEAD"))}, []string{cp.Branch, cp.Commit})
}

func TestANestedRepositoryGoesByItsOwnRules(t *testing.T) {
	c := newCheckout(t)
	c.Git("init", "nested")
	c.Write("nested/.gitignore", "out\n")
	c.Write("nested/out", "x")
	c.Write("nested/a.log", "x")
	require.ElementsMatch(t, []string{".gitignore", "main.c", "build/tracked", "nested/.gitignore", "nested/a.log"}, c.held(c.save()))
}

func TestRollbackLeavesWhatGitIgnoresThenOrNow(t *testing.T) {
	c := newCheckout(t)
	c.Write("only/old.log", "1")
	cp := c.save()
	c.Write(".gitignore", "*.tmp\nmain.c\n")
	kept := []string{"only/old.log", "new.log", "new.tmp"}
	for _, path := range append(kept, "only/junk.c", "main.c", "build/tracked") {
		c.Write(path, "2")
	}
	c.back(cp)
	for _, path := range kept {
		require.Equal(t, "2", c.Read(path), path)
	}
	require.Equal(t, "good good", c.Read("main.c")+" "+c.Read("build/tracked"))
	require.False(t, c.Exists("only/junk.c"))
}

func TestNothingIsWrittenToGit(t *testing.T) {
	c := newCheckout(t)
	c.Git("config", "core.untrackedCache", "true")
	times := func() map[string]time.Time {
		all := make(map[string]time.Time)
		require.NoError(t, filepath.Walk(c.At(".git"), func(path string, info fs.FileInfo, err error) error {
			all[path] = info.ModTime()
			return err
		}))
		return all
	}
	content, before := c.Sub(".git").Tree(), times()
	c.Write("main.c", "good") // git status would now refresh the index
	cp := c.save()
	c.Write("main.c", "bad")
	c.back(cp)
	require.Equal(t, content, c.Sub(".git").Tree())
	require.Equal(t, before, times())
}

func TestALinkedWorktreeIsItsOwnCheckoutWhateverTheEnvironmentSays(t *testing.T) {
	c := newCheckout(t)
	c.Git("worktree", "add", "-b", "side", "../side")
	other := c.Sub("../other")
	c.Git("init", other.Path)
	other.Write(".git/info/exclude", "*.c\n")
	t.Setenv("GIT_DIR", other.At(".git"))
	t.Setenv("GIT_WORK_TREE", other.Path)
	t.Setenv("GIT_INDEX_FILE", other.At(".git/index"))

	c.Dir = c.Sub("../side")
	c.Write("a.log", "x")
	cp := c.save()
	require.Equal(t, "side", cp.Branch)
	require.ElementsMatch(t, []string{".gitignore", "main.c", "build/tracked"}, c.held(cp))
}

func TestWithoutGitRollbackWorksAndCreateSaysWhy(t *testing.T) {
	c := newCheckout(t)
	c.Write("a.log", "1")
	cp := c.save()
	c.Remove("main.c")
	c.Remove(".git")
	c.back(cp)
	require.Equal(t, "good 1", c.Read("main.c")+" "+c.Read("a.log"))

	c.Remove(".git") // which the rollback has brought back
	_, err := c.h.Create(t.Context(), c.Path, fsdir.CreateOptions{})
	require.ErrorIs(t, err, store.ErrInvalid)
	require.ErrorContains(t, err, "needs a git checkout")
	t.Setenv("PATH", "")
	_, err = c.h.Create(t.Context(), c.Path, fsdir.CreateOptions{})
	require.ErrorContains(t, err, "not found")
}

func TestMergePassesOverNewIgnoredFiles(t *testing.T) {
	c := newCheckout(t)
	base, fork := c.save(), c.Sub("../fork")
	_, err := c.h.Fork(t.Context(), base.ID, fork.Path)
	require.NoError(t, err)
	for _, path := range []string{"build/tracked", "build/out", "sub/build/deep/out", "sub/new.c", "a.log"} {
		fork.Write(path, "work")
	}
	result, err := fsdir.New(c.st).Create(t.Context(), fork.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	res, err := c.h.Merge(t.Context(), c.Path, []fsdir.Branch{{From: base.ID, To: result.ID}}, fsdir.MergeOptions{})
	require.NoError(t, err)
	require.Equal(t, []fsdir.Change{
		{Path: "build/tracked", Status: fsdir.Modified, Type: store.TypeFile},
		{Path: "sub", Status: fsdir.Added, Type: store.TypeFolder},
		{Path: "sub/new.c", Status: fsdir.Added, Type: store.TypeFile},
	}, res.Changes)
	require.Equal(t, []fsdir.Note{
		{Path: "a.log", Reason: "git ignores it"}, {Path: "build/out", Reason: "git ignores it"}, {Path: "sub/build", Reason: "git ignores it"},
	}, res.Kept)
}
