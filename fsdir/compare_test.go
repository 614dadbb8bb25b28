package fsdir_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

func TestCompareFindsChangesOnTheDiskAndBetweenCheckpoints(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.Write(".ckptignore", "then.log\n")
		for _, path := range []string{"edited", "touched", "gone/a", "gone.txt", "then.log", "now.log"} {
			f.Write(path, "1")
		}
		first := f.save()
		f.Write(".ckptignore", "now.log\n")
		f.Write("edited", "2")
		f.backdate("touched")
		f.Remove("gone")
		f.Remove("gone.txt")
		f.Mkdir("new")
		compare := func(opts fsdir.CompareOptions) fsdir.CompareResult {
			res, err := f.h.Compare(t.Context(), f.Path, first.ID, opts)
			require.NoError(t, err)
			return res
		}

		withDisk := compare(fsdir.CompareOptions{})
		require.Equal(t, []fsdir.Change{
			{Path: ".ckptignore", Status: fsdir.Modified, Type: store.TypeFile},
			{Path: "edited", Status: fsdir.Modified, Type: store.TypeFile},
			{Path: "gone", Status: fsdir.Removed, Type: store.TypeFolder},
			{Path: "gone/a", Status: fsdir.Removed, Type: store.TypeFile},
			{Path: "gone.txt", Status: fsdir.Removed, Type: store.TypeFile},
			{Path: "new", Status: fsdir.Added, Type: store.TypeFolder},
		}, withDisk.Changes)
		require.Equal(t, []string{"now.log", "then.log"}, pathsOf(withDisk.Unknown))
		require.Equal(t, fsdir.CompareResult{Changes: withDisk.Changes[3:4]}, compare(fsdir.CompareOptions{Paths: []string{"gone/a"}}))

		second := f.save()
		f.Write("later", "1")
		require.Equal(t, withDisk, compare(fsdir.CompareOptions{To: second.ID}))
	})
}

func TestCompareStoresNothing(t *testing.T) {
	f := onDisk(t)
	cp := f.save()
	f.Write("a", "1")
	stored := f.storeDir().Tree()
	res, err := f.h.Compare(t.Context(), f.Path, cp.ID, fsdir.CompareOptions{})
	require.NoError(t, err)
	require.Len(t, res.Changes, 1)
	require.Equal(t, stored, f.storeDir().Tree())
}
