package agent_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/fsdir/gitcheckout"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// state is what a rollback puts back.
type state struct {
	Files  testkit.Tree
	Memory map[string]string
}

func (f *fixture) state() state { return state{f.Tree(), f.recall()} }

// prepare gives spoil something to spoil.
func (f *fixture) prepare() state {
	f.Write("sub/doomed", "good")
	f.set("changed", "good")
	f.set("emptied", "")
	return f.state()
}

func (f *fixture) spoil() state {
	f.Write("file", "bad")
	f.Write("junk/new", "bad")
	f.Remove("sub")
	f.set("changed", "bad")
	f.set("changed", "worse")
	f.set("new", "bad")
	require.NoError(f.t, f.memory.Delete(f.t.Context(), "emptied"))
	return f.state()
}

func TestAFailedStepLeavesNoTraceInDirectoryOrMemory(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		end  func(cancel func()) error
		want error
	}{
		"error":        {func(func()) error { return errStep }, errStep},
		"panic":        {func(func()) error { panic("boom") }, agent.ErrPanic},
		"Goexit":       {func(func()) error { runtime.Goexit(); return nil }, agent.ErrPanic},
		"cancellation": {func(cancel func()) error { cancel(); return nil }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			before, other := f.prepare(), f.memoryNamed("other")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			res, err := f.runner.Guard(ctx, f.Path, agent.GuardOptions{Name: "the edit", Memory: f.memory}, func(ctx context.Context) error {
				f.spoil()
				assert.NoError(t, other.Set(ctx, "changed", []byte("stays")))
				return c.end(cancel)
			})
			require.ErrorIs(t, err, c.want)
			require.Equal(t, before, f.state())
			require.Equal(t, map[string]string{"changed": "stays"}, contents(t, other))
			require.Equal(t, "before the edit", res.Before.Message)
			require.Equal(t, res.Before.ID, res.Rollback.Target)
			require.Empty(t, f.interrupted())

			_, err = fsdir.New(f.st).Undo(t.Context(), f.Path, fsdir.UndoOptions{})
			require.NoError(t, err)
			require.Equal(t, "bad", f.Read("junk/new"), "the rollback destroyed nothing")
		})
	}
}

func TestMemoryIsRolledBackEvenIfNoFileChanged(t *testing.T) {
	f := newFixture(t)
	require.ErrorIs(t, f.guard(t.Context(), func(context.Context) error {
		f.set("key", "bad")
		return errStep
	}), errStep)
	require.Empty(t, f.recall())
}

func TestSuccessOrKeepLeavesTheChanges(t *testing.T) {
	for _, failure := range []error{nil, errStep} {
		f := newFixture(t)
		f.prepare()
		var after state
		res, err := f.runner.Guard(t.Context(), f.Path, agent.GuardOptions{Memory: f.memory, Keep: failure != nil}, func(context.Context) error {
			after = f.spoil()
			return failure
		})
		require.ErrorIs(t, err, failure)
		require.Nil(t, res.Rollback)
		require.Empty(t, f.interrupted())
		require.ErrorIs(t, f.guard(t.Context(), func(context.Context) error { return errStep }), errStep)
		require.Equal(t, after, f.state(), "also after a later step's rollback")
	}
}

func TestAStepDoesNotRunWithoutItsCheckpoint(t *testing.T) {
	f := newFixture(t)
	never := func(context.Context) error { return errStep }
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, f.guard(cancelled, never), context.Canceled)
	require.ErrorIs(t, f.guardIn(t.Context(), ".", newFixture(t).memory, never), store.ErrInvalid)
	for _, path := range []string{"missing", "file"} {
		err := f.guardIn(t.Context(), path, nil, never)
		require.Error(t, err)
		require.NotErrorIs(t, err, errStep)
	}
	_, err := agent.NewRunner(f.st, new(resolver.Resolver)).Guard(t.Context(), f.Path, agent.GuardOptions{}, never)
	require.ErrorIs(t, err, store.ErrNotFound)
	require.Empty(t, f.interrupted())
}

func TestAStepMayHaveAnyName(t *testing.T) {
	for _, name := range []string{strings.Repeat("長", 20_000), "caf\xe9\n\x1b[0m"} {
		f := newFixture(t)
		res, err := f.runner.Guard(t.Context(), f.Path, agent.GuardOptions{Name: name}, nothing)
		require.NoError(t, err)
		require.Contains(t, res.Before.Message, name[:3])
	}
}

func TestARunningStepPinsItsCheckpoint(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	before := f.Tree()
	save := func() {
		_, err := fsdir.New(f.st).Create(ctx, f.Path, fsdir.CreateOptions{})
		require.NoError(t, err)
	}
	res, err := f.runner.Guard(ctx, f.Path, agent.GuardOptions{}, func(context.Context) error {
		pinned, err := f.st.Resolve(ctx, f.Path, "@")
		assert.NoError(t, err)
		for _, content := range []string{"bad", "worse"} {
			f.Write("file", content)
			save()
		}
		assert.ErrorIs(t, f.st.Discard(ctx, f.Path, pinned.ID), store.ErrInUse)
		_, err = f.st.Prune(ctx, store.PruneOptions{Policy: &store.Policy{KeepLast: 1, ExpireManual: true}})
		assert.NoError(t, err)
		_, err = f.st.Collect(ctx)
		assert.NoError(t, err)
		left, err := f.st.List(ctx, store.ListOptions{})
		assert.NoError(t, err)
		assert.Len(t, left, 2, "the head, and the pinned one")
		assert.Empty(t, f.interrupted(), "a running step is not an interrupted one")
		return errStep
	})
	require.Equal(t, errStep, err)
	require.Equal(t, before, f.Tree())
	save()
	require.NoError(t, f.st.Discard(ctx, f.Path, res.Before.ID))
}

func TestAFailedStepsProcessesAreStoppedAndAnothersAreNot(t *testing.T) {
	needsProc(t)
	f := newFixture(t)
	var wasKilled []func() bool
	for _, failure := range []error{nil, errStep} {
		require.ErrorIs(t, f.guard(t.Context(), func(ctx context.Context) error {
			wasKilled = append(wasKilled, linger(ctx, t))
			return failure
		}), failure)
	}
	require.False(t, wasKilled[0]())
	require.True(t, wasKilled[1]())
}

func TestAStepUsesTheHandlerThatItsDirectoryRemembers(t *testing.T) {
	f := newFixture(t)
	f.Git("init")
	f.Write(".gitignore", "ignored\n")
	_, err := gitcheckout.New(f.st).Create(t.Context(), f.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	require.ErrorIs(t, f.guard(t.Context(), func(context.Context) error {
		f.Write("file", "bad")
		f.Write("ignored", "stays")
		return errStep
	}), errStep)
	require.Equal(t, "good", f.Read("file"))
	require.Equal(t, "stays", f.Read("ignored"))
}

// foreign is a handler of another make: nothing in a context reaches its commits.
type foreign struct {
	resolver.Handler
	rollbacks atomic.Int32
}

func (h *foreign) Create(_ context.Context, dir string, opts fsdir.CreateOptions) (fsdir.CreateResult, error) {
	return h.Handler.Create(context.Background(), dir, opts)
}

func (h *foreign) Rollback(_ context.Context, dir string, id ulid.ULID, opts fsdir.RollbackOptions) (fsdir.RollbackResult, error) {
	h.rollbacks.Add(1)
	return h.Handler.Rollback(context.Background(), dir, id, opts)
}

func (f *fixture) useHandler(h resolver.Handler) {
	handlers := new(resolver.Resolver)
	require.NoError(f.t, handlers.Register(fsdir.Name, func(context.Context) (resolver.Handler, error) { return h, nil }))
	f.runner = agent.NewRunner(f.st, handlers)
}

func TestAHandlerOfAnotherMakeGuardsStepsAndPlans(t *testing.T) {
	f := newFixture(t)
	h := &foreign{Handler: fsdir.New(f.st)}
	f.useHandler(h)
	before := f.prepare()
	end := f.run(sh("one", "true"), do("two", func(context.Context, string) error {
		f.spoil()
		return errStep
	}))
	require.ErrorIs(t, end.err, errStep)
	require.Equal(t, before, f.state())
	require.EqualValues(t, 1, h.rollbacks.Load())
	require.Len(t, f.plans()[0].Done, 1)
	require.Empty(t, f.interrupted())
}

// stamping makes a checkpoint, writes a file, and returns a second checkpoint.
type stamping struct{ resolver.Handler }

func (h stamping) Create(ctx context.Context, dir string, opts fsdir.CreateOptions) (fsdir.CreateResult, error) {
	_, err := h.Handler.Create(ctx, dir, opts)
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "stamp"), nil, 0o644)); err != nil {
		return fsdir.CreateResult{}, err
	}
	return h.Handler.Create(ctx, dir, opts)
}

func TestAFailedStepGoesBackToTheCheckpointThatItsHandlerReturned(t *testing.T) {
	f := newFixture(t)
	f.useHandler(stamping{fsdir.New(f.st)})
	res, err := f.runner.Guard(t.Context(), f.Path, agent.GuardOptions{}, func(context.Context) error {
		require.ErrorIs(t, f.st.Discard(t.Context(), f.Path, f.latest().ID), store.ErrInUse, "the run's record names it")
		f.Write("junk", "")
		return errStep
	})
	require.ErrorIs(t, err, errStep)
	require.Equal(t, res.Before.ID, res.Rollback.Target)
	require.True(t, f.Exists("stamp"))
	require.False(t, f.Exists("junk"))
}

func (f *fixture) latest() store.Checkpoint {
	cp, err := f.st.Resolve(f.t.Context(), f.Path, "@")
	require.NoError(f.t, err)
	return cp
}
