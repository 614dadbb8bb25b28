package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

func (f fixture) stats() store.Stats {
	f.t.Helper()
	stats, err := f.st.Stats(f.t.Context())
	require.NoError(f.t, err)
	return stats
}

func TestStatsOfAnEmptyStoreAreEmptyButNotNil(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.Equal(t, store.Stats{Size: f.size(), Dirs: []store.DirStats{}, Largest: []store.PathStats{}}, f.stats())
}

func TestStatsCountSharedContentOnceAndPutTheLargestDirectoryFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.saveBlob("1", 1)
	f.create("2")
	large := f.beside("large")
	for seed := range byte(3) {
		large.saveBlob("3", 1+seed)
	}
	before := f.storeDir().Tree()

	stats := f.stats()

	require.Equal(t, before, f.storeDir().Tree())
	require.Equal(t, f.size(), stats.Size)
	require.Equal(t, 5, stats.Checkpoints)
	require.Len(t, stats.Dirs, 2)
	for i, want := range []store.DirStats{
		{Dir: large.dir.Path, Checkpoints: 3, Logical: 3 * (blob + 1), Stored: 2 * blob},
		{Dir: f.dir.Path, Checkpoints: 2, Logical: 2 * (blob + 1), Stored: blob},
	} {
		require.InDelta(t, want.Stored, stats.Dirs[i].Stored, blob/50)
		require.InDelta(t, want.Stored, stats.Largest[i].Stored, blob/50)
		want.Stored = stats.Dirs[i].Stored
		require.Equal(t, want, stats.Dirs[i])
		require.Equal(t, store.PathStats{Dir: want.Dir, Path: "blob", Stored: stats.Largest[i].Stored}, stats.Largest[i])
	}
}

func TestStatsNameTheTenLargestPaths(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.dir.Write("chunked", testkit.Noise(99, 1<<20))
	want := []string{"chunked"}
	for i := range 12 {
		want = append(want, fmt.Sprint("sub/", i))
		f.dir.Write(want[i+1], testkit.Noise(byte(i), 20_000-1000*i))
	}
	f.create("one")

	var paths []string
	for _, path := range f.stats().Largest {
		paths = append(paths, path.Path)
	}
	require.Equal(t, want[:10], paths)
}

func TestUnusedIsAboutWhatACollectionFrees(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.beside("kept").saveBlob("kept", 1)
	f.discard(f.saveBlob("discarded", 2).Checkpoint)

	stats := f.stats()
	require.InDelta(t, blob, stats.Unused, blob/10)
	require.Len(t, stats.Dirs, 1)

	f.collect()
	require.Less(t, f.stats().Unused, int64(blob/50))
}

func TestStatsOfADamagedStoreAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.storeDir().Remove(f.save("one").pack)

	_, err := f.st.Stats(t.Context())

	require.ErrorIs(t, err, store.ErrDamaged)
}
