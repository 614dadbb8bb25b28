package vfs_test

import (
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/testkit"
)

// syncRefusingFs answers every sync with an error.
type syncRefusingFs struct {
	afero.Fs
	answer error
}

func (r syncRefusingFs) Open(path string) (afero.File, error) {
	f, err := r.Fs.Open(path)
	return syncRefusingFile{f, r.answer}, err
}

type syncRefusingFile struct {
	afero.File
	answer error
}

func (f syncRefusingFile) Sync() error { return f.answer }

func TestDiskThatCannotSyncFoldersIsNoFailureButForAFile(t *testing.T) {
	d := testkit.TempDir(t)
	d.Write("file", "")
	for _, answer := range []error{syscall.EINVAL, syscall.ENOTSUP} {
		require.NoError(t, vfs.Sync(syncRefusingFs{d.Fs, answer}, d.Path))
		require.ErrorIs(t, vfs.Sync(syncRefusingFs{d.Fs, answer}, d.At("file")), answer)
	}
	require.ErrorIs(t, vfs.Sync(syncRefusingFs{d.Fs, syscall.EIO}, d.Path), syscall.EIO)
}
