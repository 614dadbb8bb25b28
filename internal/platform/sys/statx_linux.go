package sys

import (
	"errors"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hasStatx is false on an old kernel, and in a sandbox that refuses the call.
// Where it is there, it finds fault with the descriptor.
var hasStatx = sync.OnceValue(func() bool {
	_, err := statx(-1, "name", 0)
	return errors.Is(err, unix.EBADF)
})

// Lstat describes an entry.
func (d Dir) Lstat(name string) (Stat, error) {
	if !hasStatx() {
		return fstatat(d.fd, name)
	}
	return statx(d.fd, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT)
}

// Stat describes the open file.
func (f File) Stat() (Stat, error) { return fstatat(f.fd, "") }

// appendOnly is false, since only statx tells.
func appendOnly(*unix.Stat_t) bool { return false }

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
		Kind:       kindOf(uint32(st.Mode)),
		Mount:      st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		AppendOnly: st.Attributes&unix.STATX_ATTR_APPEND != 0,
		Perm:       uint32(st.Mode) & 0o7777,
		UID:        st.Uid,
		GID:        st.Gid,
		Links:      st.Nlink,
		Size:       int64(st.Size),
		Allocated:  int64(st.Blocks) * 512,
		Mtime:      Nanos(st.Mtime.Sec, int64(st.Mtime.Nsec)),
		Ctime:      Nanos(st.Ctime.Sec, int64(st.Ctime.Nsec)),
		Dev:        unix.Mkdev(st.Dev_major, st.Dev_minor),
		Ino:        st.Ino,
	}, nil
}
