package agent_test

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

// dieIn runs a step in a process that dies at the step's end.
func (f *fixture) dieIn(ctx context.Context, memory string, step func(context.Context)) {
	doomed := f.reopen()
	_, err := doomed.runner.Guard(ctx, f.Path, agent.GuardOptions{Name: "doomed", Memory: doomed.memoryNamed(memory)}, func(ctx context.Context) error {
		step(ctx)
		doomed.disk.dieAfter(0)
		return errStep
	})
	require.ErrorIs(f.t, err, errStep)
	require.ErrorIs(f.t, err, agent.ErrNotRolledBack)
}

func (f *fixture) recoverAll() {
	_, err := fsdir.New(f.st).RecoverAll(f.t.Context(), fsdir.RecoverOptions{})
	require.NoError(f.t, err)
}

func TestDirectoryAndMemoryAgreeAfterACrashAtAnyPointOfTheRollback(t *testing.T) {
	t.Parallel()
	var neither, finishedByRecovery int
	for n := 0; ; n++ {
		doomed := newFixture(t)
		f := doomed.reopen()
		before, after := f.prepare(), state{}
		require.ErrorIs(t, doomed.guard(t.Context(), func(context.Context) error {
			after = f.spoil()
			doomed.disk.dieAfter(n)
			return errStep
		}), errStep)
		cutOff := len(f.interrupted()) > 0

		f.recoverAll()
		if open := f.interrupted(); len(open) > 0 {
			neither++
			require.Equal(t, after, f.state(), "after %d operations", n)
			_, err := f.runner.Rollback(t.Context(), open[0].ID)
			require.NoError(t, err)
		} else if cutOff {
			finishedByRecovery++
		}
		require.Equal(t, before, f.state(), "after %d operations", n)
		require.Empty(t, f.interrupted())
		if !doomed.disk.dead() {
			break
		}
	}
	require.Positive(t, neither)
	require.Positive(t, finishedByRecovery)
}

func TestAnInterruptedStepIsListedAndPinnedUntilItIsSettled(t *testing.T) {
	for _, keep := range []bool{false, true} {
		f, ctx := newFixture(t), t.Context()
		want, after := f.prepare(), state{}
		f.dieIn(ctx, "agent", func(context.Context) { after = f.spoil() })
		open := f.interrupted()
		require.Len(t, open, 1)
		step := open[0]
		first, err := f.st.Resolve(ctx, f.Path, "1")
		require.NoError(t, err)
		require.NotZero(t, step.Started)
		require.Equal(t, agent.Interrupted{ID: step.ID, Dir: f.Path, Name: "doomed", Checkpoint: first.ID, Started: step.Started, Memory: "agent"}, step)
		require.ErrorIs(t, f.st.Discard(ctx, f.Path, first.ID), store.ErrInUse)
		require.NoError(t, f.guard(ctx, nothing), "it holds no turn")

		if keep {
			want = after
			require.NoError(t, f.runner.Keep(ctx, step.ID))
		} else {
			res, err := f.runner.Rollback(ctx, step.ID)
			require.NoError(t, err)
			require.Equal(t, first.ID, res.Target)
		}
		require.Equal(t, want, f.state())
		require.Empty(t, f.interrupted())
		require.ErrorIs(t, f.runner.Keep(ctx, step.ID), store.ErrNotFound)
		_, err = f.runner.Rollback(ctx, step.ID)
		require.ErrorIs(t, err, store.ErrNotFound)
	}
}

func TestRollingBackAnInterruptedStepStopsItsProcesses(t *testing.T) {
	needsProc(t)
	f := newFixture(t)
	var wasKilled func() bool
	doomed := f.reopen()
	require.Error(t, doomed.guard(t.Context(), func(ctx context.Context) error {
		wasKilled = linger(ctx, t)
		doomed.disk.dieAfter(0)
		return nil
	}))
	_, err := f.runner.Rollback(t.Context(), f.interrupted()[0].ID)
	require.NoError(t, err)
	require.True(t, wasKilled())
}

func TestARollbackThatFailsLeavesTheStepInterrupted(t *testing.T) {
	f := newFixture(t)
	f.dieIn(t.Context(), "agent", func(context.Context) { f.spoil() })
	doomed := f.reopen()
	doomed.disk.dieAfter(0)
	_, err := doomed.runner.Rollback(t.Context(), f.interrupted()[0].ID)
	require.ErrorIs(t, err, syscall.EIO)
	require.Len(t, f.interrupted(), 1)
}

func TestAStepSettledWhileItsRollbackWaitedIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.dieIn(t.Context(), "agent", func(context.Context) { f.Write("file", "kept") })
	id := f.interrupted()[0].ID
	_, end := f.occupy(t.Context(), ".", nil)
	ctx, waiting := watchForWaiting(t.Context())
	wait := background(func() error {
		_, err := f.runner.Rollback(ctx, id)
		return err
	})
	<-waiting
	require.NoError(t, f.runner.Keep(t.Context(), id))
	require.NoError(t, end(nil))
	require.ErrorIs(t, wait(), store.ErrNotFound)
	require.Equal(t, "kept", f.Read("file"))
}

func TestARollbackSettlesTheStepsThatDiedInsideIt(t *testing.T) {
	f := newFixture(t)
	f.dieIn(t.Context(), "agent", func(context.Context) {})
	before, unsettled := f.state(), []agent.Interrupted{}
	require.Equal(t, errStep, f.guard(t.Context(), func(ctx context.Context) error {
		f.dieIn(ctx, "a memory of its own", func(context.Context) {})
		unsettled = f.interrupted()
		f.Write("file", "half way")
		f.set("key", "half way")
		f.dieIn(ctx, "agent", func(context.Context) { f.spoil() })
		return errStep
	}))
	require.Len(t, unsettled, 2)
	require.Equal(t, unsettled, f.interrupted(), "to roll back the last would bring half of the outer step back")
	require.Equal(t, before, f.state())
}

func TestAFinishedStepNeverRunsAgainWhereverItsPlanDies(t *testing.T) {
	t.Parallel()
	for n := 0; ; n++ {
		doomed := newFixture(t)
		f := doomed.reopen()
		add := func(mark string, then func()) agent.Step {
			return do(mark, func(ctx context.Context, _ string) error {
				f.Write("file", f.Read("file")+mark)
				defer then()
				return f.memory.Update(ctx, "count", addMark)
			})
		}
		end := doomed.run(add("1", func() { doomed.disk.dieAfter(n) }), add("2", func() {}))
		if !doomed.disk.dead() {
			require.NoError(t, end.err)
			require.Positive(t, n)
			break
		}
		if state := f.plans()[0].State; state != agent.PlanDone {
			require.Equal(t, agent.PlanInterrupted, state)
			require.NoError(t, f.resume(end, add("1", func() {}), add("2", func() {})).err)
		}
		require.Equal(t, "good12", f.Read("file"), "after %d operations", n)
		require.Equal(t, "++", f.recall()["count"], "after %d operations", n)
		require.Empty(t, f.interrupted())
	}
}

func TestAStepHasSucceededExactlyIfThatWasRecorded(t *testing.T) {
	for _, tookEffect := range []bool{false, true} {
		f := newFixture(t)
		end := f.run(do("step", func(_ context.Context, dir string) error {
			f.disk.onCommit = func(commit func() error) error {
				f.disk.onCommit = nil
				if tookEffect {
					return errors.Join(commit(), syscall.EIO)
				}
				return syscall.EIO
			}
			return write(dir, "result", "")
		}))
		require.Equal(t, tookEffect, end.err == nil, "%v", end.err)
		require.Equal(t, tookEffect, f.Exists("result"))
		require.Equal(t, tookEffect, len(f.plans()[0].Done) == 1)
	}
}

// cutOff runs a plan whose process dies at the end of its one step.
func (f *fixture) cutOff(file string, step func(ctx context.Context)) ending {
	doomed := f.reopen()
	x, err := doomed.runner.Start(f.t.Context(), f.Path, agent.Plan{Name: "test", File: file, Steps: []agent.Step{
		do("step", func(ctx context.Context, _ string) error {
			step(ctx)
			doomed.disk.dieAfter(0)
			return nil
		}),
	}})
	require.NoError(f.t, err)
	end := finish(x)
	require.Error(f.t, end.err)
	return end
}

func TestResumeRollsBackTheStepThatWasCutOffButNotThePlansFile(t *testing.T) {
	f := newFixture(t)
	f.Write("plan.yaml", "old")
	end := f.cutOff(f.At("plan.yaml"), func(context.Context) { f.Write("file", "bad") })
	require.Equal(t, end.ID, f.interrupted()[0].Plan)
	f.Write("plan.yaml", "mended")
	require.NoError(t, os.MkdirAll(forksOf(end)+"/left", 0o700))

	x, err := f.runner.Resume(t.Context(), end.ID, agent.Plan{File: f.At("plan.yaml"), Steps: []agent.Step{sh("step", "cat file")}})
	require.NoError(t, err)
	end = finish(x)
	require.NoError(t, end.err)
	require.Equal(t, "good", end.log(t, "step"))
	require.Equal(t, "mended", f.Read("plan.yaml"))
	require.Subset(t, end.texts("", agent.Note), []string{"step step of test was cut off", "rolled back 1 path"})
	require.NoDirExists(t, forksOf(end))
}

func TestResumeRunsNothingIfItCannotRollBack(t *testing.T) {
	f := newFixture(t)
	end := f.cutOff("", func(context.Context) { f.Write("file", "bad") })
	f.Remove("../store/packs")
	end = f.resume(end, sh("step", "true"))
	require.ErrorContains(t, end.err, "which was cut off")
	require.Equal(t, "queued cancelled", end.story("step"))
	require.Len(t, f.interrupted(), 1)
}

func TestANewPlanGivesUpOnlyAnotherPlansStepInItsDirectory(t *testing.T) {
	f := newFixture(t)
	f.cutOff("", func(context.Context) { f.Write("file", "stays") })
	f.dieIn(t.Context(), "agent", func(context.Context) {})
	end := f.run(sh("step", "cat file"))
	require.NoError(t, end.err)
	require.Equal(t, "stays", end.log(t, "step"))
	require.Contains(t, end.texts("", agent.Note)[0], "was cut off earlier, and its changes stay")
	require.Len(t, f.interrupted(), 1)
	require.Equal(t, "doomed", f.interrupted()[0].Name)
}
