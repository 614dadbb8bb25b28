package vfs_test

import (
	"fmt"
	"io"
	"io/fs"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/testkit"
)

func TestSplitUndoesJoin(t *testing.T) {
	for path, want := range map[string][2]string{".": {".", "."}, "a": {".", "a"}, "a/b/c": {"a/b", "c"}} {
		folder, name := vfs.Split(path)
		require.Equal(t, want, [2]string{folder, name})
		require.Equal(t, path, vfs.Join(folder, name))
	}
}

func TestWithinComparesWholeNames(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"/a", "/a"}: ".", {"/a", "/a/b/c"}: "b/c", {"/", "/a"}: "a", {".", "a/b"}: "a/b", {"a", "a/b"}: "b",
		{"/a", "/ab"}: "", {"/a/b", "/a"}: "", {"a", "."}: "",
	} {
		rest, ok := vfs.Within(pair[0], pair[1])
		require.Equal(t, want != "", ok, "%q", pair)
		if ok {
			require.Equal(t, want, rest)
		}
	}
}

func TestCanonicalGivesEverySpellingOneIdentity(t *testing.T) {
	d := testkit.TempDir(t)
	d.Write("real/deep/file", "")
	d.Symlink("real/deep", "relative")
	d.Symlink(d.At("real"), "absolute")
	d.Symlink("relative", "chain")
	d.Symlink("real/gone", "dangling")
	t.Chdir(d.Path)

	for spelling, want := range map[string]string{
		".":                   ".",
		"real//deep/./":       "real/deep",
		"chain":               "real/deep",
		"absolute/deep":       "real/deep",
		"relative/..":         "real",
		"chain/not/yet":       "real/deep/not/yet",
		"missing/../relative": "real/deep",
		"dangling/x":          "real/gone/x",
		"chain/file/below":    "real/deep/file/below",
	} {
		for _, path := range []string{spelling, d.Path + "/" + spelling} {
			got, err := vfs.Canonical(d.Fs, path)
			require.NoError(t, err)
			require.Equal(t, d.At(want), got, path)
		}
	}
}

func TestCanonicalInMemoryStartsFromTheRoot(t *testing.T) {
	got, err := vfs.Canonical(afero.NewMemMapFs(), "../a/b/../c")
	require.NoError(t, err)
	require.Equal(t, "/a/c", got)
}

func TestCanonicalFailsRatherThanGuess(t *testing.T) {
	if !testkit.Unprivileged(t) {
		return
	}
	d := testkit.TempDir(t)
	d.Symlink("b", "a")
	d.Symlink("a/x", "b")
	require.ErrorIs(t, errorOf(vfs.Canonical(d.Fs, d.At("a"))), syscall.ELOOP)

	d.Mkdir("shut")
	d.Chmod("shut", 0)
	require.ErrorIs(t, errorOf(vfs.Canonical(d.Fs, d.At("shut/x"))), fs.ErrPermission)

	d.Mkdir("doomed")
	t.Chdir(d.At("doomed"))
	d.Remove("doomed")
	require.ErrorContains(t, errorOf(vfs.Canonical(d.Fs, "x")), "working folder no longer exists")
}

func TestCauseStripsPaths(t *testing.T) {
	for _, cause := range []error{syscall.EACCES, fs.ErrNotExist} {
		require.Equal(t, cause, vfs.Cause(fmt.Errorf("read: %w", &fs.PathError{Op: "open", Path: "/a", Err: cause})))
	}
	require.Equal(t, io.EOF, vfs.Cause(io.EOF))
}
