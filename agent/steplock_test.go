package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/store"
)

// occupy starts a step that runs until it is told how to end.
func (f *fixture) occupy(ctx context.Context, path string, m *agent.Memory) (inside context.Context, end func(error) error) {
	entered, outcome := make(chan context.Context), make(chan error, 1)
	wait := background(func() error {
		defer close(entered)
		return f.guardIn(ctx, path, m, func(ctx context.Context) error {
			entered <- ctx
			return <-outcome
		})
	})
	inside = <-entered
	if inside == nil {
		require.NoError(f.t, wait())
	}
	return inside, func(err error) error {
		outcome <- err
		return wait()
	}
}

// watchForWaiting returns a channel that is closed when a step says that it waits for its turn.
func watchForWaiting(ctx context.Context) (context.Context, <-chan struct{}) {
	waiting := make(chan struct{})
	signal := sync.OnceFunc(func() { close(waiting) })
	return store.ReportProgress(ctx, func(p store.Progress) {
		if p.Phase == "waiting for another step" {
			signal()
		}
	}), waiting
}

// queue starts a step, and returns once it waits for its turn or has ended.
func (f *fixture) queue(ctx context.Context, path string, m *agent.Memory, step func(context.Context) error) (wait func() error) {
	ctx, waiting := watchForWaiting(ctx)
	ended := make(chan struct{})
	wait = background(func() error {
		defer close(ended)
		return f.guardIn(ctx, path, m, step)
	})
	select {
	case <-waiting:
	case <-ended:
	}
	return wait
}

func TestOneStepsRollbackCannotEraseAnothersSuccess(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first, second string
		sharedMemory  bool
	}{
		"the same directory": {"a", "a", false},
		"a descendant":       {".", "a", false},
		"an ancestor":        {"a", ".", false},
		"a symlink to it":    {"a", "link", false},
		"the same memory":    {"b", "a", true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Mkdir("a")
			f.Mkdir("b")
			f.Symlink("a", "link")
			other, memory := f.reopen(), f.memoryNamed("another")
			if c.sharedMemory {
				memory = f.memory
			}
			_, end := f.occupy(t.Context(), c.first, memory)
			var ending atomic.Bool
			wait := other.queue(t.Context(), c.second, other.memory, func(context.Context) error {
				assert.True(t, ending.Load(), "it ran out of turn")
				other.Write("a/success", "kept")
				other.set("success", "kept")
				return nil
			})
			ending.Store(true)
			require.ErrorIs(t, end(errStep), errStep)
			require.NoError(t, wait())
			require.Equal(t, "kept", f.Read("a/success"))
			require.Equal(t, "kept", f.recall()["success"])
		})
	}
}

func TestUnrelatedStepsRunAtOnce(t *testing.T) {
	f := newFixture(t)
	f.Mkdir("a")
	f.Mkdir("ab")
	_, end := f.occupy(t.Context(), "a", f.memoryNamed("m"))
	require.NoError(t, f.guardIn(t.Context(), "ab", f.memoryNamed("m/n"), nothing))
	require.NoError(t, end(nil))
}

func TestAStepThatStopsWaitingLetsGoOfWhatItHad(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Mkdir("a")
	f.Mkdir("b")
	_, end := f.occupy(t.Context(), "a", f.memory)
	ctx, cancel := context.WithCancel(t.Context())
	wait := f.queue(ctx, "b", f.memory, nothing)
	cancel()
	require.ErrorIs(t, wait(), context.Canceled)
	require.NoError(t, f.guardIn(t.Context(), "b", nil, nothing))
	require.NoError(t, end(nil))
}

// race runs twelve steps at once that each add a mark to a file and a key. Every other one fails.
func (f *fixture) race(ctx context.Context) {
	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			want := []error{nil, errStep}[i%2]
			assert.ErrorIs(f.t, f.guard(ctx, func(context.Context) error {
				f.Write("file", f.Read("file")+"+")
				f.set("count", f.recall()["count"]+"+")
				return want
			}), want)
		})
	}
	all.Wait()
	assert.Equal(f.t, "good++++++", f.Read("file"))
	assert.Equal(f.t, "++++++", f.recall()["count"])
}

func TestRacingStepsKeepExactlyTheirSuccesses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.race(t.Context())
	require.Empty(t, f.interrupted())
}

func TestNestedStepsTakeTurnsAndGoBackWithTheOuterOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	before := f.state()
	inside, end := f.occupy(t.Context(), ".", f.memory)
	f.race(inside)
	require.ErrorIs(t, end(errStep), errStep)
	require.Equal(t, before, f.state())
	require.Len(t, f.Sub("../store/locks/runs").Tree(), 1, "no lock file is left")
}

func TestANestedStepPassesThoseWhoWaitForTheOuterOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Mkdir("a/deep")
	f.Mkdir("b")
	inside, end := f.occupy(t.Context(), "a", nil)
	wait := f.queue(t.Context(), ".", nil, nothing)
	for _, path := range []string{"a", "a/deep", "b"} {
		require.NoError(t, f.guardIn(inside, path, f.memory, func(ctx context.Context) error {
			return f.guardIn(ctx, path, f.memory, nothing)
		}))
	}
	require.NoError(t, end(nil))
	require.NoError(t, wait())
}

func TestANestedStepCannotGuardWhatLiesAroundTheOuterOne(t *testing.T) {
	f := newFixture(t)
	f.Mkdir("a")
	inside, end := f.occupy(t.Context(), "a", nil)
	err := f.guardIn(inside, ".", nil, nothing)
	require.ErrorIs(t, err, store.ErrInvalid)
	require.ErrorContains(t, err, "lies around it")
	require.NoError(t, end(nil))
}

func TestAStepThatHasEndedLendsNoLock(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stale, end := f.occupy(t.Context(), ".", nil)
	require.NoError(t, end(nil))
	_, end = f.occupy(t.Context(), ".", nil)
	wait := f.queue(stale, ".", nil, func(context.Context) error { return write(f.Path, "success", "kept") })
	require.ErrorIs(t, end(errStep), errStep)
	require.NoError(t, wait())
	require.True(t, f.Exists("success"))
}

func TestTheEnvironmentLendsACommandItsStepsLock(t *testing.T) {
	const variable = "CKPT_STEPS"
	stepsIn := func(ctx context.Context) []string {
		env := slices.DeleteFunc(agent.Environ(ctx), func(v string) bool { return !strings.HasPrefix(v, variable+"=") })
		require.Len(t, env, 1)
		return strings.Fields(strings.TrimPrefix(env[0], variable+"="))
	}
	f := newFixture(t)
	t.Setenv(variable, "of-another-store")
	outer, endOuter := f.occupy(t.Context(), ".", f.memory)
	t.Setenv(variable, strings.Join(stepsIn(outer), " "))
	inner, endInner := f.reopen().occupy(t.Context(), ".", f.memory)
	require.Regexp(t, `^\[of-another-store \w{26} \w{26}\]$`, fmt.Sprint(stepsIn(inner)))
	require.NoError(t, endInner(nil))
	require.NoError(t, endOuter(nil))
}
