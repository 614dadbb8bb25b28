package fsdir_test

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/fsdir"
)

// A map's pages are written with no change of stat once they are dirty, just as
// the rest of a slow write is.
func TestFileThatIsBeingWrittenIsNeverTakenFromTheCache(t *testing.T) {
	for name, fixtureOf := range map[string]func(*testing.T) *fixture{
		"alone":   func(t *testing.T) *fixture { return onDisk(t) },
		"watched": func(t *testing.T) *fixture { return newWatched(t).fixture },
	} {
		t.Run(name, func(t *testing.T) {
			f := fixtureOf(t)
			f.Write("sub/data", "....")
			file := f.openFile("sub/data", os.O_RDWR)
			mapped, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			require.NoError(t, err)
			require.NoError(t, file.Close())
			for _, content := range []string{"half", "more"} {
				copy(mapped, content)
				age()
				require.Equal(t, content, f.saved(f.save(), "sub/data"))
			}
			copy(mapped, "done")
			require.NoError(t, unix.Munmap(mapped))
			require.Equal(t, "done", f.saved(f.save(), "sub/data"))
		})
	}
}

// writeByAIO makes a write for which the kernel sends no event.
func writeByAIO(t *testing.T, file *os.File, content string) {
	type request struct { // struct iocb, on a little-endian machine
		_      uint64 // data
		_      uint32 // key
		_      uint32 // flags
		opcode uint16
		_      uint16 // priority
		fd     uint32
		buffer *byte
		length uint64
		_      [3]uint64 // the offset, which is zero, and what is reserved
	}
	const pwrite = 1
	var queue uint64
	_, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&queue)), 0)
	if errno != 0 {
		t.Skip("this kernel has no native AIO:", errno)
	}
	defer func() { _, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, uintptr(queue), 0, 0) }() // which waits for the write

	write := &request{opcode: pwrite, fd: uint32(file.Fd()), buffer: unsafe.StringData(content), length: uint64(len(content))}
	var pins runtime.Pinner
	pins.Pin(write)
	defer pins.Unpin()
	_, _, errno = unix.Syscall(unix.SYS_IO_SUBMIT, uintptr(queue), 1, uintptr(unsafe.Pointer(&write)))
	require.Zero(t, errno)
}

func TestWatchedScanSeesWritesThatMakeNoEvent(t *testing.T) {
	w := newWatched(t)
	w.same()
	file := w.openFile("a/b/c/file", os.O_WRONLY)
	w.same()
	for _, letter := range []string{"x", "y"} {
		content := strings.Repeat(letter, 10)
		writeByAIO(t, file, content)
		age()
		require.Equal(t, content, w.saved(w.save(), "a/b/c/file"))
	}
}

func TestWatchedScanSeesWritesThroughANameThatHasLeft(t *testing.T) {
	for name, leave := range map[string]func(w *watched){
		"removed":    func(w *watched) { w.Remove("tmp") },
		"moved away": func(w *watched) { w.rename("tmp", "../away"); w.Remove("../away/file") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatched(t)
			w.Write("tmp/file", "old")
			file := w.openFile("tmp/file", os.O_WRONLY)
			w.link("tmp/file", "d/e/linked")
			leave(w)
			w.same()
			w.same()
			_, err := file.WriteAt([]byte("new"), 0)
			require.NoError(t, err)
			require.Equal(t, "new", w.saved(w.create(fsdir.CreateOptions{}), "d/e/linked"))
		})
	}
}
