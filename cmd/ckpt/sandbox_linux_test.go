package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/internal/testkit/oddfs"
)

func init() { programs["refusing-statx"] = refusingStatx }

// refusingStatx runs a command whose every statx fails with the errno that is its first argument.
func refusingStatx() {
	errno, _ := strconv.Atoi(os.Args[1])
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_STATX, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	path, err := exec.LookPath(os.Args[2])
	runtime.LockOSThread()
	if err == nil {
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	if err == nil {
		_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program)))
		err = unix.Statx(unix.AT_FDCWD, "/", 0, 0, new(unix.Statx_t))
	}
	if err == syscall.Errno(errno) { //nolint:errorlint // it is that very error
		err = syscall.Exec(path, os.Args[2:], os.Environ())
	}
	panic(err)
}

// mainJob creates, wrecks, rolls back and undoes, and wants each result exact.
func (h *harness) mainJob(wreck func()) {
	h.t.Helper()
	good := h.dir.Tree()
	h.create()
	wreck()
	bad := h.dir.Tree()
	h.exits(0, "rollback")
	require.Equal(h.t, good, h.dir.Tree())
	h.exits(0, "undo")
	require.Equal(h.t, bad, h.dir.Tree())
	h.exits(0, "verify", "--data")
}

func TestEverythingWorksWhereStatxIsRefused(t *testing.T) {
	t.Parallel()
	for _, errno := range []syscall.Errno{syscall.ENOSYS, syscall.EPERM} {
		h := newHarness(t)
		h.program = "refusing-statx"
		h.before = []string{strconv.Itoa(int(errno)), "ckpt"}
		h.env = append(h.env, "PATH="+os.Getenv("PATH"))
		h.dir.Write("sub/a", "good")
		h.dir.Symlink("sub", "link")
		h.mainJob(func() {
			h.dir.Remove("sub")
			h.dir.Remove("link")
		})
	}
}

func (h *harness) limitDescriptors(n int) {
	h.program = "sh"
	h.before = []string{"-c", fmt.Sprintf(`ulimit -n %d && exec ckpt "$@"`, n), "sh"}
	h.env = append(h.env, "GOMAXPROCS=16", "PATH="+os.Getenv("PATH"))
}

func TestDeepTreeOfManyPacksIsRestoredWithFewDescriptors(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	for i := range 70 {
		h.dir.Write(strings.Repeat("d/", 30+i)+"file", strconv.Itoa(i))
		h.create()
	}
	h.limitDescriptors(64)
	h.mainJob(func() { h.dir.Remove("d") })
	h.exits(0, "export", "70", "-o", h.dir.At("../out.tar"))
}

func TestRollbackWithTooFewDescriptorsFailsUntouchedOrCompletes(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write(strings.Repeat("d/", 20)+"file", "good")
	h.dir.Write("edited", "good")
	good := h.dir.Tree()
	h.create()
	h.dir.Remove("d")
	h.dir.Write("edited", "bad")
	bad := h.dir.Tree()
	for n := 16; ; n++ {
		h.limitDescriptors(n)
		out := h.run("rollback", "1")
		if out.code == 0 {
			break
		}
		require.Contains(t, out.stderr, "too many open files")
		require.NotContains(t, out.stderr, "unfinished")
		require.Equal(t, bad, h.dir.Tree(), "with %d descriptors", n)
	}
	require.Equal(t, good, h.dir.Tree())
}

func TestCommandsWorkWithDirectoryAndStoreOnEachDisk(t *testing.T) {
	t.Parallel()
	for _, disk := range oddfs.All {
		t.Run(disk.Name, func(t *testing.T) {
			mount, h := disk.Mount(t), newHarness(t)
			h.putDirOn(mount)
			h.putStoreOn(mount)
			h.dir.Write("src/main.go", "good")
			h.mainJob(func() {
				h.dir.Remove("src")
				h.dir.Write("junk", "bad")
			})
			h.exits(0, "run", "--", "/bin/sh", "-c", ":")
			h.exits(0, "prune", "--keep-last", "1")
			h.exits(0, "repair")
			require.Equal(t, h.dir.Tree(), h.forked("@"))
		})
	}
}
