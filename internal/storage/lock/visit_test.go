package lock_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/testkit"
)

func visit(path string) acquirer {
	return func(ctx context.Context) (lock.Release, error) { return lock.Visit(ctx, path) }
}

func TestVisitorSharesALockThatExistsAndMakesNone(t *testing.T) {
	d := testkit.TempDir(t)
	path := d.At("lock")
	hold(t, visit(path))()
	require.NoFileExists(t, path)

	release := hold(t, file(path, lock.Exclusive))
	require.True(t, mustWait(t, visit(path)))
	release()

	release = hold(t, visit(path))
	defer release()
	require.False(t, mustWait(t, visit(path)))
	require.True(t, mustWait(t, file(path, lock.Exclusive)))
}

func TestVisitorReportsOtherFailures(t *testing.T) {
	d := testkit.TempDir(t)
	d.Symlink("loop", "loop")
	_, err := lock.Visit(t.Context(), d.At("loop"))
	require.ErrorIs(t, err, syscall.ELOOP)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = lock.Visit(ctx, d.At("lock"))
	require.ErrorIs(t, err, context.Canceled)
}

func TestSubtreeGoesWithoutLocksOnlyInAFolderThatCannotBeWritten(t *testing.T) {
	if !testkit.Unprivileged(t) {
		return
	}
	folder := testkit.TempDir(t).At("dirs")
	hold(t, subtree(folder, "/"))() // makes the folder
	top, err := filepath.Glob(folder + "/*")
	require.NoError(t, err)
	release := hold(t, subtree(folder, "/a"))
	require.NoError(t, os.Chmod(folder, 0o500))
	require.ErrorIs(t, lock.Prepare(folder), fs.ErrPermission)

	require.False(t, mustWait(t, subtree(folder, "/b")))
	require.True(t, mustWait(t, subtree(folder, "/a/b")))
	release()

	require.NoError(t, os.Chmod(folder, 0o700))
	all, err := filepath.Glob(folder + "/*")
	require.NoError(t, err)
	for _, path := range all {
		require.NoError(t, os.Chmod(path, 0))
	}
	for _, path := range top {
		require.NoError(t, os.Chmod(path, 0o600))
	}
	_, err = lock.Subtree(t.Context(), folder, "/a")
	require.ErrorIs(t, err, fs.ErrPermission)
}
