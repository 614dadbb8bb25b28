package sys

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// DescriptorLimit returns how many files this process may have open.
var DescriptorLimit = sync.OnceValue(func() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32))
})

// InForeground reports whether this process has a terminal, and gets the signals
// that are typed on it.
func InForeground() bool {
	fd, err := openat(unix.AT_FDCWD, "/dev/tty", unix.O_RDONLY|unix.O_NOCTTY, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
