package sys

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// What root makes in a user's store would lock that user out, so it is given to
// the owner of the folder that it is made in. The user may move things about
// meanwhile. So the owner is read from a handle on the very folder that gets the
// new entry, and the entry is given away through a handle of its own.
//
// A failure to give it away is not reported. It comes from a disk or a container
// that lets nobody change owners, and root's work must still succeed there.

var isRoot = os.Geteuid() == 0

// OpenForOwner is os.OpenFile, but a file that root creates belongs to the owner
// of its folder.
func OpenForOwner(path string, flag int, perm fs.FileMode) (*os.File, error) {
	if !isRoot || flag&os.O_CREATE == 0 {
		return os.OpenFile(path, flag, perm)
	}
	fd, err := openForOwner(path, flag, uint32(perm.Perm()))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func openForOwner(path string, flags int, perm uint32) (fd int, err error) {
	if !isRoot || flags&unix.O_CREAT == 0 {
		return openat(unix.AT_FDCWD, path, flags, perm)
	}
	if flags&unix.O_EXCL != 0 {
		return createForOwner(path, flags, perm)
	}
	// Only O_EXCL tells that this call has made the file. It may come and go
	// between the two steps. A symlink that leads nowhere fails both for ever.
	const tries = 100
	for range tries {
		fd, err = openat(unix.AT_FDCWD, path, flags&^unix.O_CREAT, 0)
		if !errors.Is(err, unix.ENOENT) {
			return fd, err
		}
		fd, err = createForOwner(path, flags|unix.O_EXCL, perm)
		if !errors.Is(err, unix.EEXIST) {
			return fd, err
		}
	}
	return -1, unix.ENOENT
}

func createForOwner(path string, flags int, perm uint32) (fd int, err error) {
	if !inUsersFolder(path) {
		return openat(unix.AT_FDCWD, path, flags, perm)
	}
	folder, err := OpenDir(filepath.Dir(path))
	if err != nil {
		return -1, err
	}
	defer folder.Close()
	fd, err = openat(folder.fd, filepath.Base(path), flags, perm)
	if err != nil {
		return -1, err
	}
	folder.giveToOwner(fd)
	return fd, nil
}

// MkdirForOwner is os.Mkdir, but a folder that root makes belongs to the owner of
// its parent.
func MkdirForOwner(path string, perm fs.FileMode) error {
	if !inUsersFolder(path) {
		return os.Mkdir(path, perm)
	}
	if err := mkdirForOwner(path, uint32(perm.Perm())); err != nil {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

// mkdirForOwner names the folder only once it is given away. Otherwise another
// of root's processes could take it for root's, and keep what it makes in there.
func mkdirForOwner(path string, perm uint32) error {
	parent, err := OpenDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	temp := ".ckpt-new-" + rand.Text()
	if err := retry(func() error { return unix.Mkdirat(parent.fd, temp, perm) }); err != nil {
		return err
	}
	parent.giveNewFolder(temp)
	if err := parent.Move(temp, parent, filepath.Base(path)); err != nil {
		_ = parent.Rmdir(temp)
		return err
	}
	return nil
}

// giveNewFolder makes sure that name is still an empty folder of root's.
func (d Dir) giveNewFolder(name string) {
	made, err := d.Enter(name)
	if err != nil {
		return
	}
	defer made.Close()
	var st unix.Stat_t
	if unix.Fstat(made.fd, &st) != nil || st.Uid != 0 {
		return
	}
	if names, err := made.Names(); err == nil && len(names) == 0 {
		d.giveToOwner(made.fd)
	}
}

// inUsersFolder reports whether this process is root, and the folder of path is
// someone else's.
func inUsersFolder(path string) bool {
	var st unix.Stat_t
	return isRoot && unix.Stat(filepath.Dir(path), &st) == nil && st.Uid != 0
}

// giveToOwner gives an open entry the user and group of d.
func (d Dir) giveToOwner(fd int) {
	var st unix.Stat_t
	if unix.Fstat(d.fd, &st) == nil {
		_ = retry(func() error { return chownHandle(fd, int(st.Uid), int(st.Gid)) })
	}
}
