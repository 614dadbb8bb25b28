package lock_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/testkit/oddfs"
)

func TestProbesTellTheTruthOnNFS(t *testing.T) {
	path := oddfs.NFS.Mount(t).At("lock")
	release := hold(t, file(path, lock.Shared))
	require.True(t, lock.Busy(path))
	require.False(t, lock.Held(path))
	require.False(t, lock.Awaited(path))
	hold(t, visit(path))()

	release()
	require.False(t, lock.Busy(path))
	release = hold(t, file(path, lock.Exclusive))
	defer release()
	require.True(t, lock.Held(path))
}

func TestLockFileThatLingersOnNFSCountsAsUnlinked(t *testing.T) {
	d := oddfs.NFS.Mount(t)
	f, err := sys.OpenLockFile(d.At("token"))
	require.NoError(t, err)
	defer f.Close()
	unlinked := func() bool {
		answer, err := f.Unlinked()
		require.NoError(t, err)
		return answer
	}
	require.False(t, unlinked())

	require.NoError(t, os.Remove(d.At("token")))
	require.True(t, unlinked())
	d.Write("token", "") // the next holder's
	require.True(t, unlinked())

	d.Remove("token")
	d.Symlink("token", "token")
	_, err = f.Unlinked()
	require.ErrorAs(t, err, new(*fs.PathError))
}
