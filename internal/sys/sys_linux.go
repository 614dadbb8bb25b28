package sys

import (
	"fmt"
	"io/fs"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	renameNoReplace = unix.RENAME_NOREPLACE
	renameExchange  = unix.RENAME_EXCHANGE
)

func rename(from int, name string, to int, newName string, flags uint) error {
	return unix.Renameat2(from, name, to, newName, flags)
}

func fsync(fd int) error { return unix.Fsync(fd) }

// SyncAll makes everything on the folder's filesystem durable.
func (d Dir) SyncAll() error {
	return retry(func() error { return unix.Syncfs(d.fd) })
}

// Lstat describes an entry.
func (d Dir) Lstat(name string) (Stat, error) {
	return statx(d.fd, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT)
}

// Stat describes the open file.
func (f File) Stat() (Stat, error) { return statx(f.fd, "", unix.AT_EMPTY_PATH) }

// statx is the one call that a scan makes for every file, so it allocates
// nothing. Unlike fstatat it also tells a bind mount from a plain folder.
func statx(dir int, name string, flags uintptr) (Stat, error) {
	var (
		cname [1024]byte // filesystems that count in UTF-16 allow 765 bytes
		st    unix.Statx_t
	)
	if copy(cname[:], name) == len(cname) {
		return Stat{}, unix.ENAMETOOLONG
	}
	errno := unix.EINTR
	for errno == unix.EINTR {
		_, _, errno = syscall.Syscall6(unix.SYS_STATX, uintptr(dir), uintptr(unsafe.Pointer(&cname)),
			flags, unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&st)), 0)
	}
	if errno != 0 {
		return Stat{}, errno
	}
	return Stat{
		Kind:      kindOf(uint32(st.Mode)),
		Mount:     st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		Perm:      uint32(st.Mode) & 0o7777,
		UID:       st.Uid,
		GID:       st.Gid,
		Links:     st.Nlink,
		Size:      int64(st.Size),
		Allocated: int64(st.Blocks) * 512,
		Mtime:     Nanos(st.Mtime.Sec, int64(st.Mtime.Nsec)),
		Ctime:     Nanos(st.Ctime.Sec, int64(st.Ctime.Nsec)),
		Dev:       unix.Mkdev(st.Dev_major, st.Dev_minor),
		Ino:       st.Ino,
	}, nil
}

// Identity is the folder's inode number, which is soon used again, and its time
// of birth. It is empty where that is not kept.
func (d Dir) Identity() string {
	var st unix.Statx_t
	if unix.Statx(d.fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprint(st.Ino, st.Btime.Sec, st.Btime.Nsec)
}

// LocalClock reports whether the folder's filesystem is known to stamp files
// with this machine's clock, and to keep a true ctime.
func (d Dir) LocalClock() bool {
	const zfsMagic = 0x2fc12fc1
	var st unix.Statfs_t
	if unix.Fstatfs(d.fd, &st) != nil {
		return false
	}
	switch uint32(st.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}

// Enrich adds to st what info knows of its inode, if it came from the kernel.
func Enrich(st *Stat, info fs.FileInfo) {
	if raw, ok := info.Sys().(*syscall.Stat_t); ok && raw.Ino != 0 {
		st.UID, st.GID, st.Links = raw.Uid, raw.Gid, uint32(raw.Nlink)
		st.Allocated, st.Dev, st.Ino = raw.Blocks*512, raw.Dev, raw.Ino
		st.Ctime = Nanos(raw.Ctim.Unix())
	}
}

// DieWithParent has a child killed when the thread that starts it ends.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
