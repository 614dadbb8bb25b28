package sys

import "golang.org/x/sys/unix"

func chownHandle(fd, uid, gid int) error { return unix.Fchown(fd, uid, gid) }
