package fsdir_test

import (
	"archive/tar"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// stall is an empty part of a stream, at which something else happens.
type stall func()

func (s stall) Read([]byte) (int, error) {
	s()
	return 0, io.EOF
}

const (
	heldSize = 3 << 20
	newSize  = 6 << 20
)

// stalledImport imports two files, and runs meanwhile just before the archive's
// end. The store has the first already, but no checkpoint needs it.
func (f *fixture) stalledImport(meanwhile func()) (store.Checkpoint, error) {
	f.Write("held", testkit.Noise(2, heldSize))
	require.NoError(f.t, f.st.Discard(f.t.Context(), f.Path, f.save().ID))
	f.Remove("held")

	var archive strings.Builder
	w := tar.NewWriter(&archive)
	for _, file := range [][2]string{{"held", testkit.Noise(2, heldSize)}, {"new", testkit.Noise(3, newSize)}} {
		require.NoError(f.t, w.WriteHeader(&tar.Header{Name: file[0], Mode: 0o644, Size: int64(len(file[1]))}))
		_, err := io.WriteString(w, file[1])
		require.NoError(f.t, err)
	}
	require.NoError(f.t, w.Close())
	whole := archive.String()
	cut := len(whole) - 2048
	stream := io.MultiReader(strings.NewReader(whole[:cut]), stall(func() {
		require.False(f.t, lock.Busy(layout.Store(f.st.Path()).StoreLock()), "the import holds the store while it waits")
		meanwhile()
	}), strings.NewReader(whole[cut:]))
	return f.h.Import(f.t.Context(), f.Path, stream, fsdir.ImportOptions{})
}

func (f *fixture) collectAll() store.CollectResult {
	res, err := f.st.Collect(f.t.Context())
	require.NoError(f.t, err)
	return res
}

func (f *fixture) requireNoWriterFiles() {
	files, err := os.ReadDir(layout.Store(f.st.Path()).WriterLocks())
	require.NoError(f.t, err)
	require.Empty(f.t, files)
}

func TestStalledImportHoldsUpNobodyAndLosesNothingToUpkeep(t *testing.T) {
	f := onDisk(t)
	cp, err := f.stalledImport(func() {
		f.collectAll()
		f.save()
		_, err := f.st.Prune(t.Context(), store.PruneOptions{Automatic: true})
		require.NoError(t, err)
		_, err = f.h.RecoverAll(t.Context(), fsdir.RecoverOptions{})
		require.NoError(t, err)
		f.storeDir().Remove("meta.db")
		_, err = f.st.Repair(t.Context())
		require.NoError(t, err)
		f.collectAll()
	})
	require.NoError(t, err)

	f.requireNoWriterFiles()
	_, err = f.st.Verify(t.Context(), store.VerifyOptions{Data: true})
	require.NoError(t, err)
	stats, err := f.st.Stats(t.Context())
	require.NoError(t, err)
	require.InDelta(t, heldSize+newSize, stats.Size, 1<<20, "nothing is stored twice")
	f.back(fsdir.CreateResult{Checkpoint: cp})
	require.Zero(t, strings.Compare(testkit.Noise(2, heldSize), f.Read("held")))
	require.Zero(t, strings.Compare(testkit.Noise(3, newSize), f.Read("new")))
}

func TestImportFailsIfWhatItCountedOnIsLostWhileItWaits(t *testing.T) {
	f := onDisk(t)
	_, err := f.stalledImport(func() {
		for _, path := range f.packs() {
			if strings.HasSuffix(path, layout.PackSuffix) {
				require.NoError(t, os.Remove(path))
			}
		}
	})

	require.ErrorContains(t, err, "the store lost content while this was under way; run it again")
	require.Empty(t, f.list())
	require.Empty(t, f.packs())
	f.requireNoWriterFiles()
}

func TestImportStopsIfTheStoreIsDamagedWhileItWaits(t *testing.T) {
	for _, file := range []string{"format", "meta.db"} {
		f := onDisk(t)
		_, err := f.stalledImport(func() { f.storeDir().Remove(file) })
		require.ErrorIs(t, err, store.ErrDamaged)
		f.requireNoWriterFiles()
	}
}

func TestImportIntoAReadOnlyStoreFailsBeforeItWaits(t *testing.T) {
	if !testkit.Unprivileged(t) {
		return
	}
	f := onDisk(t)
	require.NoError(t, os.Chmod(f.storeDir().At("meta.db"), 0o400))

	_, err := f.h.Import(t.Context(), f.Path, stall(func() { t.Error("the archive was read") }), fsdir.ImportOptions{})

	require.ErrorIs(t, err, os.ErrPermission)
}

func TestClosingTheStoreRefusesANewImportButNotOneUnderWay(t *testing.T) {
	f := onDisk(t)
	_, err := f.stalledImport(func() { require.NoError(t, f.st.Close()) })
	require.NoError(t, err)

	_, err = f.h.Import(t.Context(), f.Path, strings.NewReader(tarOf(t)), fsdir.ImportOptions{})
	require.ErrorIs(t, err, store.ErrClosed)
}
