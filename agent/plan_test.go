package agent_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

func untilStopped(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

func succeed(context.Context, string) error { return nil }

// await reads events up to the first of that kind.
func await(x *agent.Execution, kind agent.EventKind) {
	for event := range x.Events() {
		if event.Kind == kind {
			return
		}
	}
}

func TestStepsRunInOrderAndEachResultHasACheckpoint(t *testing.T) {
	f := newFixture(t)
	x := f.start(t.Context(),
		sh("one", "printf 1 >> file; echo out; echo err >&2"),
		agent.Step{Name: "two", Func: func(_ context.Context, dir string, out io.Writer) error {
			_, err := io.WriteString(out, dir)
			return errors.Join(err, write(dir, "file", f.Read("file")+"2"))
		}},
		sh("three", "printf 3 >> file"))
	end := finish(x)
	require.NoError(t, end.err)
	require.Equal(t, "good123", f.Read("file"))
	require.Equal(t, "queued started output output done", end.story("one"))
	require.Equal(t, "out\nerr\n", end.log(t, "one"))
	require.Equal(t, []string{f.Path}, end.texts("two", agent.Output))
	require.Equal(t, x.ID(), end.ID)
	require.Equal(t, agent.PlanDone, end.State)
	require.Equal(t, 3, end.Steps)
	require.Equal(t, []agent.PlanStatus{end.PlanStatus}, f.reopen().plans())

	_, err := fsdir.New(f.st).Rollback(t.Context(), f.Path, end.Done[1].Checkpoint, fsdir.RollbackOptions{})
	require.NoError(t, err)
	require.Equal(t, "good12", f.Read("file"))
}

func TestAFailedStepIsRolledBackAndResumeGoesOnWithTheChangedPlan(t *testing.T) {
	f := newFixture(t)
	one, three := parallel("one", sub("a", sh("add", "printf 1 >> file"))), sh("three", "printf 3 >> file")
	failed := f.run(one, sh("two", "printf bad >> file; echo why; exit 7"), three)
	exit, ok := errors.AsType[*exec.ExitError](failed.err)
	require.True(t, ok, "%v", failed.err)
	require.Equal(t, 7, exit.ExitCode())
	require.Equal(t, "good1", f.Read("file"))
	require.Equal(t, agent.PlanFailed, failed.State)
	require.Equal(t, "two: exit status 7", failed.Error)
	require.Equal(t, "queued started output note failed", failed.story("two"))
	require.Equal(t, "why\n", failed.log(t, "two"))
	require.Equal(t, "queued cancelled", failed.story("three"))

	f.Write("fix", "2")
	end := f.reopen().resume(failed, sh("new", "printf 0 >> file"), one, sh("two", "cat fix >> file"), three)
	require.NoError(t, end.err)
	require.Equal(t, "good1023", f.Read("file"))
	require.Equal(t, "queued skipped", end.story("one"))
	require.Equal(t, "queued skipped", end.story("one/a/add"))
	require.Equal(t, failed.ID, end.ID)
	require.Equal(t, 4, end.Steps)
	require.Len(t, end.Done, 4)
	require.Empty(t, end.Error)
}

func TestAPanicFailsItsStepAndTakesThePlansMemoryBack(t *testing.T) {
	f := newFixture(t)
	end := f.run(
		do("one", func(ctx context.Context, _ string) error { return f.memory.Update(ctx, "count", addMark) }),
		do("two", func(ctx context.Context, _ string) error { panic(f.memory.Update(ctx, "count", addMark)) }))
	require.ErrorIs(t, end.err, agent.ErrPanic)
	require.Equal(t, "+", f.recall()["count"])
}

func TestAStepThatTakesTooLongFails(t *testing.T) {
	for _, step := range []agent.Step{
		sh("slow", "touch junk; exec sleep 600"),
		do("slow", func(ctx context.Context, dir string) error {
			<-ctx.Done()
			return write(dir, "junk", "")
		}),
		parallel("slow", sub("a", do("wait", untilStopped))),
	} {
		f := newFixture(t)
		step.Timeout = 20 * time.Millisecond
		end := f.run(step)
		require.ErrorIs(t, end.err, context.DeadlineExceeded)
		require.Contains(t, end.texts("slow", agent.Failed)[0], "timed out after 20ms")
		require.False(t, f.Exists("junk"))
	}
}

func TestCancellationRollsBackTheRunningStepAndStartsNoOther(t *testing.T) {
	for _, cause := range []error{context.Canceled, errors.New("the user has left")} {
		f := newFixture(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		x := f.start(ctx, sh("one", "touch junk; echo ready; exec sleep 600"), sh("two", "touch never"))
		await(x, agent.Output)
		cancel(cause)
		end := finish(x)
		require.ErrorIs(t, end.err, context.Canceled)
		require.ErrorIs(t, end.err, cause)
		require.Equal(t, "note cancelled", end.story("one"))
		require.Equal(t, "cancelled", end.story("two"))
		require.Len(t, f.Tree(), 2)
		require.Equal(t, agent.PlanFailed, f.plans()[0].State)
	}
}

func TestWhatACommandLeavesRunningIsStoppedWithIt(t *testing.T) {
	needsProc(t)
	f := newFixture(t)
	end := f.run(sh("step", `sleep 600 & echo $!; echo $(setsid sh -c 'echo $$; exec sleep 600 >&-' &)`))
	require.NoError(t, end.err)
	pids := end.texts("step", agent.Output)
	require.Len(t, pids, 2)
	for _, pid := range pids {
		require.Regexp(t, `^\d+$`, pid)
		command, _ := os.ReadFile("/proc/" + pid + "/cmdline") // empty for a zombie
		require.Empty(t, command)
	}
}

func TestPathsThatCannotBeSavedOrRolledBackAreNamed(t *testing.T) {
	if !testkit.Unprivileged(t) {
		return
	}
	f := newFixture(t)
	f.Write("secret", "")
	f.Chmod("secret", 0)
	end := f.run(sh("step", "echo bad > file; chmod 0 file; false"))
	notes := strings.Join(end.texts("step", agent.Note), "\n")
	require.Contains(t, notes, "secret could not be saved first")
	require.Contains(t, notes, "left file")
}

func TestAStepDoesNotRunIfItsOutputCannotBeKept(t *testing.T) {
	f := newFixture(t)
	f.Write("../store/logs", "in the way")
	end := f.run(sh("step", "touch ../ran"))
	require.ErrorContains(t, end.err, "logs")
	require.False(t, f.Exists("../ran"))
}

func TestUnnamedStepsAreNamedApart(t *testing.T) {
	f := newFixture(t)
	long := "true " + strings.Repeat("é", 100)
	end := f.run(sh("", "true  a\n"), sh("", "true a"), sh("true a (3)", "true"), sh("", "true a"),
		do("", succeed), do("#7", succeed), do("", succeed), sh("", long+"1"), sh("", long+"2"))
	require.NoError(t, end.err)
	var names []string
	for _, step := range end.Done {
		names = append(names, step.Name)
	}
	require.Equal(t, []string{"true a", "true a (2)", "true a (3)", "true a (4)", "#5", "#7", "#7 (2)"}, names[:7])
	for _, name := range names[7:] {
		require.Regexp(t, `^true é{43}\.\.\. [0-9a-f]{8}$`, name)
	}
}

func TestAMistakeInAPlanIsReportedBeforeAnythingRuns(t *testing.T) {
	f := newFixture(t)
	fine := sh("fine", "touch ran")
	deep := fine
	for range 9 {
		deep = parallel("p", sub("s", deep))
	}
	for want, step := range map[string]agent.Step{
		`step "fine": the name "fine" is used twice`: fine,
		`step "p/a": the name "a" is used twice`:     parallel("p", sub("a", fine), sub("a", fine)),
		`step "p/a": it has no steps`:                parallel("p", sub("a")),
		`step "blank": a step needs either`:          sh("blank", " \n"),
		`step "both": a step needs either`:           {Name: "both", Run: "true", Func: do("", succeed).Func},
		"NUL byte":                                   sh("nul", "true\x00"),
		"cannot be negative":                         {Run: "true", Timeout: -1},
		"only a parallel step has a limit":           {Run: "true", Limit: 1},
		"nest at most 8 deep":                        deep,
	} {
		_, err := f.runner.Start(t.Context(), f.Path, sub("test", fine, step))
		require.ErrorIs(t, err, store.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	_, err := f.runner.Start(t.Context(), f.Path, agent.Plan{})
	require.ErrorContains(t, err, "the plan: it has no steps")
	require.Empty(t, f.plans())
}

func TestOnlyAnUnfinishedPlanCanBeResumed(t *testing.T) {
	f := newFixture(t)
	plan := sub("test", do("step", succeed))
	_, err := f.runner.Resume(t.Context(), ulid.Make(), plan)
	require.ErrorIs(t, err, store.ErrNotFound)
	done := f.run(plan.Steps...)
	_, err = f.runner.Resume(t.Context(), done.ID, plan)
	require.ErrorIs(t, err, store.ErrInvalid)
	require.Equal(t, []agent.PlanStatus{done.PlanStatus}, f.plans())
}

func TestOfTwoResumesAtOnceOneRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	failed := f.run(sh("step", "false"))
	proceed, outcomes := make(chan struct{}), make(chan error)
	plan := sub("test", do("step", func(ctx context.Context, _ string) error {
		<-proceed
		return f.memory.Update(ctx, "count", addMark)
	}))
	for _, view := range []*fixture{f, f.reopen()} {
		go func() {
			x, err := view.runner.Resume(t.Context(), failed.ID, plan)
			if err == nil {
				_, err = x.Wait()
			}
			outcomes <- err
		}()
	}
	require.ErrorIs(t, <-outcomes, store.ErrInUse)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := f.runner.Resume(cancelled, failed.ID, plan)
	require.ErrorIs(t, err, context.Canceled)
	close(proceed)
	require.NoError(t, <-outcomes)
	require.Equal(t, "+", f.recall()["count"])
}

func TestPlansListsEachStateNewestFirst(t *testing.T) {
	f := newFixture(t)
	f.run(sh("step", "true"))
	f.run(sh("step", "false"))
	f.cutOff("", func(context.Context) {})
	elsewhere := f.reopen()
	elsewhere.Dir = f.Sub("../elsewhere")
	elsewhere.Mkdir(".")
	elsewhere.run(sh("step", "true"))
	ctx, cancel := context.WithCancel(t.Context())
	x := f.start(ctx, do("step", untilStopped))
	defer finish(x)
	defer cancel()

	for dir, want := range map[string]string{f.Path + "/.": "[running interrupted failed done]", "": "[running done interrupted failed done]"} {
		plans, err := f.runner.Plans(t.Context(), dir)
		require.NoError(t, err)
		var states []agent.PlanState
		for _, plan := range plans {
			states = append(states, plan.State)
		}
		require.Equal(t, want, fmt.Sprint(states))
	}
}

func TestADirectoryKeepsItsLatestFiftyPlans(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var all []ending
	for range 52 {
		all = append(all, f.run(do("step", succeed)))
	}
	plans := f.plans()
	require.Len(t, plans, 50)
	require.Equal(t, all[2].ID, plans[49].ID)
	require.DirExists(t, all[2].Logs)
	require.NoDirExists(t, all[1].Logs)
}

func TestAClosedStoreIsReported(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.st.Close())
	_, err := f.runner.Start(t.Context(), f.Path, sub("test", sh("step", "true")))
	require.ErrorIs(t, err, store.ErrClosed)
	_, err = f.runner.Plans(t.Context(), f.Path)
	require.ErrorIs(t, err, store.ErrClosed)
	require.ErrorIs(t, f.runner.Keep(t.Context(), ulid.Make()), store.ErrClosed)
}
