package agent_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/fsdir/gitcheckout"
	"github.com/ckpt/ckpt/internal/testkit"
)

func forksOf(end ending) string { return filepath.Join(os.TempDir(), "ckpt-forks-"+end.ID.String()) }

func (f *fixture) requireNoForks(end ending) {
	require.NoDirExists(f.t, forksOf(end))
	dirs, err := f.st.Dirs(f.t.Context())
	require.NoError(f.t, err)
	require.Len(f.t, dirs, 1, "the forks' histories are gone")
}

func TestSubPlansWorkInForksAndAreMergedByPath(t *testing.T) {
	f := newFixture(t)
	f.Write("doomed", "")
	f.Write(".git/HEAD", "mine")
	end := f.run(parallel("p",
		sub("a", sh("edit", "printf + >> file; mkdir new; printf a > new/a"), sh("again", "printf + >> file; printf x > same")),
		sub("b", sh("edit", "rm doomed; mkdir new; cp file new/b; printf x > same")),
		sub("c", sh("look", "test ! -e .git"), do("where", func(_ context.Context, dir string) error {
			assert.DirExists(t, dir)
			assert.NotEqual(t, f.Path, dir)
			assert.Equal(t, filepath.Base(f.Path), filepath.Base(dir))
			assert.Equal(t, "good", f.Read("file"), "nothing is applied yet")
			return nil
		}))))
	require.NoError(t, end.err)
	for path, want := range map[string]string{"file": "good++", "new/a": "a", "new/b": "good", "same": "x", ".git/HEAD": "mine"} {
		require.Equal(t, want, f.Read(path))
	}
	require.False(t, f.Exists("doomed"))
	for _, step := range []string{"p", "p/a", "p/a/again"} {
		require.Equal(t, "queued started done", end.story(step))
	}
	f.requireNoForks(end)
}

func TestSubPlansBeyondTheLimitQueue(t *testing.T) {
	t.Parallel()
	for limit, want := range map[int]int{0: 5, 2: 2} {
		f := newFixture(t)
		step := agent.Step{Name: "p", Limit: limit}
		entered, proceed := make(chan struct{}, 8), make(chan struct{})
		for range 8 {
			step.Parallel = append(step.Parallel, sub("", do("wait", func(context.Context, string) error {
				entered <- struct{}{}
				<-proceed
				return nil
			})))
		}
		x := f.start(t.Context(), step)
		for range want {
			<-entered
		}
		close(proceed)
		end := finish(x)
		require.NoError(t, end.err)
		running, most := 0, 0
		for _, event := range end.events {
			if len(event.Step) == 2 {
				running += map[agent.EventKind]int{agent.Started: 1, agent.Done: -1}[event.Kind]
				most = max(most, running)
			}
		}
		require.Equal(t, want, most)
		require.Equal(t, "queued started done", end.story("p/#8"))
	}
}

func TestSubPlansNest(t *testing.T) {
	f := newFixture(t)
	end := f.run(parallel("outer",
		sub("a", sh("before", "printf 1 > seed"),
			parallel("inner", sub("x", sh("", "cp seed x")), sub("y", sh("", "cp seed y"))),
			sh("after", "cat x y > both")),
		sub("b", sh("", "touch b"))))
	require.NoError(t, end.err)
	require.Equal(t, "11", f.Read("both"))
	require.True(t, f.Exists("b"))
	f.requireNoForks(end)
}

func TestAFailedSubPlanStopsTheOthersAndNothingIsApplied(t *testing.T) {
	f := newFixture(t)
	before, running := f.Tree(), make(chan struct{})
	step := parallel("p",
		sub("finished", sh("edit", "echo bad > file")),
		sub("failing", do("fail", func(context.Context, string) error {
			<-running
			return errStep
		}), sh("next", "true")),
		sub("running", do("wait", func(ctx context.Context, dir string) error {
			close(running)
			return untilStopped(ctx, dir)
		})),
		sub("queued", sh("never", "true")))
	step.Limit = 2
	end := f.run(step)
	require.ErrorIs(t, end.err, errStep)
	require.Equal(t, "p: failing: fail: "+errStep.Error(), end.Error)
	require.Equal(t, before, f.Tree())
	for step, want := range map[string]string{
		"p": "queued started failed", "p/finished": "queued started done",
		"p/failing": "queued started failed", "p/failing/next": "queued cancelled",
		"p/running/wait": "queued started cancelled", "p/queued": "queued cancelled", "p/queued/never": "queued cancelled",
	} {
		require.Equal(t, want, end.story(step), step)
	}
	f.requireNoForks(end)
}

func TestAConflictAppliesNothingAndNamesThePaths(t *testing.T) {
	f := newFixture(t)
	before := f.Tree()
	end := f.run(parallel("p",
		sub("a", sh("", "echo a > file; echo a > new; touch harmless")),
		sub("b", sh("", "rm file; echo b > new"))))
	conflict, ok := errors.AsType[*fsdir.ConflictError](end.err)
	require.True(t, ok, "%v", end.err)
	require.Equal(t, []string{"file", "new"}, conflict.Paths)
	require.Equal(t, []string{"conflict: file", "conflict: new"}, end.texts("p", agent.Note))
	require.ErrorContains(t, end.err, "file (removed on one side, and changed on the other), new (line 1)")
	require.Equal(t, before, f.Tree())
	f.requireNoForks(end)
}

func TestBranchesThatEditOtherLinesOfOneFileAreMerged(t *testing.T) {
	f := newFixture(t)
	f.Write("list", "a\nb\nc\n")
	end := f.run(parallel("p", sub("a", sh("", `printf 'A\nb\nc\n' > list`)), sub("b", sh("", `printf 'a\nb\nC\n' > list`))))
	require.NoError(t, end.err)
	require.Equal(t, "A\nb\nC\n", f.Read("list"))
}

// reluctant is a handler that cannot merge one path.
type reluctant struct{ *fsdir.Handler }

func (h reluctant) Merge(ctx context.Context, dir string, branches []fsdir.Branch, opts fsdir.MergeOptions) (fsdir.RollbackResult, error) {
	res, err := h.Handler.Merge(ctx, dir, branches, opts)
	res.Left = []fsdir.Note{{Path: "busy", Reason: "it is in use"}}
	return res, err
}

func TestAMergeThatLeavesAPathIsTakenBack(t *testing.T) {
	f := newFixture(t)
	f.useHandler(reluctant{fsdir.New(f.st)})
	end := f.run(parallel("p", sub("a", sh("", "touch new"))))
	require.ErrorContains(t, end.err, "busy could not be merged: it is in use")
	require.False(t, f.Exists("new"))
}

func TestWhatGitIgnoresIsNotMergedIntoACheckout(t *testing.T) {
	f := newFixture(t)
	f.Git("init")
	f.Write(".gitignore", "*.o\n")
	f.Write(".git/info/exclude", "local\n")
	f.Write("main.o", "mine")
	f.Write("local", "mine")
	_, err := gitcheckout.New(f.st).Create(t.Context(), f.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	end := f.run(parallel("p", sub("a", sh("", "test ! -e main.o && touch main.o main.c local"))))
	require.NoError(t, end.err)
	require.True(t, f.Exists("main.c"))
	require.Equal(t, "mine", f.Read("main.o"))
	require.Contains(t, fmt.Sprint(end.texts("p", agent.Note)), "not merged: local")
	require.Equal(t, "mine", f.Read("local"))
}

func TestASubPlanWhoseWorkCannotBeSavedFails(t *testing.T) {
	if !testkit.Unprivileged(t) {
		return
	}
	f := newFixture(t)
	lock := sh("lock", "mkdir locked; touch locked/file; chmod 0 locked")
	for _, plan := range []agent.Plan{sub("a", lock), sub("a", lock, parallel("inner", sub("b", sh("", "true"))))} {
		end := f.run(parallel("p", plan))
		require.ErrorContains(t, end.err, "locked could not be saved")
		f.requireNoForks(end)
	}
}

func TestASubPlanFailsIfThereIsNoPlaceForItsFork(t *testing.T) {
	f := newFixture(t)
	t.Setenv("TMPDIR", f.At("file/temp"))
	end := f.run(parallel("p", sub("a", sh("step", "true"))))
	require.ErrorContains(t, end.err, "file")
	require.Equal(t, "queued cancelled", end.story("p/a/step"))
}

func TestFiftySubPlansEmittingAtOnceKeepEachStepsEventsInOrder(t *testing.T) {
	t.Parallel()
	const plans, lines = 50, 100
	f := newFixture(t)
	var together sync.WaitGroup
	together.Add(plans)
	step := agent.Step{Name: "p", Limit: plans}
	for i := range plans {
		name := strconv.Itoa(i)
		step.Parallel = append(step.Parallel, sub(name, agent.Step{Name: "emit", Func: func(_ context.Context, dir string, out io.Writer) error {
			together.Done()
			together.Wait()
			for n := range lines {
				_, _ = fmt.Fprint(out, name, " ")
				_, _ = fmt.Fprintln(out, n)
			}
			return write(dir, name, name)
		}}))
	}
	x := f.start(t.Context(), step)
	var live ending
	for event := range x.Events() {
		live.events = append(live.events, event)
	}
	require.NoError(t, finish(x).err)
	got := make(map[string][]string)
	for _, event := range live.events {
		if len(event.Step) > 1 {
			got[event.Step[1]] = append(got[event.Step[1]], fmt.Sprint(event.Step[2:], event.Kind, event.Text))
		}
	}
	for i := range plans {
		name := strconv.Itoa(i)
		want := []string{"[]queued", "[emit]queued", "[]started", "[emit]started"}
		for n := range lines {
			want = append(want, fmt.Sprintf("[emit]output%s %d", name, n))
		}
		require.Equal(t, append(want, "[emit]done", "[]done"), got[name])
		require.Equal(t, name, f.Read(name))
	}
}
