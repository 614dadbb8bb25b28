package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// What the second and third releases wrote, as make.sh in each folder tells.
const (
	format2     = "../../testdata/format-2/"
	format2Root = "/tmp/ckpt-format-2/"
	format3     = "../../testdata/format-3/"
	format3Root = "/tmp/ckpt-format-3/"
)

// requireGitAndAttributes checks what a checkpoint holds beside its files.
func (h *harness) requireGitAndAttributes(id string) {
	fork := testkit.TempDir(h.t)
	h.exits(0, "fork", id, fork.Path, "--git")
	fork.Git("fsck", "--full")
	require.Equal(h.t, []string{"idea", "*", "main"}, strings.Fields(fork.Git("branch")))
	require.Contains(h.t, fork.Git("stash", "show", "-p"), "+draft")
	origin := make([]byte, 5)
	_, err := unix.Getxattr(fork.At("src/main.py"), "user.origin", origin)
	require.NoError(h.t, err)
	require.Equal(h.t, "typed", string(origin))
}

// takeForTheFork points the fork's record at a folder. An unpacked copy has another inode, and so would not pass for it.
func (h *harness) takeForTheFork(path string) {
	st, err := store.Open(h.store.Path)
	require.NoError(h.t, err)
	var forks []meta.Fork
	require.NoError(h.t, engine.Of(st).View(h.ctx, func(tx *meta.Tx) error {
		forks = tx.Forks()
		return nil
	}))
	i := slices.IndexFunc(forks, func(fork meta.Fork) bool { return fork.Path == format2Root+"fork" })
	require.GreaterOrEqual(h.t, i, 0)
	forks[i].Path, forks[i].Identity = meta.Text(path), ""
	require.NoError(h.t, engine.Of(st).Commit(h.ctx, meta.PutFork(forks[i])))
}

func TestStoreOfFormat2OpensWithAllThatItHolds(t *testing.T) {
	t.Parallel()
	h, recorded := newHarness(t).beside("work"), recordedContents(t, os.DirFS(format2))
	require.NoError(t, os.CopyFS(h.store.Path, os.DirFS(format2+"store")))
	out, err := exec.Command("tar", "-xpzf", format2+"work.tar.gz", "-C", h.outside().Path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	h.exits(0, "verify", "--data")
	for _, name := range []string{"work", "fork"} {
		h.exits(0, "dirs", "move", format2Root+name, h.outside().At(name))
	}
	require.Len(t, recorded, 3)
	for id, contents := range recorded {
		h.forksAsRecorded(id, contents)
	}
	h.requireGitAndAttributes("first")
	require.Contains(t, h.exits(1, "cat", "first", "secret").stderr, "purged")

	require.Regexp(t, `@turn +@t1 +\w+ +claude +talk +2 +\+2 -0 +say more`, h.exits(0, "list", "--turns").stdout)
	require.Contains(t, h.exits(0, "diff", "@turn", "--outside").stdout, " original\n+edited\n")
	require.Contains(t, h.exits(3, "revert").stderr, "ckpt revert @t1 --outside")
	require.Equal(t, "print(\"hello\")\n", h.dir.Read("src/main.py"))

	h.takeForTheFork(h.outside().At("fork"))
	h.dir.Remove("merged.txt")
	if os.Geteuid() == 0 { // or else each unpacked file has another owner than on record, which is a change
		require.Equal(t, "added    later.txt\n", h.exits(0, "merge", "../fork").stdout, "only what is new since the last merge")
	}

	h.store.Remove("meta.db")
	h.run("repair")
	for id, contents := range recorded {
		h.forksAsRecorded(id, contents)
	}
}

func TestStoreOfFormat3OpensAndItsTurnsCanBeTakenBack(t *testing.T) {
	t.Parallel()
	h, recorded := newHarness(t).beside("work"), recordedContents(t, os.DirFS(format3))
	require.NoError(t, os.CopyFS(h.store.Path, os.DirFS(format3+"store")))
	out, err := exec.Command("tar", "-xpzf", format3+"work.tar.gz", "-C", h.outside().Path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	h.exits(0, "verify", "--data")
	h.exits(0, "dirs", "move", format3Root+"work", h.dir.Path)
	require.Len(t, recorded, 2)
	for id, contents := range recorded {
		h.forksAsRecorded(id, contents)
	}
	h.requireGitAndAttributes("first")
	require.Contains(t, h.exits(0, "diff", "@t1", "--outside").stdout, "-original\n")

	require.Contains(t, h.exits(3, "revert").stderr, "ckpt revert @t2 --unsure", "the third turn is on record as taken back")
	require.True(t, h.dir.Exists("unsure.txt"))
	h.exits(0, "revert", "@t2", "--unsure")
	require.False(t, h.dir.Exists("unsure.txt"))
	require.Contains(t, h.exits(3, "revert").stderr, "ckpt revert @t1 --outside")
	require.Contains(t, h.dir.Read("list"), "\n3\n")
	require.Contains(t, h.dir.Read("list"), "\neighteen\n")

	h.store.Remove("meta.db")
	h.run("repair")
	for id, contents := range recorded {
		h.forksAsRecorded(id, contents)
	}
}

func TestFoldersOfLayouts2And3CanBePulled(t *testing.T) {
	t.Parallel()
	identity, err := filepath.Abs(format1 + "identity.txt")
	require.NoError(t, err)
	for _, release := range []string{format2, format3} {
		for folder, flags := range map[string][]string{"remote": nil, "encrypted": {"--identity", identity}} {
			h, recorded := newHarness(t), recordedContents(t, os.DirFS(release))
			require.NoError(t, os.CopyFS(h.dir.At("../remote"), os.DirFS(release+folder)))
			for _, tag := range []string{"first", "green"} {
				id := strings.TrimSpace(h.exits(0, append([]string{"pull", "../remote", tag}, flags...)...).stdout)
				h.forksAsRecorded(id, recorded[id])
				h.requireGitAndAttributes(id)
			}
		}
	}
}
