package sys

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// LockFile is an open file to flock. The kernel releases it when the process
// dies, so no lock is ever stale.
type LockFile struct{ fd int }

// OpenLockFile opens the file at path, creating it if need be.
func OpenLockFile(path string) (LockFile, error) {
	fd, err := openat(unix.AT_FDCWD, path, unix.O_RDWR|unix.O_CREAT, 0o600)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
		// A store that cannot be written can still be locked for reading.
		if readOnly, roErr := openat(unix.AT_FDCWD, path, unix.O_RDONLY, 0); roErr == nil {
			return LockFile{readOnly}, nil
		}
	}
	if err != nil {
		return LockFile{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return LockFile{fd}, nil
}

// OpenExistingLockFile opens the file at path only if it is there.
func OpenExistingLockFile(path string) (LockFile, error) {
	fd, err := openat(unix.AT_FDCWD, path, unix.O_RDONLY, 0)
	return LockFile{fd}, err
}

// Unlinked reports whether the file has lost its name.
func (f LockFile) Unlinked() bool {
	st, err := File(f).Stat()
	return err == nil && st.Links == 0
}

// Lock waits for the lock.
func (f LockFile) Lock(exclusive bool) error {
	return retry(func() error { return unix.Flock(f.fd, lockMode(exclusive)) })
}

// TryLock takes the lock if nobody stands in the way.
func (f LockFile) TryLock(exclusive bool) (bool, error) {
	err := retry(func() error { return unix.Flock(f.fd, lockMode(exclusive)|unix.LOCK_NB) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// Close releases the lock. It unlocks first, because a child process between
// fork and exec shares the descriptor and would keep the lock alive.
func (f LockFile) Close() {
	_ = unix.Flock(f.fd, unix.LOCK_UN)
	_ = unix.Close(f.fd)
}

// Unlock releases a flock that other code took on f.
func Unlock(f *os.File) {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
}

func lockMode(exclusive bool) int {
	if exclusive {
		return unix.LOCK_EX
	}
	return unix.LOCK_SH
}
