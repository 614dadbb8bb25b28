package fsdir_test

import (
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/store"
)

// refuseRenames fails the first few renames to a path.
func refuseRenames(to string, times int, err error) func(faultfs.Op) error {
	return func(op faultfs.Op) error {
		if op.Name != "rename" || !strings.HasSuffix(op.Path, " "+to) || times == 0 {
			return nil
		}
		times--
		return err
	}
}

func TestFileIsStillThereIfItsReplacementIsRefused(t *testing.T) {
	f, disk := onFaultFs(t)
	disk.NoExchange = true
	f.Write("a", "good")
	cp := f.save()
	f.Write("a", "bad")
	before := f.Tree()
	disk.Before = refuseRenames(f.At("a"), 1, syscall.EACCES)
	res := f.rollback(cp, fsdir.RollbackOptions{})
	require.Equal(t, []fsdir.Note{{Path: "a", Reason: "permission denied"}}, res.Left)
	require.Empty(t, res.Changes)
	require.Equal(t, before, f.Tree())
}

func TestPathThatEndsUpEmptyIsSaidToBeAndCanBeUndone(t *testing.T) {
	for name, prepare := range map[string]func(*fixture){
		"a file":   func(f *fixture) { f.Write("a", "good") },
		"a folder": func(f *fixture) { f.Mkdir("a") },
	} {
		t.Run(name, func(t *testing.T) {
			f, disk := onFaultFs(t)
			disk.NoExchange = true
			prepare(f)
			cp := f.save()
			f.Remove("a")
			f.Write("a", "bad")
			disk.Before = refuseRenames(f.At("a"), 2, syscall.EACCES)
			res := f.rollback(cp, fsdir.RollbackOptions{})
			require.Equal(t, []fsdir.Note{{Path: "a", Reason: "permission denied; what was there is saved, but no longer on the disk"}}, res.Left)
			require.Equal(t, []fsdir.Change{{Path: "a", Status: fsdir.Removed, Type: store.TypeFile}}, res.Changes)
			disk.Before = nil
			f.undo()
			require.Equal(t, "bad", f.Read("a"))
		})
	}
}

func TestEditThatCannotGoBackToItsPlaceIsKeptBesideIt(t *testing.T) {
	f, disk := onFaultFs(t)
	cp := f.save()
	f.Write("a", "bad")
	refuse := refuseRenames(f.At("a"), 1, syscall.EACCES)
	edit := at("committed", commitApplying, func() error {
		f.Write("a", "just now")
		return nil
	})
	disk.Before = func(op faultfs.Op) error {
		_ = edit(op)
		return refuse(op)
	}
	left := f.rollback(cp, fsdir.RollbackOptions{}).Left
	require.Equal(t, "just now", f.readKept(left[len(left)-1]))
}

func TestRollbackEndsThoughItsStagingCannotBeRemoved(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("a", "good")
	cp := f.save()
	f.Write("a", "bad")
	disk.Before = func(op faultfs.Op) error {
		if op.Name == "remove" && strings.Contains(op.Path, ".ckpt-staging-") {
			return fs.ErrPermission
		}
		return nil
	}
	res := f.back(cp)
	require.Len(t, res.Warnings, 1)
	require.Contains(t, res.Warnings[0], "could not be removed")
	require.Equal(t, "good", f.Read("a"))
	require.Empty(t, f.save().Recovered)
}

func TestNothingIsMadeOrWrittenPastThePointOfNoReturn(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("gone/deep/file", "1")
	f.Symlink("gone", "link")
	want, cp := f.Tree(), f.save()
	f.Remove("gone")
	f.Remove("link")
	full := false
	fill := at("committed", commitApplying, func() error {
		full = true
		return nil
	})
	disk.Before = func(op faultfs.Op) error {
		needsRoom := op.Writes && slices.Contains([]string{"mkdir", "open", "write", "symlink", "link"}, op.Name)
		if needsRoom && full {
			return syscall.ENOSPC
		}
		return fill(op)
	}
	f.back(cp)
	require.Equal(t, want, f.Tree())
}

func TestResultThatDoesNotFitInTheStoreHoldsOnlyTheChangedPaths(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("a", "good")
	cp := f.save()
	f.Write("a", "bad")
	f.Write("unsaved", "too much")
	full := false
	disk.Before = func(op faultfs.Op) error {
		if op.Name == "stat" && op.Path == f.At("unsaved") {
			full = true
		}
		if op.Name == "write" && full {
			full = false
			return syscall.ENOSPC
		}
		return nil
	}
	res := f.back(cp, "a")
	require.Contains(t, res.Warnings[0], "holds only the changed paths")
	require.Equal(t, "good", f.Read("a"))
	require.True(t, f.head().Partial)
}

func TestForkAcceptsWhatOnlyTheSystemHasPutThere(t *testing.T) {
	f := onDisk(t)
	f.Write("a", "1")
	f.Write(".DS_Store", "the checkpoint's")
	cp := f.save()
	fork := f.Sub("../fork")
	fork.Write(".DS_Store", "the folder's")
	fork.Write("lost+found/#12", "found")

	res, err := f.h.Fork(t.Context(), cp.ID, fork.Path)
	require.NoError(t, err)
	require.Equal(t, []string{".DS_Store"}, pathsOf(res.Kept))
	require.Equal(t, "1 the folder's found", fork.Read("a")+" "+fork.Read(".DS_Store")+" "+fork.Read("lost+found/#12"))
	_, err = f.h.Fork(t.Context(), cp.ID, fork.Path)
	require.ErrorIs(t, err, store.ErrExists)
}

func TestRecoverRemovesAStagingFolderThatHasBecomeEmpty(t *testing.T) {
	f := onDisk(t)
	f.save()
	const staging = ".ckpt-staging-01ARZ3NDEKTSV4RRFFQ69G5FAV"
	f.Mkdir(staging)
	for _, dry := range []bool{true, false} {
		res, err := f.h.RecoverAll(t.Context(), fsdir.RecoverOptions{DryRun: dry})
		require.NoError(t, err)
		require.Equal(t, []string{f.At(staging)}, res.Leftovers)
		require.Equal(t, dry, f.Exists(staging))
	}
}
