package fsdir_test

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/store"
)

func TestRollbackSavesFirstAndMovesTheHead(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.Write("gone/a", "1")
		f.Write("edited", "1")
		cp := f.save()
		f.Remove("gone")
		f.Write("edited", "2")
		later := f.save()
		f.Write("junk", "3")
		damaged := f.Tree()

		res := f.back(cp)
		safety := f.list()[0]
		require.Equal(t, fsdir.RollbackResult{
			Dir: f.Path, Action: "rollback", Target: cp.ID, Safety: safety.ID, Head: cp.ID,
			Changes: []fsdir.Change{
				{Path: "edited", Status: fsdir.Modified, Type: store.TypeFile},
				{Path: "gone", Status: fsdir.Added, Type: store.TypeFolder},
				{Path: "gone/a", Status: fsdir.Added, Type: store.TypeFile},
				{Path: "junk", Status: fsdir.Removed, Type: store.TypeFile},
			},
		}, res)
		require.Equal(t, store.Safety, safety.Kind)
		require.Equal(t, later.ID, safety.Parent)
		require.Equal(t, cp.ID, f.head().ID)

		f.back(fsdir.CreateResult{Checkpoint: safety})
		require.Equal(t, damaged, f.Tree())
	})
}

func TestRollbackOfManyFiles(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		for i := range 120 {
			f.Write(fmt.Sprintf("top/%d/file", i), fmt.Sprint(i))
		}
		f.roundTrip(func() { f.Remove("top") })
	})
}

func TestADryRunChangesAndStoresNothing(t *testing.T) {
	f := onDisk(t)
	f.Write("a", "good")
	cp := f.save()
	f.Write("a", "bad")
	f.Write("junk", "bad")
	before, stored := f.Tree(), f.storeDir().Tree()
	dry := f.rollback(cp, fsdir.RollbackOptions{DryRun: true})
	require.Equal(t, before, f.Tree())
	require.Equal(t, stored, f.storeDir().Tree())
	require.Equal(t, f.back(cp).Changes, dry.Changes)
}

func TestARollbackThatChangesNothingIsNotLogged(t *testing.T) {
	f := inMemory(t)
	f.Write("a", "good")
	first, second := f.save(), f.save()
	f.Write("a", "bad")
	f.back(second)

	res := f.back(first)
	require.Empty(t, res.Changes)
	require.Zero(t, res.Safety)
	require.Equal(t, first.ID, f.head().ID)
	f.undo()
	require.Equal(t, "bad", f.Read("a"))
}

func TestRollbackOfNamedPathsSavesAndTouchesOnlyThose(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		for _, path := range []string{"named/a", "gone/deep/named", "gone/other", "other", "way/named"} {
			f.Write(path, "good")
		}
		cp := f.save()
		f.Remove("gone")
		f.Remove("way")
		for _, path := range []string{"named/a", "named/junk", "other", "new/named", "new/other", "way"} {
			f.Write(path, "bad")
		}
		damaged := f.Tree()

		res := f.back(cp, "named", f.At("gone/deep/named"), "new/../new/named", "way/named")
		require.Equal(t, testkit.Tree{
			".": "drwxr-xr-x ", "named": "drwxr-xr-x ", "gone": "drwxr-xr-x ", "gone/deep": "drwxr-xr-x ", "new": "drwxr-xr-x ", "way": "drwxr-xr-x ",
			"named/a": "-rw-r--r-- good", "gone/deep/named": "-rw-r--r-- good", "way/named": "-rw-r--r-- good",
			"other": "-rw-r--r-- bad", "new/other": "-rw-r--r-- bad",
		}, f.Tree())

		head, safety := f.list()[0], f.list()[1]
		require.Equal(t, []any{res.Head, store.Automatic, true, 5}, []any{head.ID, head.Kind, head.Head, head.Counts.Files})
		require.Equal(t, []any{res.Safety, true, 4}, []any{safety.ID, safety.Partial, safety.Counts.Files})
		f.undo()
		require.Equal(t, damaged, f.Tree())
	})
}

func TestRollbackToAPartialCheckpointKeepsAllElse(t *testing.T) {
	f := inMemory(t)
	f.Write("a", "good")
	f.Write("b", "good")
	cp := f.save()
	f.Write("a", "edit")
	safety := f.back(cp, "a").Safety
	f.Write("b", "later")
	require.Contains(t, f.back(fsdir.CreateResult{Checkpoint: store.Checkpoint{ID: safety}}).Warnings[0], "holds only some paths")
	require.Equal(t, "edit later", f.Read("a")+" "+f.Read("b"))
	require.False(t, f.head().Partial)
}

func TestRollbackRefusesBadRequestsAndChangesNothing(t *testing.T) {
	f := onDisk(t)
	f.Write(".ckptignore", "*.log\n")
	f.Write("sub/a.log", "1")
	cp := f.save()
	f.Write("junk", "1")
	f.Mkdir("../dir-old")
	foreign, err := f.h.Create(t.Context(), f.At("../dir-old"), fsdir.CreateOptions{})
	require.NoError(t, err)
	before := f.Tree()

	for name, c := range map[string]struct {
		id   ulid.ULID
		opts fsdir.RollbackOptions
		want error
	}{
		"unknown id":      {ulid.ULID{}, fsdir.RollbackOptions{}, store.ErrNotFound},
		"other directory": {foreign.ID, fsdir.RollbackOptions{}, store.ErrNotFound},
		"parent":          {cp.ID, fsdir.RollbackOptions{Paths: []string{"junk", ".."}}, store.ErrInvalid},
		"sibling":         {cp.ID, fsdir.RollbackOptions{Paths: []string{f.Path + "-old"}}, store.ErrInvalid},
		"empty path":      {cp.ID, fsdir.RollbackOptions{Paths: []string{""}}, store.ErrInvalid},
		"leave outside":   {cp.ID, fsdir.RollbackOptions{Leave: []string{"/"}}, store.ErrInvalid},
		"leave all":       {cp.ID, fsdir.RollbackOptions{Leave: []string{"."}}, store.ErrInvalid},
		"misspelt path":   {cp.ID, fsdir.RollbackOptions{Paths: []string{"junk", "jnuk"}}, store.ErrNotFound},
		"excluded path":   {cp.ID, fsdir.RollbackOptions{Paths: []string{"sub/a.log"}}, store.ErrNotFound},
		"not within":      {cp.ID, fsdir.RollbackOptions{Within: "sub"}, fsdir.ErrOutsideFolder},
		"within outside":  {cp.ID, fsdir.RollbackOptions{Within: ".."}, store.ErrInvalid},
	} {
		_, err := f.h.Rollback(t.Context(), f.Path, c.id, c.opts)
		require.ErrorIs(t, err, c.want, name)
	}
	var other *store.OtherDirError
	require.ErrorAs(t, f.h.Discard(t.Context(), f.Path, foreign.ID), &other)
	require.Equal(t, foreign.Dir, other.Checkpoint.Dir)
	require.Equal(t, before, f.Tree())
	require.Len(t, f.list(), 1)
}

func TestPathsMayReachTheDirectoryThroughASymlink(t *testing.T) {
	f := onDisk(t)
	f.Symlink("dir", "../link")
	cp := f.save()
	f.Write("junk", "1")
	f.back(cp, f.At("../link/junk"))
	require.False(t, f.Exists("junk"))
}

func TestRollbackMakesARemovedDirectoryAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.Dir = f.Sub("parent/project")
		f.Write("sub/a", "good")
		f.Chmod(".", 0o750)
		before, cp := f.Tree(), f.save()
		f.Remove("..")
		f.back(cp)
		require.Equal(t, before, f.Tree())
		f.undo()
		require.Len(t, f.Tree(), 1)
		f.undo()
		require.Equal(t, before, f.Tree())
	})
}

func TestJunkPastTheLimitIsRefusedUntilItIsLeft(t *testing.T) {
	f := onDisk(t, fsdir.WithLimits(0, 64<<10))
	f.Write("a", "good")
	cp := f.save()
	f.Write("a", "bad")
	f.Write("out/junk", testkit.Noise(1, 100<<10))

	_, err := f.h.Rollback(t.Context(), f.Path, cp.ID, fsdir.RollbackOptions{})
	require.ErrorIs(t, err, fsdir.ErrTooLarge)
	require.ErrorContains(t, err, "out/")
	require.Equal(t, "bad", f.Read("a"))

	f.rollback(cp, fsdir.RollbackOptions{Leave: []string{"out"}})
	require.Equal(t, "good", f.Read("a"))
	require.Empty(t, f.undo().Warnings)
	require.Contains(t, f.back(cp, "a").Warnings[0], "holds only the changed paths")
	for _, cp := range f.list() {
		require.Less(t, cp.Counts.Bytes, int64(10))
	}

	require.True(t, f.Exists("out/junk"))
	f.rollback(cp, fsdir.RollbackOptions{Force: true})
	require.False(t, f.Exists("out"))
}

func TestRollbackGoesOnPastAFolderItMayNotChange(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("a", "good")
	cp := f.save()
	f.Write("a", "bad")
	f.Write("theirs/file", "1")
	disk.Before = func(op faultfs.Op) error {
		if op.Writes && strings.Contains(op.Path, "theirs/") {
			return fs.ErrPermission
		}
		return nil
	}
	require.Equal(t, []string{"theirs", "theirs/file"}, pathsOf(f.rollback(cp, fsdir.RollbackOptions{}).Left))
	require.Equal(t, "good", f.Read("a"))
	require.Empty(t, f.save().Recovered)
	require.Len(t, f.undo().Changes, 1)
}

func TestCancellationStopsARollbackOnlyBeforeItHasBegun(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("a", "good")
	f.Write("sub/b", "good")
	good, cp := f.Tree(), f.save()
	f.Write("a", "bad")
	f.Remove("sub")
	bad := f.Tree()
	cancelledAt := func(commit int64) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		disk.Before = at("committed", commit, func() error { cancel(); return nil })
		_, err := f.h.Rollback(ctx, f.Path, cp.ID, fsdir.RollbackOptions{})
		return err
	}
	require.ErrorIs(t, cancelledAt(commitIntent), context.Canceled)
	require.Equal(t, bad, f.Tree())
	require.NoError(t, cancelledAt(commitApplying))
	require.Equal(t, good, f.Tree())
}

func TestAnEditDuringARollbackIsKeptAndNamed(t *testing.T) {
	for _, noExchange := range []bool{false, true} {
		f, disk := onFaultFs(t)
		disk.NoExchange = noExchange
		for _, path := range []string{"replaced", "added", "chmodded", "now-a-folder", "calm", "folder/file"} {
			f.Write(path, "good")
		}
		cp := f.save()
		f.Remove("added")
		f.Remove("folder")
		f.Chmod("chmodded", 0o600)
		for _, path := range []string{"replaced", "removed", "now-a-folder", "calm", "junk/old"} {
			f.Write(path, "bad")
		}
		edited := []string{"added", "chmodded", "folder", "junk/new", "now-a-folder/file", "removed", "replaced"}
		disk.Before = at("committed", commitApplying, func() error {
			f.Remove("now-a-folder")
			for _, path := range edited {
				f.Write(path, "just now")
			}
			return nil
		})
		require.Equal(t, []string{"added", "chmodded", "folder", "folder/file", "junk", "now-a-folder", "removed", "replaced"},
			pathsOf(f.rollback(cp, fsdir.RollbackOptions{}).Left))
		for _, path := range edited {
			require.Equal(t, "just now", f.Read(path), path)
		}
		require.Equal(t, "good", f.Read("calm"))
		require.Len(t, f.Tree(), len(edited)+4, "no staging is left")
	}
}

func TestEditsToBothTheOldAndTheNewFileAreKept(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("log", "good")
	cp := f.save()
	f.Write("log", "bad")
	exchanges := 0
	disk.Before = func(op faultfs.Op) error {
		if op.Name == "exchange" {
			exchanges++
			f.Write("log", fmt.Sprint("edit ", exchanges))
		}
		return nil
	}
	left := f.rollback(cp, fsdir.RollbackOptions{}).Left
	require.Len(t, left, 2)
	require.Equal(t, "edit 1", f.Read("log"))
	require.Equal(t, "edit 2", f.readKept(left[1]))
}

func TestLeaveSparesWhatItsPathLeadsTo(t *testing.T) {
	f := onDisk(t)
	f.Write("real/x", "old")
	f.Symlink("real", "link")
	cp := f.save()
	f.Write("real/x", "new")
	for _, leave := range []string{"link/x", "link/"} {
		require.Empty(t, f.rollback(cp, fsdir.RollbackOptions{Leave: []string{leave}}).Changes)
	}
	_, err := f.h.Rollback(t.Context(), f.Path, cp.ID, fsdir.RollbackOptions{Paths: []string{"link/x"}})
	require.ErrorContains(t, err, "leads through a symlink")
	require.Equal(t, []string{"rael is to be left, but is not on the disk"}, f.rollback(cp, fsdir.RollbackOptions{Leave: []string{"rael"}}).Warnings)
}

func TestRollbackWorksBelowATopFolderThatIsNotOurs(t *testing.T) {
	f, disk := onFaultFs(t)
	f.Write("ours/a", "good")
	disk.Before = func(op faultfs.Op) error {
		if op.Name == "mkdir" && filepath.Dir(op.Path) == f.Path {
			return fs.ErrPermission
		}
		return nil
	}
	f.roundTrip(func() { f.Write("ours/a", "bad") })
}
