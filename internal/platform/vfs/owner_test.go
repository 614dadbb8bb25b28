package vfs_test

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/testkit"
)

const someGroup = 4321

// usersFolder returns a folder of nobody's, inside one of root's.
func usersFolder(t *testing.T) testkit.Dir {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	d := testkit.TempDir(t)
	require.NoError(t, os.Chown(d.Path, testkit.Nobody, someGroup))
	return d
}

func ownerOf(d testkit.Dir, path string) [2]uint32 {
	info, err := os.Lstat(d.At(path))
	require.NoError(d.T, err)
	st := info.Sys().(*syscall.Stat_t)
	return [2]uint32{st.Uid, st.Gid}
}

func TestWhatRootMakesBelongsToTheOwnerOfItsFolder(t *testing.T) {
	d := usersFolder(t)
	disk := vfs.ForOwner(afero.NewOsFs())
	for _, top := range []string{".", ".."} {
		require.NoError(t, disk.MkdirAll(d.At(top+"/a/b"), 0o700))
		require.NoError(t, afero.WriteFile(disk, d.At(top+"/a/b/written"), []byte("content"), 0o600))
		f, err := disk.Create(d.At(top + "/a/created"))
		require.NoError(t, err)
		require.NoError(t, f.Close())

		for _, path := range []string{"/a", "/a/b", "/a/b/written", "/a/created"} {
			require.Equal(t, ownerOf(d, top), ownerOf(d, top+path), path)
		}
		require.Equal(t, fs.ModeDir|0o700, d.Stat(top+"/a/b").Mode())
		require.Equal(t, "content", d.Read(top+"/a/b/written"))
	}
}

func TestRootGivesAwayNothingThatWasThereOrThatASymlinkLeadsTo(t *testing.T) {
	d := usersFolder(t)
	disk := vfs.OwnerFs{}
	d.Write("file", "")
	d.Mkdir("folder")
	d.Write("../secret", "")
	d.Mkdir("../private")
	d.Symlink("../secret", "to file")
	d.Symlink("../private", "to folder")
	d.Symlink("../absent", "to nothing")
	require.NoError(t, os.Link(d.At("../secret"), d.At("hard link")))

	for _, path := range []string{"file", "to file", "hard link", "to folder/new"} {
		require.NoError(t, afero.WriteFile(disk, d.At(path), nil, 0o600))
	}
	require.ErrorIs(t, afero.WriteFile(disk, d.At("to nothing"), nil, 0o600), fs.ErrNotExist)
	for _, path := range []string{"folder", "to folder"} {
		require.ErrorIs(t, disk.Mkdir(d.At(path), 0o700), fs.ErrExist)
		require.NoError(t, disk.MkdirAll(d.At(path+"/sub"), 0o700))
	}
	require.ErrorIs(t, disk.MkdirAll(d.At("file"), 0o700), syscall.ENOTDIR)

	require.False(t, d.Exists("../absent"))
	for _, path := range []string{"file", "folder", "folder/sub", "to file", "../secret", "../private", "../private/new", "../private/sub"} {
		require.Zero(t, ownerOf(d, path)[0], path)
	}
	entries, err := os.ReadDir(d.Path)
	require.NoError(t, err)
	require.Len(t, entries, 6, "a temporary folder is left")
}

func TestRootReportsAUsersFolderThatIsAFile(t *testing.T) {
	d := usersFolder(t)
	disk := vfs.OwnerFs{}
	require.NoError(t, afero.WriteFile(disk, d.At("file"), nil, 0o600))

	require.ErrorIs(t, disk.Mkdir(d.At("file/new"), 0o700), syscall.ENOTDIR)
	_, err := disk.OpenFile(d.At("file/new"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	require.ErrorIs(t, err, syscall.ENOTDIR)
}
