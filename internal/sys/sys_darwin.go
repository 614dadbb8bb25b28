package sys

import (
	"errors"
	"io/fs"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	renameNoReplace = unix.RENAME_EXCL
	renameExchange  = unix.RENAME_SWAP
)

func rename(from int, name string, to int, newName string, flags uint32) error {
	return unix.RenameatxNp(from, name, to, newName, flags)
}

// fsync asks for a full sync, since a plain one stops at the drive's cache.
func fsync(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	if unsupported(err) {
		return unix.Fsync(fd)
	}
	return err
}

// SyncAll returns errors.ErrUnsupported: macOS has no syncfs.
func (d Dir) SyncAll() error { return errors.ErrUnsupported }

// Lstat describes an entry.
func (d Dir) Lstat(name string) (Stat, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return statOf(&st), err
}

// Stat describes the open file.
func (f File) Stat() (Stat, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstat(f.fd, &st) })
	return statOf(&st), err
}

func statOf(st *unix.Stat_t) Stat {
	return Stat{
		Kind:      kindOf(uint32(st.Mode)),
		Perm:      uint32(st.Mode) & 0o7777,
		UID:       st.Uid,
		GID:       st.Gid,
		Links:     uint32(st.Nlink),
		Size:      st.Size,
		Allocated: st.Blocks * 512,
		Mtime:     Nanos(st.Mtim.Unix()),
		Ctime:     Nanos(st.Ctim.Unix()),
		Dev:       uint64(st.Dev),
		Ino:       st.Ino,
	}
}

// Identity is the folder's inode number, which APFS does not use again.
func (d Dir) Identity() string {
	st, err := d.Lstat(".")
	if err != nil {
		return ""
	}
	return strconv.FormatUint(st.Ino, 10)
}

// LocalClock reports whether the folder's filesystem is known to stamp files
// with this machine's clock, and to keep a true ctime.
func (d Dir) LocalClock() bool {
	var st unix.Statfs_t
	if unix.Fstatfs(d.fd, &st) != nil {
		return false
	}
	name := unix.ByteSliceToString(st.Fstypename[:])
	return name == "apfs" || name == "hfs"
}

// Enrich adds to st what info knows of its inode, if it came from the kernel.
func Enrich(st *Stat, info fs.FileInfo) {
	if raw, ok := info.Sys().(*syscall.Stat_t); ok && raw.Ino != 0 {
		st.UID, st.GID, st.Links = raw.Uid, raw.Gid, uint32(raw.Nlink)
		st.Allocated, st.Dev, st.Ino = raw.Blocks*512, uint64(raw.Dev), raw.Ino
		st.Ctime = Nanos(raw.Ctimespec.Unix())
	}
}

// DieWithParent returns nothing: macOS cannot tie a child's life to its parent's.
func DieWithParent() *syscall.SysProcAttr { return nil }
