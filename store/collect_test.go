package store_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/store"
)

const (
	strayPack       = "packs/01ARZ3NDEKTSV4RRFFQ69G5FAV.pack"
	deadWritersPack = "packs/01ARZ3NDEKTSV4RRFFQ69G5FAV.01ARZ3NDEKTSV4RRFFQ69G5FAW.tmp"
)

func TestCollectFreesWhatOnlyDiscardedCheckpointsHeld(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one, two, three := f.saveBlob("one", 1), f.saveBlob("two", 2), f.saveBlob("three", 3)
	other := f.beside("other").saveBlob("shares with one", 1)
	f.discard(one.Checkpoint, two.Checkpoint)
	list, size := f.list(), f.size()

	res := f.collect()

	require.Equal(t, store.CollectResult{Freed: size - f.size(), Size: f.size()}, res)
	require.InDelta(t, 2*blob, f.packBytes(), blob/10)
	require.Equal(t, list, f.list())
	f.requireSound(three, other)
}

func TestCollectOfAnEmptyOrEmptiedStoreLeavesItUsable(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.Zero(t, f.collect().Adopted)
	f.discard(f.saveBlob("one", 1).Checkpoint)

	f.collect()

	require.Less(t, f.packBytes(), int64(1000))
	caches, _ := os.ReadDir(f.files.Caches())
	require.Empty(t, caches)
	two := f.save("two")
	require.EqualValues(t, 2, two.Number)
	f.requireSound(two)
}

func TestCollectKeepsWhatUndoNeeds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one := f.saveBlob("one", 1)
	f.dir.Write("blob", testkit.Noise(2, blob))
	unsaved := f.dir.Tree()
	f.rollback(one.Checkpoint)
	f.discard(one.Checkpoint)

	f.collect()

	f.undo()
	require.Equal(t, unsaved, f.dir.Tree())
	f.collect()
	f.undo()
	require.Equal(t, one.tree, f.dir.Tree())
}

func TestCollectKeepsWhatAnOpenRollbackNeeds(t *testing.T) {
	t.Parallel()
	f, disk := newFaultyFixture(t)
	one, want := f.create("one"), f.dir.Tree()
	f.dir.Write("file", "unsaved")
	f.interruptRollback(disk, one)

	f.collect()

	f.recoverOne()
	require.Equal(t, want, f.dir.Tree())
	f.undo()
	require.Equal(t, "unsaved", f.dir.Read("file"))
}

func TestCollectMergesSmallPacks(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var all []saved
	for seed := range byte(6) {
		all = append(all, f.saveBlob(fmt.Sprint(seed), seed))
	}

	f.collect()

	require.Len(t, f.packs(), 2, "one of content, and one of records")
	f.requireSound(all...)
}

func TestCollectRewritesALargePackOnlyOnceItIsSparse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.dir.Write("stays", testkit.Noise(1, 4<<20))
	f.dir.Write("goes", testkit.Noise(2, 4*blob))
	one := f.saveBlob("one", 3)
	f.dir.Remove("blob")
	two := f.save("two")
	f.dir.Remove("goes")
	three := f.save("three")

	f.discard(one.Checkpoint)
	f.collect()
	require.Contains(t, f.packs(), one.pack)

	f.discard(two.Checkpoint)
	f.collect()
	require.NotContains(t, f.packs(), one.pack)
	require.InDelta(t, 4<<20, f.packBytes(), blob/10)
	f.requireSound(three)
}

func TestCollectCompactsTheDatabase(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	kept := f.save("kept")
	var ids []ulid.ULID
	for range 20 {
		ids = append(ids, f.create(strings.Repeat("m", 16<<10)).ID)
	}
	require.NoError(t, f.st.Discard(t.Context(), f.dir.Path, ids...))
	before := f.storeDir().Stat("meta.db").Size()

	f.collect()

	require.Less(t, f.storeDir().Stat("meta.db").Size(), before/4)
	f.requireSound(kept)
}

func TestSecondCollectMovesNoContent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one, two, three := f.saveBlob("one", 1), f.saveBlob("two", 2), f.saveBlob("three", 3)
	f.discard(two.Checkpoint)
	first, list, before := f.collect(), f.list(), f.packs()

	second := f.collect()

	require.InDelta(t, first.Size, second.Size, 100)
	require.Len(t, f.packs(), len(before))
	for _, path := range f.packs() {
		if f.storeDir().Stat(path).Size() > blob {
			require.Contains(t, before, path)
		}
	}
	require.Equal(t, list, f.list())
	f.requireSound(one, three)
}

func TestCollectRemovesADeadWritersPackAndNobodyElsesFile(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create("one")
	f.storeDir().Write(deadWritersPack, testkit.Noise(1, blob))
	f.storeDir().Write("packs/notes.tmp", "foreign")
	f.storeDir().Write("cache/notes", "foreign")

	require.Greater(t, f.collect().Freed, int64(blob/2))

	require.NotContains(t, f.packs(), deadWritersPack)
	require.Contains(t, f.packs(), "packs/notes.tmp")
	require.True(t, f.storeDir().Exists("cache/notes"))
}

func TestCollectAndPruneDeleteNothingIfTheyCannotTellWhatIsNeeded(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(fixture, saved){
		"missing pack":    func(f fixture, cp saved) { f.storeDir().Remove(cp.pack) },
		"rotted tree":     func(f fixture, cp saved) { f.spoil(cp.pack, "blob") },
		"rotted database": func(f fixture, _ saved) { f.spoil("meta.db", "a-message") },
		"missing format":  func(f fixture, _ saved) { f.storeDir().Remove("format") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.discard(f.saveBlob("garbage", 1).Checkpoint)
			f.automatic("would expire")
			damage(f, f.saveBlob("a-message", 2))
			before := f.storeDir().Tree()

			_, err := f.st.Collect(t.Context())
			require.ErrorIs(t, err, store.ErrDamaged)
			res, err := f.st.Prune(t.Context(), store.PruneOptions{Policy: &store.Policy{KeepLast: 1}})
			require.ErrorIs(t, err, store.ErrDamaged)

			require.Empty(t, res.Discarded)
			require.Equal(t, before, f.storeDir().Tree())
		})
	}
}

func TestCollectDeletesNothingIfAPackCannotBeOpened(t *testing.T) {
	t.Parallel()
	f, disk := newFaultyFixture(t)
	f.discard(f.create("garbage"))
	f.create("one")
	before := f.storeDir().Tree()
	disk.Before = func(op faultfs.Op) error {
		if op.Name == "open" && strings.HasSuffix(op.Path, ".pack") {
			return syscall.EMFILE
		}
		return nil
	}

	_, err := f.st.Collect(t.Context())

	require.ErrorIs(t, err, syscall.EMFILE)
	require.ErrorContains(t, err, "nothing was deleted")
	require.Equal(t, before, f.storeDir().Tree())
}

func TestCollectNeverCopiesRottedContentNorDropsItsPack(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one, two := f.saveBlob("one", 1), f.saveBlob("two", 2)
	f.spoilBlob(one.pack)

	_, err := f.st.Collect(t.Context())

	require.ErrorIs(t, err, store.ErrDamaged)
	require.Contains(t, f.packs(), one.pack)
	f.requireRestores(two)
}

func TestStatCacheDoesNotVouchForCollectedContent(t *testing.T) {
	t.Parallel()
	// The clock of this filesystem is years behind, so every file is old enough to be cached.
	f, disk := newFaultyFixture(t)
	f.create("keeps the cache alive")
	f.dir.Write("sub/blob", testkit.Noise(1, blob))
	one, two := f.create("one"), f.create("two")
	opened := make(chan struct{}, 100)
	disk.Before = func(op faultfs.Op) error {
		if op.Name == "open" && op.Path == f.dir.At("sub/blob") {
			opened <- struct{}{}
		}
		return nil
	}
	three := f.create("three")
	require.Empty(t, opened, "the cache is in use")
	f.discard(one, two, three)
	f.collect()

	res, err := f.h.Create(t.Context(), f.dir.Path, fsdir.CreateOptions{})

	require.NoError(t, err)
	require.NotEmpty(t, opened)
	f.requireSound(saved{Checkpoint: res.Checkpoint, tree: f.dir.Tree()})
}

func TestDiscardCollectAndPruneWorkOnAFullDisk(t *testing.T) {
	t.Parallel()
	f, disk := newCrampedFixture(t)
	one := f.saveBlob("one", 1)
	f.dir.Write("blob", testkit.Noise(2, blob))
	f.automatic("two")
	three := f.saveBlob("three", 3)
	reserve := f.storeDir().Stat("reserve").Size()

	disk.fill()
	_, err := f.h.Create(t.Context(), f.dir.Path, fsdir.CreateOptions{})
	require.ErrorIs(t, err, syscall.ENOSPC)
	f.discard(one.Checkpoint)

	disk.fill()
	require.Empty(t, f.collect().Warnings)
	require.InDelta(t, 2*blob, f.packBytes(), blob/10)

	disk.fill()
	require.Len(t, f.prune(store.PruneOptions{Policy: &store.Policy{KeepLast: 1}}).Discarded, 1)
	require.InDelta(t, blob, f.packBytes(), blob/10)
	require.Equal(t, reserve, f.storeDir().Stat("reserve").Size())
	f.requireSound(three)
}

func TestCollectOnAFullDiskFreesWhatItCanAndSaysWhatItCouldNot(t *testing.T) {
	t.Parallel()
	f, disk := newCrampedFixture(t)
	dead := f.saveBlob("dead", 1)
	f.dir.Write("larger than the reserve", testkit.Noise(2, 2<<20))
	f.dir.Write("blob", testkit.Noise(3, 4*blob))
	sparse := f.save("sparse")
	f.dir.Remove("blob")
	kept := f.save("kept")
	f.discard(dead.Checkpoint, sparse.Checkpoint)
	disk.fill()

	res := f.collect()

	require.Len(t, res.Warnings, 1)
	require.Contains(t, res.Warnings[0], "the disk is full")
	require.NotContains(t, f.packs(), dead.pack)
	require.Contains(t, f.packs(), sparse.pack)
	f.requireSound(kept)

	disk.room.Store(0)
	require.Empty(t, f.collect().Warnings)
	require.NotContains(t, f.packs(), sparse.pack)
}

func TestCollectWithNoRoomAtAllFailsAndLosesNothing(t *testing.T) {
	t.Parallel()
	f, disk := newCrampedFixture(t)
	one := f.saveBlob("one", 1)
	before := f.packs()
	disk.room.Store(1)

	_, err := f.st.Collect(t.Context())

	require.ErrorIs(t, err, syscall.ENOSPC)
	require.Equal(t, before, f.packs())
	f.requireSound(one)
}
