package sys

import "golang.org/x/sys/unix"

// chownHandle is fchown, but also takes a handle opened with O_PATH.
func chownHandle(fd, uid, gid int) error { return unix.Fchownat(fd, "", uid, gid, unix.AT_EMPTY_PATH) }
