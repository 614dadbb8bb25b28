package fsdir_test

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/store"
)

// interrupted returns a directory whose rollback died at the n-th operation of
// that name, and the state that it was on its way to.
func interrupted(t *testing.T, name string, n int64) (f *fixture, target fsdir.CreateResult, want testkit.Tree) {
	f, disk := onFaultFs(t)
	for _, path := range []string{"a", "b", "c", "sub/d"} {
		f.Write(path, "good")
	}
	want, target = f.Tree(), f.save()
	for _, path := range []string{"a", "b", "c", "junk"} {
		f.Write(path, "bad")
	}
	f.Remove("sub/d")

	dieAt(disk, name, n)
	_, err := f.h.Rollback(t.Context(), f.Path, target.ID, fsdir.RollbackOptions{})
	require.Error(t, err)
	disk.Before = nil
	return f, target, want
}

// dieAt makes the n-th operation of that name fail, and all that follow it.
func dieAt(disk *faultfs.Fs, name string, n int64) {
	var dead atomic.Bool
	die := at(name, n, func() error { dead.Store(true); return nil })
	disk.Before = func(op faultfs.Op) error {
		_ = die(op)
		if dead.Load() {
			return syscall.EIO
		}
		return nil
	}
}

func TestWhoeverWritesNextFinishesAnInterruptedRollback(t *testing.T) {
	for _, next := range []string{".", "..", "sub"} {
		f, target, want := interrupted(t, "exchange", 2)
		cp, err := f.h.Create(t.Context(), f.At(next), fsdir.CreateOptions{})
		require.NoError(t, err)
		require.Len(t, cp.Recovered, 1)
		require.Equal(t, target.ID, cp.Recovered[0].Head)
		require.Equal(t, want, f.Tree())
		f.undo()
		require.Equal(t, "bad", f.Read("junk"))
	}
}

func TestReadingOnlyWarnsOfAnInterruptedRollback(t *testing.T) {
	f, target, _ := interrupted(t, "exchange", 2)
	before := f.Tree()
	at, err := f.h.Locate(t.Context(), f.At("sub"), fsdir.LocateOptions{})
	require.NoError(t, err)
	require.Equal(t, fsdir.Location{Dir: f.Path, Handler: fsdir.Name, Unfinished: true}, at)
	require.Contains(t, f.rollback(target, fsdir.RollbackOptions{DryRun: true}).Warnings[0], "was cut off")
	require.ErrorIs(t, f.h.Discard(t.Context(), f.Path, target.ID), store.ErrInUse)
	require.Equal(t, before, f.Tree())
}

func TestARollbackThatHadNotBegunIsDropped(t *testing.T) {
	f, _, _ := interrupted(t, "commit", commitApplying)
	results, err := f.h.Recover(t.Context(), f.Path)
	require.NoError(t, err)
	require.True(t, results[0].Dropped)
	require.Equal(t, "bad", f.Read("a"))
	require.Len(t, f.Tree(), 6, "no staging is left")
}

func TestAnEditAfterTheCrashIsKeptAndNamed(t *testing.T) {
	for _, commit := range []string{"committed", "commit"} { // before any step, and after all
		f, _, want := interrupted(t, commit, map[string]int64{"committed": commitApplying, "commit": commitResult}[commit])
		edited := []string{"a", "junk", "sub/d"}
		for _, path := range edited {
			f.Write(path, "mine")
			want[path] = "-rw-r--r-- mine"
		}
		f.Chmod("sub", 0o711)
		want["sub"] = "drwx--x--x "
		results, err := f.h.Recover(t.Context(), f.Path)
		require.NoError(t, err)
		require.Equal(t, edited, pathsOf(results[0].Left))
		require.Equal(t, want, f.Tree())
	}
}

func (f *fixture) staging() string {
	for path := range f.Tree() {
		if strings.HasPrefix(path, ".ckpt-staging-") && !strings.Contains(path, "/") {
			return path
		}
	}
	require.Fail(f.t, "there is no staging folder")
	return ""
}

func TestRecoveryStagesAgainIfStagingWasCleanedAway(t *testing.T) {
	f, _, want := interrupted(t, "exchange", 1)
	f.Remove(f.staging())
	f.save()
	require.Equal(t, want, f.Tree())
}

func TestRecoveryUsesStagedCopiesIfTheStoreHasLostItsOwn(t *testing.T) {
	f, _, want := interrupted(t, "exchange", 1)
	f.Remove(f.staging() + "/1")
	require.NoError(t, f.Fs.RemoveAll(f.st.Path()+"/packs"))
	results, err := f.h.Recover(t.Context(), f.Path)
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, pathsOf(results[0].Left))
	want["a"] = "-rw-r--r-- bad"
	require.Equal(t, want, f.Tree())
}

func TestRecoveryNeitherPlacesNorDeletesStrangeFilesInStaging(t *testing.T) {
	f, _, _ := interrupted(t, "exchange", 1)
	f.Write(f.staging()+"/1", "rot")
	f.Write(f.staging()+"/notes", "mine")
	results, err := f.h.Recover(t.Context(), f.Path)
	require.NoError(t, err)
	require.Equal(t, "good", f.Read("a"))
	var kept []string
	for _, note := range results[0].Left {
		kept = append(kept, f.readKept(note))
	}
	require.ElementsMatch(t, []string{"rot", "mine"}, kept)
}

func TestAnInterruptedRollbackOfAMissingDirectoryWaitsForIt(t *testing.T) {
	f, target, want := interrupted(t, "exchange", 2)
	f.Remove(".")
	results, err := f.h.Recover(t.Context(), f.At(".."))
	require.NoError(t, err)
	require.Empty(t, results)

	require.True(t, f.back(target).Recovered[0].Dropped)
	require.Equal(t, want, f.Tree())
}

func TestARollbackStopsIfItsStagingIsRemovedUnderIt(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("a", "good")
	want, cp := f.Tree(), f.save()
	f.Write("a", "bad")
	f.Write("junk", "bad")
	disk.Before = at("committed", commitApplying, func() error { f.Remove(f.staging()); return nil })
	_, err := f.h.Rollback(t.Context(), f.Path, cp.ID, fsdir.RollbackOptions{})
	require.ErrorContains(t, err, "the staging folder was removed")
	f.save()
	require.Equal(t, want, f.Tree())
}

func TestRepeatingAnInterruptedUndoOnlyFinishesIt(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("a", "good")
	cp := f.save()
	f.Write("a", "edit")
	f.back(cp)
	dieAt(disk, "exchange", 1)
	_, err := f.h.Undo(t.Context(), f.Path, fsdir.UndoOptions{})
	require.Error(t, err)
	disk.Before = nil
	require.Len(t, f.undo().Changes, 1)
	require.Equal(t, "edit", f.Read("a"))
}

func TestRecoveryDoesNotFillAnotherDirectoryAtTheSamePath(t *testing.T) {
	f, _, _ := interrupted(t, "exchange", 1)
	f.Remove(".")
	f.Write("README", "a fresh clone")
	want := f.Tree()
	require.True(t, f.save().Recovered[0].Dropped)
	require.Equal(t, want, f.Tree())
}

func TestRecoverAllSettlesEveryDirectoryAndIsSafeTwice(t *testing.T) {
	f, _, want := interrupted(t, "exchange", 2)
	recoverAll := func(dry bool) fsdir.RecoverResult {
		res, err := f.h.RecoverAll(t.Context(), fsdir.RecoverOptions{DryRun: dry})
		require.NoError(t, err)
		return res
	}
	before := f.Tree()
	require.Len(t, recoverAll(true).Rollbacks[0].Changes, 5)
	require.Equal(t, before, f.Tree())

	require.NoError(t, f.Fs.Rename(f.Path, f.At("../away")))
	require.Contains(t, recoverAll(false).Warnings[0], "is missing")
	require.NoError(t, f.Fs.Rename(f.At("../away"), f.Path))

	require.Len(t, recoverAll(false).Rollbacks, 1)
	require.Equal(t, want, f.Tree())
	require.Equal(t, fsdir.RecoverResult{Rollbacks: []fsdir.RollbackResult{}, Leftovers: []string{}}, recoverAll(false))

	f.Write(".ckpt-staging-01ARZ3NDEKTSV4RRFFQ69G5FAV/1", "someone's edit")
	require.Contains(t, recoverAll(false).Warnings[0], "no longer on record")
}

func TestRecoverAllLeavesALiveRollbackAlone(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("a", "good")
	cp := f.save()
	f.Write("a", "bad")
	var res fsdir.RecoverResult
	disk.Before = at("exchange", 1, func() (err error) {
		res, err = f.h.RecoverAll(t.Context(), fsdir.RecoverOptions{})
		return err
	})
	f.back(cp)
	require.Empty(t, res.Rollbacks)
	require.Contains(t, res.Warnings[0], "in use by a running process")
	require.Equal(t, "good", f.Read("a"))
}
