package sys

import "golang.org/x/sys/unix"

// GiveSocket does nothing: a watcher makes no socket on macOS.
func (Dir) GiveSocket(string) {}

func chownHandle(fd, uid, gid int) error { return unix.Fchown(fd, uid, gid) }
