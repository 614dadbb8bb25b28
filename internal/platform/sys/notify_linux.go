package sys

import (
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Notifier is an inotify instance. The kernel queues a change's event before the
// call that made it returns.
type Notifier struct {
	fd   int
	file *os.File // for the runtime's poller
	buf  [64 << 10]byte
}

// NewNotifier returns a notifier, which the caller must close.
func NewNotifier() (*Notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return &Notifier{fd: fd, file: os.NewFile(uintptr(fd), "inotify")}, nil
}

// Close ends every watch, and any Wait.
func (n *Notifier) Close() { _ = n.file.Close() }

// Add watches a folder. One that is watched already keeps its number. At the
// user's limit the error is ENOSPC.
func (n *Notifier) Add(d Dir) (watch int, err error) {
	// Closing is the only sign of what was written through a memory map.
	return unix.InotifyAddWatch(n.fd, "/proc/self/fd/"+strconv.Itoa(d.fd), unix.IN_ONLYDIR|unix.IN_MODIFY|unix.IN_ATTRIB|unix.IN_CLOSE_WRITE|
		unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE)
}

// Remove ends a watch.
func (n *Notifier) Remove(watch int) { _, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) }

// Wait returns once there is an event to read. It may run beside the other methods.
func (n *Notifier) Wait() error {
	raw, err := n.file.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		queued, err := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		return queued > 0 || err != nil
	})
}

var happenings = [...]struct {
	mask uint32
	what Happening
}{
	{unix.IN_CREATE, Born}, {unix.IN_DELETE, Deleted}, {unix.IN_MOVED_FROM, MovedOut}, {unix.IN_MOVED_TO, MovedIn},
	{unix.IN_IGNORED, Unwatched}, {unix.IN_Q_OVERFLOW, Overflow},
}

// Drain hands over at least the events that were queued when it was called.
func (n *Notifier) Drain(handle func(Event)) {
	queued, err := unix.IoctlGetInt(n.fd, unix.TIOCINQ)
	for queued > 0 && (err == nil || errors.Is(err, unix.EINTR)) {
		var size int
		size, err = unix.Read(n.fd, n.buf[:])
		queued -= max(size, 0)
		for rest := n.buf[:max(size, 0)]; len(rest) > 0; {
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
			mask := field(1)
			end := unix.SizeofInotifyEvent + field(3)
			e := Event{
				Watch: int(int32(field(0))), Cookie: field(2), IsFolder: mask&unix.IN_ISDIR != 0,
				Name: unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end]),
			}
			for _, h := range happenings {
				if mask&h.mask != 0 {
					e.What = h.what
				}
			}
			handle(e)
			rest = rest[end:]
		}
	}
	if err != nil {
		handle(Event{What: Overflow})
	}
}

// MountsAround returns a text that changes whenever this process's mounts at, above or below a canonical path do.
func MountsAround(dir string) (around []byte, err error) {
	all, err := os.ReadFile("/proc/self/mountinfo")
	folder := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(dir) // as that file spells it
	folder = strings.TrimSuffix(folder, "/") + "/"
	for line := range strings.Lines(string(all)) {
		point := strings.TrimSuffix(strings.Split(line, " ")[4], "/") + "/"
		if strings.HasPrefix(point, folder) || strings.HasPrefix(folder, point) {
			around = append(around, line...)
		}
	}
	return around, err
}

// MaxWatches returns how many watches this user may have, or 0 if that is not known.
func MaxWatches() int {
	limit := func(path string) int {
		text, _ := os.ReadFile(path)
		n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		return n
	}
	return min(limit("/proc/sys/fs/inotify/max_user_watches"), limit("/proc/sys/user/max_inotify_watches"))
}
