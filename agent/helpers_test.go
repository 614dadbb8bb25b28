package agent_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

func TestMain(m *testing.M) {
	// Forks are made there. Tests that become another user must get through it.
	temp, err := os.MkdirTemp("", "ckpt-agent-")
	if err == nil {
		err = errors.Join(os.Setenv("TMPDIR", temp), os.Chmod(temp, 0o711))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(temp)
		os.Exit(code)
	}))
}

var errStep = errors.New("the step went wrong")

// fixture is a directory with one file, and one process's view of a store.
type fixture struct {
	testkit.Dir
	t      *testing.T
	disk   *mortalFs
	st     *store.Store
	runner *agent.Runner
	memory *agent.Memory
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Dir: testkit.TempDir(t), t: t}
	f.Write("file", "good")
	return f.reopen()
}

// reopen returns another process's view.
func (f *fixture) reopen() *fixture {
	disk := &mortalFs{Fs: afero.NewOsFs()}
	st, err := store.Open(f.At("../store"), store.WithFs(disk))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { st.Close() })
	other := &fixture{Dir: f.Dir, t: f.t, disk: disk, st: st, runner: agent.NewRunner(st, resolver.New(st))}
	other.memory = other.memoryNamed("agent")
	return other
}

func (f *fixture) memoryNamed(name string) *agent.Memory {
	m, err := agent.NewMemory(f.st, name)
	require.NoError(f.t, err)
	return m
}

func (f *fixture) set(key, value string) {
	require.NoError(f.t, f.memory.Set(f.t.Context(), key, []byte(value)))
}

func (f *fixture) recall() map[string]string { return contents(f.t, f.memory) }

func contents(t *testing.T, m *agent.Memory) map[string]string {
	keys, err := m.Keys(t.Context())
	require.NoError(t, err)
	all := make(map[string]string)
	for _, key := range keys {
		value, ok, err := m.Get(t.Context(), key)
		require.NoError(t, err)
		require.True(t, ok)
		all[key] = string(value)
	}
	return all
}

// guard runs a step in the directory, with the memory.
func (f *fixture) guard(ctx context.Context, step func(context.Context) error) error {
	return f.guardIn(ctx, ".", f.memory, step)
}

func (f *fixture) guardIn(ctx context.Context, path string, m *agent.Memory, step func(context.Context) error) error {
	_, err := f.runner.Guard(ctx, f.At(path), agent.GuardOptions{Memory: m}, step)
	return err
}

func (f *fixture) interrupted() []agent.Interrupted {
	all, err := f.runner.Interrupted(f.t.Context())
	require.NoError(f.t, err)
	return all
}

func (f *fixture) plans() []agent.PlanStatus {
	all, err := f.runner.Plans(f.t.Context(), f.Path)
	require.NoError(f.t, err)
	return all
}

func (f *fixture) start(ctx context.Context, steps ...agent.Step) *agent.Execution {
	x, err := f.runner.Start(ctx, f.Path, agent.Plan{Name: "test", Steps: steps, Memory: f.memory})
	require.NoError(f.t, err)
	return x
}

func (f *fixture) run(steps ...agent.Step) ending { return finish(f.start(f.t.Context(), steps...)) }

func (f *fixture) resume(earlier ending, steps ...agent.Step) ending {
	x, err := f.runner.Resume(f.t.Context(), earlier.ID, agent.Plan{Name: "test", Steps: steps, Memory: f.memory})
	require.NoError(f.t, err)
	return finish(x)
}

// ending is all that an execution had to say.
type ending struct {
	agent.PlanStatus
	err    error
	events []agent.Event
}

// finish reads the events only once the plan has ended, which must not stall it.
func finish(x *agent.Execution) (e ending) {
	e.PlanStatus, e.err = x.Wait()
	for event := range x.Events() {
		e.events = append(e.events, event)
	}
	return e
}

// of returns the events of a step, which is named as in "outer/inner".
func (e ending) of(step string) (events []agent.Event) {
	for _, event := range e.events {
		if strings.Join(event.Step, "/") == step {
			events = append(events, event)
		}
	}
	return events
}

// story returns the kinds of a step's events.
func (e ending) story(step string) string {
	var kinds []string
	for _, event := range e.of(step) {
		kinds = append(kinds, string(event.Kind))
	}
	return strings.Join(kinds, " ")
}

func (e ending) texts(step string, kind agent.EventKind) (texts []string) {
	for _, event := range e.of(step) {
		if event.Kind == kind {
			texts = append(texts, event.Text)
		}
	}
	return texts
}

func (e ending) log(t *testing.T, step string) string {
	events := e.of(step)
	data, err := os.ReadFile(events[len(events)-1].Log)
	require.NoError(t, err)
	return string(data)
}

func sh(name, command string) agent.Step { return agent.Step{Name: name, Run: command} }

func do(name string, fn func(ctx context.Context, dir string) error) agent.Step {
	return agent.Step{Name: name, Func: func(ctx context.Context, dir string, _ io.Writer) error { return fn(ctx, dir) }}
}

func sub(name string, steps ...agent.Step) agent.Plan { return agent.Plan{Name: name, Steps: steps} }

func parallel(name string, plans ...agent.Plan) agent.Step {
	return agent.Step{Name: name, Parallel: plans}
}

func write(dir, name, content string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)
}

func nothing(context.Context) error { return nil }

// background runs fn in a goroutine, and returns the wait for its error.
func background(fn func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	return func() error { return <-done }
}

func needsProc(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a step's processes are found in /proc")
	}
}

// linger starts a process of the step that runs until it is killed. The function
// that it returns asks it to stop, and reports whether it had been killed before.
func linger(ctx context.Context, t *testing.T) (wasKilled func() bool) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo ready; read -r _")
	cmd.Env = agent.Environ(ctx)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = out.Read(make([]byte, 16))
	require.NoError(t, err)
	return func() bool {
		in.Close()
		_ = cmd.Wait()
		return cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	}
}

// mortalFs holds a store's packs on the real disk. Once it has died it fails
// every operation and every commit, so that its process can record nothing more.
type mortalFs struct {
	afero.Fs
	doomed atomic.Bool
	left   atomic.Int64
	// onCommit, if set, stands in for a commit.
	onCommit func(commit func() error) error
}

// dieAfter lets n more operations succeed.
func (m *mortalFs) dieAfter(n int) {
	m.left.Store(int64(n))
	m.doomed.Store(true)
}

func (m *mortalFs) dead() bool { return m.left.Load() < 0 }

func (m *mortalFs) do(op func() error) error {
	if m.doomed.Load() && m.left.Add(-1) < 0 {
		return syscall.EIO
	}
	return op()
}

func (m *mortalFs) WrapCommit(commit func() error) error {
	if m.onCommit != nil {
		return m.onCommit(commit)
	}
	if err := m.do(commit); err != nil {
		return err
	}
	return m.do(func() error { return nil }) // it may also die just after
}

func (m *mortalFs) Open(name string) (afero.File, error) { return m.OpenFile(name, os.O_RDONLY, 0) }

func (m *mortalFs) OpenFile(name string, flag int, perm fs.FileMode) (file afero.File, err error) {
	err = m.do(func() error {
		file, err = m.Fs.OpenFile(name, flag, perm)
		return err
	})
	return file, err
}

func (m *mortalFs) Rename(from, to string) error {
	return m.do(func() error { return m.Fs.Rename(from, to) })
}

func (m *mortalFs) Remove(name string) error {
	return m.do(func() error { return m.Fs.Remove(name) })
}
