package sys

import "golang.org/x/sys/unix"

// GiveSocket gives a socket that root has just made in d to the owner of d. If
// anything else has taken its name, that is left alone.
func (d Dir) GiveSocket(name string) {
	if !isRoot {
		return
	}
	fd, err := openat(d.fd, name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	var st unix.Stat_t
	if unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFSOCK && st.Uid == 0 && st.Nlink == 1 {
		d.giveToOwner(fd)
	}
}

// chownHandle is fchown, but also takes a handle opened with O_PATH.
func chownHandle(fd, uid, gid int) error { return unix.Fchownat(fd, "", uid, gid, unix.AT_EMPTY_PATH) }
