package sys

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// SyncAll makes everything on the folder's filesystem durable. Ask CanSyncAll first.
func (d Dir) SyncAll() error {
	return retry(func() error { return unix.Syncfs(d.fd) })
}

// CanSyncAll reports whether SyncAll is as good as a sync of each file, and would
// now have at most so many bytes to wait for, whoever wrote them.
func (d Dir) CanSyncAll(backlog int64) bool {
	switch filesystemOf(d.fd) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
	default:
		return false // FUSE does not pass the call on, and overlayfs not its errors
	}
	var system unix.Utsname
	_ = unix.Uname(&system)
	memory, _ := os.ReadFile("/proc/meminfo")
	unwritten, known := unwrittenBytes(string(memory))
	return reportsSyncErrors(unix.ByteSliceToString(system.Release[:])) && known && unwritten <= backlog
}

// reportsSyncErrors is true from Linux 5.8 on. Before, syncfs always succeeded.
func reportsSyncErrors(release string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor)
	return major > 5 || major == 5 && minor >= 8
}

// unwrittenBytes reads /proc/meminfo for what waits to be written to any disk.
func unwrittenBytes(meminfo string) (total int64, known bool) {
	for _, field := range []string{"\nDirty:", "\nWriteback:"} {
		_, rest, _ := strings.Cut(meminfo, field)
		var kib int64
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return 0, false
		}
		total += kib << 10
	}
	return total, true
}
