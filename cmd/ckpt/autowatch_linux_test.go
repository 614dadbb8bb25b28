package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/cmd/ckpt/internal/thin"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/worktree/watch"
)

// newLargeHarness has a directory that is worth a watcher.
func newLargeHarness(t *testing.T) *harness {
	t.Parallel()
	h := newHarness(t)
	h.writeAlone("quiet/file", "1")
	h.dir.Write("busy/file", "1")
	for i := range 1500 {
		h.dir.Write(fmt.Sprintf("many/%d/%d", i%200, i), "")
	}
	return h
}

func (h *harness) watcher() *watch.State { return watch.Find(layout.Store(h.store.Path), h.dir.Path) }

func (h *harness) asAHookStartsIt() []string {
	return []string{"watch", "--automatic", "--store", h.store.Path, "--dir", h.dir.Path}
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// freeze returns once every thread of a process has stopped. Some run on for a while after the signal is sent.
func (h *harness) freeze(pid int) {
	require.NoError(h.t, syscall.Kill(pid, syscall.SIGSTOP))
	h.until(func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
		return !slices.ContainsFunc(threads, func(thread string) bool {
			stat, _ := os.ReadFile(thread)
			return !strings.Contains(string(stat), ") T ")
		})
	})
}

// awaitWatcher returns the process that a hook has started, once its next scan may pass over folders.
func (c *conversation) awaitWatcher() int {
	var found *watch.State
	c.h.until(func() bool {
		found = c.h.watcher()
		return found != nil && found.Trouble == ""
	})
	process, err := os.FindProcess(found.PID) // a handle, since another process may come to have that id
	require.NoError(c.h.t, err)
	c.h.t.Cleanup(func() {
		for process.Signal(syscall.SIGCONT) == nil && isRunning(found.PID) {
			_ = process.Signal(syscall.SIGTERM)
			time.Sleep(20 * time.Millisecond)
		}
	})
	time.Sleep(50 * time.Millisecond)
	c.script("true")
	return found.PID
}

// watchedTurn is a turn that has just begun, and whose hook has started a watcher.
func watchedTurn(h *harness) (c *conversation, pid int) {
	c = h.installForUser(claudeContract)
	c.ask("go")
	return c, c.awaitWatcher()
}

// scansInFull reports whether any of the checkpoints that do makes does.
func (h *harness) scansInFull(do func()) bool {
	content := fmt.Sprint(time.Now().UnixNano())
	h.writeUnseen(content)
	time.Sleep(50 * time.Millisecond)
	do()
	return h.exits(0, "cat", "@", "quiet/file").stdout == content
}

func TestUninstallEndsTheWatchers(t *testing.T) {
	h := newLargeHarness(t)
	_, pid := watchedTurn(h)
	require.Contains(t, h.exits(0, "hook", "uninstall").stderr, "ended the watcher of "+h.dir.Path)
	h.until(func() bool { return !isRunning(pid) })
}

func TestAHookStartsOneWatcherThatHoldsNothing(t *testing.T) {
	h := newLargeHarness(t)
	c, pid := watchedTurn(h)
	c.settle() // so it has none of the hook's pipes
	for _, link := range append(h.glob(fmt.Sprintf("/proc/%d/fd/*", pid)), fmt.Sprintf("/proc/%d/cwd", pid)) {
		target, _ := os.Readlink(link)
		require.NotContains(t, target, h.outside().Path)
	}
	require.Contains(t, h.exits(0, "status").stderr, fmt.Sprintf("watcher: process %d, started by a hook, is watching 204 folders", pid))
	require.Equal(t, 1, h.run(h.asAHookStartsIt()...).code)
	require.Equal(t, &watch.State{PID: pid, Automatic: true, Folders: 204}, decode[statusJSON](t, h.exits(0, "status", "--json")).Watcher)

	chosen := h.startReady("watch")
	defer chosen.stop()
	require.False(t, h.watcher().Automatic)
	h.until(func() bool { return !isRunning(pid) })
}

func TestOnlyAToolsHookBelievesAWatcherThatNobodyChose(t *testing.T) {
	h := newLargeHarness(t)
	c, _ := watchedTurn(h)
	require.False(t, h.scansInFull(func() { c.edit("busy/file", "2") }))
	require.Equal(t, "2", h.exits(0, "cat", "@", "busy/file").stdout)
	require.True(t, h.scansInFull(c.endTurn))
	require.True(t, h.scansInFull(func() { c.ask("more") }))
	require.True(t, h.scansInFull(func() { h.create() }))
	require.False(t, h.scansInFull(func() { c.script("true") }), "a full scan leaves the watcher of use")

	c.variables = append(c.variables, "CKPT_WATCH=0")
	require.True(t, h.scansInFull(func() { c.script("true") }))
}

func TestAnAgentsUsualWritesForceNoFullScan(t *testing.T) {
	h := newLargeHarness(t)
	h.dir.Git("init")
	c, pid := watchedTurn(h)
	require.False(t, h.scansInFull(func() {
		c.shell("cd busy; echo 2 > file.tmp; mv file.tmp file")
		c.shell("touch 4913; rm 4913; mkdir t; touch t/a; rm -r t")
		c.shell("mkdir -p .new/bin; echo 1 > .new/tool; ln .new/tool .new/bin/tool; mv .new node_modules")
		c.shell("git add busy; git -c user.name=a -c user.email=a@example.com commit -m more")
	}))
	h.dir.Write("quiet/file", "seen")
	c.script("true")
	require.Empty(t, h.exits(0, "status").stdout)
	require.Equal(t, pid, h.watcher().PID)
}

func TestNoWatcherStartsInASmallDirectoryOrWhenTurnedOff(t *testing.T) {
	large := newLargeHarness(t)
	large.env = append(large.env, "CKPT_WATCH=0")
	small := newHarness(t)
	for _, h := range []*harness{large, small} {
		c := h.installForUser(claudeContract)
		c.ask("go")
		c.edit("a", "1")
		c.endTurn()
		require.Nil(t, h.watcher())
		require.Equal(t, h == large, strings.Contains(h.exits(0, "status").stderr, "hooks start none, since CKPT_WATCH=0"))
	}
}

func TestTheWatcherEndsWithWhatItServes(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(h *harness){
		"directory": func(h *harness) { h.dir.Remove(".") },
		"store":     func(h *harness) { h.store.Remove(".") },
		"binary":    func(h *harness) { h.outside().Remove("ckpt"); h.outside().Write("ckpt", "") },
		"symlink":   func(h *harness) { h.outside().Remove("link"); h.outside().Write("link", "") },
	} {
		t.Run(name, func(t *testing.T) {
			h := newLargeHarness(t)
			switch name {
			case "binary":
				binary, err := exec.LookPath("ckpt")
				require.NoError(t, err)
				h.program = h.outside().At("ckpt")
				require.NoError(t, exec.CommandContext(h.ctx, "cp", binary, h.program).Run())
			case "symlink":
				h.withoutRaceDetector() // the tests' own binary forgets the path that it was started by
				require.NoError(t, os.Symlink(h.program, h.outside().At("link")))
				h.program = h.outside().At("link")
			}
			c, pid := watchedTurn(h)
			require.Equal(t, name == "symlink", strings.Contains(c.settings, h.outside().At("link")))
			time.Sleep(watch.LingerCheck + time.Second)
			require.NotNil(t, h.watcher(), "it stays while all is there")
			remove(h)
			h.until(func() bool { return !isRunning(pid) })
		})
	}
}

func TestAStoppedOrKilledWatcherCostsAFullScan(t *testing.T) {
	h := newLargeHarness(t)
	c, pid := watchedTurn(h)
	time.Sleep(100 * time.Millisecond) // for it to let go of its locks
	h.freeze(pid)
	require.Contains(t, h.exits(0, "status").stderr, "started by a hook, is not watching, since it does not answer")
	require.True(t, h.scansInFull(func() { c.edit("busy/file", "2") }))

	made := len(h.list())
	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	c.script("true")
	require.Len(t, h.list(), made, "it does not take up the events that were given up on")
	require.NotContains(t, h.exits(0, "diff", "@turn").stderr, "has not ended")

	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	h.until(func() bool { return !isRunning(pid) })
	require.True(t, h.scansInFull(func() { c.script("echo 3 > busy/file") }))
	require.NotEqual(t, pid, c.awaitWatcher())
}

func TestAHookThatWaitsForTheStoreWakesTheWatchersOfOtherProjects(t *testing.T) {
	h := newLargeHarness(t)
	_, pid := watchedTurn(h)
	other := h.beside("other").installHooks(claudeContract)
	isStopped := func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return strings.Contains(string(stat), ") T ")
	}
	release, err := lock.Acquire(h.ctx, layout.Store(h.store.Path).DatabaseLock(), lock.Exclusive) // as if the watcher had it
	require.NoError(t, err)
	h.freeze(pid)
	h.until(isStopped)

	var woken sync.WaitGroup
	woken.Go(func() {
		defer release()
		for isStopped() && h.ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
	})
	other.ask("go")
	woken.Wait()
}

func TestTheWatcherLeavesMostWatchesToOthers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the watcher is root in its namespace, so no other user's hooks can find it")
	}
	h := newLargeHarness(t)
	c := h.installForUser(claudeContract)
	w := h.limited("max_inotify_watches", 512).start(h.asAHookStartsIt()...)
	defer w.wait()
	defer w.signal(syscall.SIGTERM)
	h.until(func() bool { return h.watcher() != nil && h.watcher().Trouble == "" })
	require.Equal(t, 128, h.watcher().Folders)

	c.ask("go")
	for round := range 2 {
		c.shell(fmt.Sprintf("for folder in many/*; do echo %d > $folder/new; done", round))
		require.Empty(t, h.exits(0, "status").stdout)
	}
}

// getenv reads the agent's environment, with further variables.
func (c *conversation) getenv(variables ...string) func(string) string {
	return func(name string) (value string) {
		for _, variable := range append(c.variables, variables...) {
			if rest, is := strings.CutPrefix(variable, name+"="); is {
				value = rest
			}
		}
		return value
	}
}

// offer plays the thin client, and reports whether the watcher has taken the event on.
func (c *conversation) offer(fields eventFields, variables ...string) (reply string, taken bool) {
	event, err := json.Marshal(fields)
	require.NoError(c.h.t, err)
	c.h.outside().Write("event", string(event)+"\r\n")
	input, err := os.Open(c.h.outside().At("event"))
	require.NoError(c.h.t, err)
	defer input.Close()
	var attempt thin.Attempt
	answer := attempt.Try(int(input.Fd()), c.name, c.h.store.Path, c.getenv(variables...))
	if attempt.Watcher != nil {
		defer attempt.Watcher.Close()
		require.True(c.h.t, attempt.Watcher.Await(patience))
		answer, err = attempt.Watcher.Receive()
		require.NoError(c.h.t, err)
	}
	require.Equal(c.h.t, string(event)+"\r\n", string(attempt.Input))
	return string(answer), answer != nil
}

func TestTheWatcherDoesAToolHooksWorkAndNoOther(t *testing.T) {
	h := newLargeHarness(t)
	c, _ := watchedTurn(h)
	event := func(name, tool, cwd string) eventFields {
		return eventFields{"hook_event_name": name, "session_id": c.id, "cwd": cwd, "tool_name": tool}
	}
	h.dir.Write("busy/file", "2")
	reply, _ := c.offer(event(c.after, "Read", h.dir.Path))
	require.Equal(t, "{}\n", reply)
	for name, taken := range map[string]func() (string, bool){
		"a prompt":     func() (string, bool) { return c.offer(event(c.prompt, "", h.dir.Path)) },
		"no event":     func() (string, bool) { return c.offer(eventFields{"cwd": h.dir.Path}) },
		"another home": func() (string, bool) { return c.offer(event(c.after, "Bash", h.dir.Path), "HOME=/other") },
		"another root": func() (string, bool) {
			return c.offer(event(c.after, "Bash", h.dir.Path), c.rootVariable+"="+t.TempDir())
		},
		"elsewhere": func() (string, bool) { return c.offer(event(c.after, "Bash", t.TempDir())) },
	} {
		_, is := taken()
		require.False(t, is, name)
	}
	require.NotEmpty(t, h.exits(0, "status").stdout)

	for i := range 8 {
		h.dir.Remove(fmt.Sprint("many/", i))
	}
	reply, _ = c.offer(event(c.after, "Bash", h.dir.At("busy")))
	require.Contains(t, reply, "that call removed 64 files")
	require.Empty(t, h.exits(0, "status").stdout)
}

func TestAHookThatTheWatcherKeepsWaitingAnswersInTimeOrTakesOver(t *testing.T) {
	h := newLargeHarness(t)
	h.env = append(h.env, "CKPT_HOOK_WAIT=3s")
	h.create()
	c := h.installForUser(claudeContract)
	c.send(c.prompt, nil)
	pid := c.awaitWatcher()
	call := eventFields{"tool_name": "Bash"}
	// A hook may have given up before the watcher was stopped.
	sendUntilSaved := func(content string) {
		for range 5 {
			if c.send(c.after, call) == "" {
				break
			}
		}
		require.Equal(t, content, h.exits(0, "cat", "@", "busy/file").stdout)
		require.Equal(t, pid, h.watcher().PID)
	}

	h.dir.Write("busy/file", "late")
	release := h.lockDir()
	require.Contains(t, c.send(c.after, call), hooks.InBackground)
	h.freeze(pid)
	release()
	sendUntilSaved("late")

	c.script("true")
	h.dir.Write("busy/file", "woken")
	release = h.lockDir()
	go func(release func()) {
		defer release()
		h.untilAHookWaits()
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}(release)
	sendUntilSaved("woken")

	c.script("true")
	h.dir.Write("busy/file", "taken over")
	release = h.lockDir()
	go func() {
		defer release()
		h.untilAHookWaits()
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}()
	c.send(c.after, call)
	c.settle()
	require.Equal(t, "taken over", h.exits(0, "cat", "@", "busy/file").stdout)
	h.until(func() bool { return !isRunning(pid) })
	c.script("true") // the hook that took over may have met the watcher while that was dying
	c.awaitWatcher()
}

func TestAToolsHookThatFindsNoChangeCommitsNothing(t *testing.T) {
	h := newLargeHarness(t)
	c, _ := watchedTurn(h)
	database := h.store.Read("meta.db")
	packs := h.store.Sub("packs").Tree()
	c.script("true")
	require.Equal(t, packs, h.store.Sub("packs").Tree())
	require.Equal(t, database, h.store.Read("meta.db"))
}

func TestAWatcherMakesNoStoreAndLeavesWhatItCannotDoToTheHook(t *testing.T) {
	h := newLargeHarness(t)
	h.exits(1, h.asAHookStartsIt()...)
	require.False(t, h.store.Exists("."))

	c, pid := watchedTurn(h)
	require.NoError(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: 1 << 20}, nil))
	c.edit("busy/file", testkit.Noise(1, 2<<20))
	require.Empty(t, h.exits(0, "status").stdout)

	h.dir.Write("../wide/0", "")
	for i := range 8000 {
		require.NoError(t, os.Symlink("0", h.dir.At(fmt.Sprint("../wide/link", i))))
	}
	require.NoError(t, os.Rename(h.dir.At("../wide"), h.dir.At("wide")))
	_, taken := c.offer(eventFields{"hook_event_name": c.after, "cwd": h.dir.Path, "tool_name": "Bash"})
	require.False(t, taken)
}
