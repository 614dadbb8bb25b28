package fsdir_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// step saves the directory before and after some changes.
func (f *fixture) step(do func(testkit.Dir)) fsdir.Step {
	from := f.save()
	do(f.Dir)
	return fsdir.Step{From: from.ID, To: f.save().ID}
}

func reverting(work ...fsdir.Work) fsdir.MergeOptions {
	return fsdir.MergeOptions{Lines: true, Select: &fsdir.Selection{Revert: work}}
}

func (f *fixture) compareSteps(steps ...fsdir.Step) (fsdir.CompareResult, string) {
	f.t.Helper()
	var patch strings.Builder
	res, err := f.h.Compare(f.t.Context(), f.Path, ulid.ULID{}, fsdir.CompareOptions{Steps: steps, Patch: &patch, Git: true})
	require.NoError(f.t, err)
	return res, patch.String()
}

// numbered returns 30 lines, with some in place of their numbers.
func numbered(instead map[int]string) string {
	var content strings.Builder
	for n := 1; n <= 30; n++ {
		fmt.Fprint(&content, n, instead[n], "\n")
	}
	return content.String()
}

func TestWorkLeavesOutWhatChangedBetweenItsSteps(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.Write("file", numbered(nil))
		first := f.step(func(d testkit.Dir) {
			d.Write("file", numbered(map[int]string{1: "agent"}))
			d.Write("temporary", "1")
		})
		f.Write("file", numbered(map[int]string{1: "agent", 15: "user"}))
		f.Write("notes", "user")
		second := f.step(func(d testkit.Dir) {
			d.Write("file", numbered(map[int]string{1: "agent", 15: "user", 30: "agent"}))
			d.Remove("temporary")
		})

		res, patch := f.compareSteps(first, second)
		require.Equal(t, []fsdir.Change{{Path: "file", Status: fsdir.Modified, Type: store.TypeFile, Lines: &fsdir.Lines{Added: 2, Removed: 2}}}, res.Changes)
		require.NotContains(t, patch, "user")

		before := f.Tree()
		require.Equal(t, "revert", f.merge(nil, reverting(fsdir.Work{Steps: []fsdir.Step{first, second}})).Action)
		require.Equal(t, numbered(map[int]string{15: "user"}), f.Read("file"))
		require.Equal(t, "user", f.Read("notes"))
		f.undo()
		require.Equal(t, before, f.Tree())
	})
}

func TestWorkOnLinesThatAlsoChangedBetweenItsStepsHasTwoPatchesAndConflicts(t *testing.T) {
	f := inMemory(t)
	f.Write("file", "base\n")
	first := f.step(writing("file", "first\n"))
	f.Write("file", "user\n")
	work := fsdir.Work{Steps: []fsdir.Step{first, f.step(writing("file", "second\n"))}}

	_, patch := f.compareSteps(work.Steps...)
	require.Regexp(t, `(?s)-base\n\+first\n.*-user\n\+second\n$`, patch)
	opts := reverting(work)
	require.Equal(t, []string{"file"}, f.conflict(nil, opts).Paths)

	opts.Force = true
	f.merge(nil, opts)
	require.Equal(t, "base\n", f.Read("file"))
}

func TestOnlyTheNamedPathsOfAStepCount(t *testing.T) {
	f := inMemory(t)
	step := f.step(func(d testkit.Dir) {
		d.Write("new/own", "agent")
		d.Write("new/other", "user")
	})
	step.Paths = []string{"new", "new/own"}
	f.merge(nil, reverting(fsdir.Work{Steps: []fsdir.Step{step}}))
	require.False(t, f.Exists("new/own"))
	require.Equal(t, "user", f.Read("new/other"))
}

func TestAFolderThatWorkMadeStaysForWhatItsRevertBringsBack(t *testing.T) {
	f := inMemory(t)
	first := f.step(writing("new/own", "agent"))
	f.Write("new/notes", "user")
	second := f.step(func(d testkit.Dir) { d.Remove("new") })
	f.merge(nil, reverting(fsdir.Work{Steps: []fsdir.Step{first, second}}))
	require.False(t, f.Exists("new/own"))
	require.Equal(t, "user", f.Read("new/notes"))
}

func TestSingleHunksOfWorkAreTakenBack(t *testing.T) {
	f := inMemory(t)
	f.Write("file", numbered(nil))
	steps := []fsdir.Step{f.step(func(d testkit.Dir) {
		d.Write("file", numbered(map[int]string{1: "a", 15: "b", 30: "c"}))
		d.Write("added", "1")
		d.Write("spared", "1")
	})}
	f.Write("file", "later\n\n"+numbered(map[int]string{1: "a", 15: "b", 30: "c"}))

	f.merge(nil, reverting(fsdir.Work{Steps: steps, Files: map[string][]int{"file": {1, 2}, "added": nil}}))
	require.Equal(t, "later\n\n"+numbered(map[int]string{1: "a"}), f.Read("file"))
	require.False(t, f.Exists("added"))
	require.True(t, f.Exists("spared"))
}

func TestWorkThatMakesNoSenseIsRefused(t *testing.T) {
	f := inMemory(t)
	step := f.step(writing("added", "1\n"))
	steps := []fsdir.Step{step}
	for name, c := range map[string]struct {
		work     fsdir.Work
		branches []fsdir.Branch
		want     error
	}{
		"an unchanged file":      {work: fsdir.Work{Steps: steps, Files: map[string][]int{"other": nil}}, want: store.ErrNotFound},
		"a hunk of a new file":   {work: fsdir.Work{Steps: steps, Files: map[string][]int{"added": {0}}}, want: store.ErrInvalid},
		"no such start":          {work: fsdir.Work{Steps: []fsdir.Step{{From: ulid.Make(), To: step.To}}}, want: store.ErrNotFound},
		"no such end":            {work: fsdir.Work{Steps: []fsdir.Step{{From: step.From, To: ulid.Make()}}}, want: store.ErrNotFound},
		"together with a branch": {work: fsdir.Work{Steps: steps}, branches: []fsdir.Branch{{From: step.From, To: step.To}}, want: store.ErrInvalid},
	} {
		_, err := f.h.Merge(t.Context(), f.Path, c.branches, reverting(c.work))
		require.ErrorIs(t, err, c.want, name)
		require.True(t, f.Exists("added"), name)
	}
}

func TestWorkOnADatabaseIsTakenBackOnlyIfNobodyElseWroteToIt(t *testing.T) {
	f := onDisk(t)
	f.SQL("db", "create table t(x)")
	insert := func(d testkit.Dir) { d.SQL("db", "insert into t values (1)") }
	steps := []fsdir.Step{f.step(insert), f.step(insert)}
	f.merge(nil, reverting(fsdir.Work{Steps: steps}))
	require.Equal(t, "0", f.SQL("db", "select count(*) from t"))

	f.undo()
	insert(f.Dir)
	conflict := f.conflict(nil, reverting(fsdir.Work{Steps: append(steps, f.step(insert))}))
	require.Equal(t, []fsdir.Note{{Path: "db", Reason: "a database, changed on both sides"}}, conflict.Details)
}

func TestWorkOnGitIsNamedAndTakenBackOnlyIfAskedFor(t *testing.T) {
	f := onDisk(t)
	f.Git("init")
	f.Git("commit", "--allow-empty", "-m", "first")
	steps := []fsdir.Step{
		f.step(func(d testkit.Dir) { d.Git("branch", "one") }),
		f.step(func(d testkit.Dir) { d.Git("branch", "two") }),
	}
	res, _ := f.compareSteps(steps...)
	require.Regexp(t, "one.*two", fmt.Sprint(res.Git))

	opts := reverting(fsdir.Work{Steps: steps})
	require.Contains(t, fmt.Sprint(f.merge(nil, opts).Warnings), "--git")
	require.Contains(t, f.Git("branch"), "one")

	opts.Git = true
	f.merge(nil, opts)
	require.NotRegexp(t, "one|two", f.Git("branch"))

	f.undo()
	f.Git("branch", "the-users")
	steps = append(steps, f.step(func(d testkit.Dir) { d.Git("branch", "three") }))
	opts.Select.Revert[0].Steps = steps
	_, err := f.h.Merge(t.Context(), f.Path, nil, opts)
	require.ErrorIs(t, err, store.ErrInvalid)
	require.Contains(t, f.Git("branch"), "the-users")
}

type onlyGo struct{ strings.Builder }

func (*onlyGo) Wants(_ context.Context, path string) bool { return strings.HasSuffix(path, ".go") }

func TestAPatchFilterGetsOnlyThePathsThatItWants(t *testing.T) {
	f := inMemory(t)
	from := f.save()
	f.Write("a.go", "wanted\n")
	f.Write("b.txt", "noise\n")
	var patch onlyGo
	res, err := f.h.Compare(t.Context(), f.Path, from.ID, fsdir.CompareOptions{Patch: &patch})
	require.NoError(t, err)
	require.Contains(t, patch.String(), "+wanted\n")
	require.NotContains(t, patch.String(), "b.txt")
	require.Len(t, res.Changes, 2)
	require.Nil(t, res.Changes[1].Lines)
}
