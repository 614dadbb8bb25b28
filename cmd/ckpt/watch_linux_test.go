package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/store"
)

// newWatchedHarness has a watcher, and a checkpoint from which the next may pass over folders.
func newWatchedHarness(t *testing.T) (*harness, *served) {
	h := newHarness(t)
	h.writeAlone("quiet/file", "1")
	h.dir.Write("busy/file", "1")
	w := h.startReady("watch")
	require.Equal(t, h.dir.Path, w.url)
	h.createSettled()
	return h, w
}

// createSettled waits until a scan trusts the stat of what was just written.
func (h *harness) createSettled() string {
	time.Sleep(50 * time.Millisecond)
	return h.create()
}

// writeAlone keeps parallel tests from starting a process meanwhile. That process would briefly have the file open for writing, so ckpt would read it again.
func (h *harness) writeAlone(path, content string) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	h.dir.Write(path, content)
}

// writeUnseen changes quiet/file in the one way that only a full scan finds.
func (h *harness) writeUnseen(content string) {
	require.NoError(h.t, os.Link(h.dir.At("quiet/file"), h.dir.At("../link")))
	h.writeAlone("../link", content)
	h.dir.Remove("../link")
}

func (h *harness) savesAll() {
	h.t.Helper()
	require.Equal(h.t, h.dir.Tree(), h.forked(h.createSettled()))
}

func TestCreateAndStatusUseAWatcherWithNoFlag(t *testing.T) {
	t.Parallel()
	h, w := newWatchedHarness(t)
	h.writeUnseen("2")
	h.dir.Write("busy/file", "2")

	require.Equal(t, "modified busy/file\n", h.exits(0, "status").stdout)
	require.Equal(t, 1, decode[store.Checkpoint](t, h.exits(0, "create", "--json")).Counts.Changed)
	require.Contains(t, h.exits(1, "watch").stderr, "another 'ckpt watch' is running there")

	require.Equal(t, "watching 3 folders\n", w.stop())
	require.Empty(t, h.glob(h.store.At("watch/*")))
	require.Equal(t, "modified quiet/file\n", h.exits(0, "status").stdout)
}

func TestScanIsFullWhenTheWatcherIsDeadOrStuck(t *testing.T) {
	t.Parallel()
	h, w := newWatchedHarness(t)
	w.freeze()
	h.writeUnseen("stuck")
	h.savesAll()

	w.signal(syscall.SIGKILL)
	w.wait()
	h.writeUnseen("dead")
	h.savesAll()

	defer h.startReady("watch").stop()
	h.writeUnseen("new")
	h.savesAll()
}

func TestScanIsFullAfterTheQueueOverflows(t *testing.T) {
	t.Parallel()
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	require.NoError(t, err)
	events, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	require.NoError(t, err)
	h, w := newWatchedHarness(t)
	defer w.stop()

	w.freeze()
	for i := range events + 1000 { // two in a row that are alike would be one
		h.dir.Chmod([]string{"busy/file", "busy"}[i%2], 0o700)
	}
	h.dir.Write("quiet/file", "no event")
	h.dir.Write("quiet/new/file", "in a folder with no watch")
	w.signal(syscall.SIGCONT)
	h.savesAll()

	h.createSettled()
	h.dir.Write("quiet/new/file", "watched by now")
	h.savesAll()
}

// limited returns a harness whose commands run in a user namespace of their own,
// with one of its limits lowered.
func (h *harness) limited(name string, limit int) *harness {
	l := h.within(h.t)
	l.attr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	lower := fmt.Sprintf("echo %d > /proc/sys/user/%s", limit, name)
	probe := exec.Command("sh", "-c", lower)
	probe.SysProcAttr = l.attr
	if probe.Run() != nil {
		h.t.Skip("there are no user namespaces here")
	}
	program, err := exec.LookPath(h.program)
	require.NoError(h.t, err)
	l.program, l.before = "sh", []string{"-c", lower + ` && exec "$0" "$@"`, program}
	return l
}

func TestScanIsFullAtTheLimitOfWatches(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.writeAlone("quiet/file", "1")
	l := h.limited("max_inotify_watches", 3)
	w := l.startReady("watch")
	h.createSettled()

	h.dir.Write("one/two/three/file", "1")
	h.savesAll()
	h.dir.Write("one/two/three/file", "2")
	h.writeUnseen("2")
	h.savesAll()
	w.stop()

	require.Contains(t, l.exits(1, "watch").stderr, "fs.inotify.max_user_watches")
}

func TestSaveAfterMakesACheckpointWhenChangesSettle(t *testing.T) {
	t.Parallel()
	for _, inotify := range []bool{true, false} {
		h := newHarness(t)
		h.dir.Write("file", "1")
		h.dir.Write(".ckptignore", "*.log\n")
		l := h
		if !inotify {
			l = h.limited("max_inotify_instances", 0)
			require.Contains(t, l.exits(1, "watch").stderr, "inotify cannot be used")
		}
		w := l.startReady("watch", "--save-after", "50ms")
		require.Len(t, h.list(), 1, "the state before the first edit")

		h.dir.Write("../next", "2")
		require.NoError(t, os.Rename(h.dir.At("../next"), h.dir.At("file")))
		require.True(t, w.until(func() bool { return len(h.list()) == 2 }))
		h.dir.Write("build.log", "no reason for a checkpoint")

		said := w.stop()
		require.Contains(t, said, "checkpoint 2: 2 files")
		require.Equal(t, !inotify, strings.Contains(said, "every scan is a full one"), said)
		all := h.list()
		require.Len(t, all, 2)
		require.Equal(t, store.Automatic, all[0].Kind)
		require.Equal(t, "1", h.exits(0, "cat", "@~1", "file").stdout)
	}
}

func TestSaveAfterOutlivesItsDirectory(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("file", "1")
	outside := h.beside("outside")
	said, err := os.Create(h.dir.At("../said"))
	require.NoError(t, err)
	defer said.Close()
	w := outside.startOn(nil, said, "watch", "--dir", h.dir.Path, "--save-after", "10ms")
	says := func(what string) {
		t.Helper()
		require.True(t, w.until(func() bool { return strings.Contains(h.dir.Read("../said"), what) }), h.dir.Read("../said"))
	}
	says("watching 1 folder")

	require.NoError(t, os.Rename(h.dir.Path, h.dir.At("../gone")))
	says("no checkpoint was made, and it will be tried again")
	says("cannot watch")
	require.NoError(t, os.WriteFile(h.dir.At("../gone/file"), []byte("2"), 0o644))
	require.NoError(t, os.Rename(h.dir.At("../gone"), h.dir.Path))
	says("checkpoint 2")

	h.store.Remove("watch")
	require.Equal(t, 1, w.wait().code)
	require.Contains(t, h.dir.Read("../said"), "watch was removed")
}

func TestMountUnderAWatcherIsNoticed(t *testing.T) {
	needsMounts(t)
	h, w := newWatchedHarness(t)
	defer w.stop()
	h.dir.Write("quiet/deep/point/under", "1")
	h.createSettled()

	require.NoError(t, unix.Mount("tmpfs", h.dir.At("quiet/deep/point"), "tmpfs", 0, ""))
	mounted := decode[store.Checkpoint](t, h.run("create", "--json"))
	require.NoError(t, unix.Unmount(h.dir.At("quiet/deep/point"), 0))

	require.Equal(t, 1, mounted.Counts.Excluded)
	h.savesAll()
}

func TestAMountElsewhereForcesNoFullScan(t *testing.T) {
	needsMounts(t)
	h, w := newWatchedHarness(t)
	defer w.stop()
	beside := h.dir.Path + " beside"
	require.NoError(t, os.Mkdir(beside, 0o755))
	require.NoError(t, unix.Mount("tmpfs", beside, "tmpfs", 0, ""))
	defer func() { require.NoError(t, unix.Unmount(beside, 0)) }()

	h.writeUnseen("2")
	require.Empty(t, h.exits(0, "status").stdout)
}

func TestSaveAfterAppliesTheRetentionPolicyOnceItIsDue(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.exits(0, "prune", "--keep-last", "1", "--save")
	for round, want := range []int{1, 2, 1} {
		h.dir.Write("file", strconv.Itoa(round))
		if round == 2 {
			require.NoError(t, os.Chtimes(h.store.At("hooks/pruned"), time.Time{}, time.Now().Add(-2*time.Hour)))
		}
		h.startReady("watch", "--save-after", "1h").stop()
		require.Len(t, h.list(), want)
	}
}
