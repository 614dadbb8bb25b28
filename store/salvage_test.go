package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// markedDamaged returns the messages of the checkpoints that List shows as damaged.
func (f fixture) markedDamaged() (messages []string) {
	for _, cp := range f.list() {
		if cp.Damaged {
			messages = append(messages, cp.Message)
		}
	}
	return messages
}

// newHurtFixture has been repaired after the blob of "one" and "two" rotted.
func newHurtFixture(t *testing.T) (f fixture, one, two, sound saved) {
	f = newFixture(t)
	f.dir.Write("sub/spared", "in the same pack")
	one, two, sound = f.saveBlob("one", 1), f.save("two"), f.saveBlob("sound", 2)
	f.spoilBlob(one.pack)
	require.Equal(t, []store.Hurt{hurt(one, "blob"), hurt(two, "blob")}, f.repair().Hurt)
	return f, one, two, sound
}

func TestRepairSavesAllContentOfAPackThatLostNone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(string) string{
		"magic":     func(s string) string { return flipped(s, 0) },
		"index":     func(s string) string { return flipped(s, strings.Index(s, "ckptrec1")-10) },
		"footer":    func(s string) string { return flipped(s, len(s)-1) },
		"truncated": func(s string) string { return s[:len(s)-5] },
		"grown":     func(s string) string { return s + "garbage" },
	} {
		for _, withDatabase := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", database left: ", withDatabase), func(t *testing.T) {
				f := newFixture(t)
				f.dir.Write("text", strings.Repeat("compressible ", 100))
				one, two := f.saveBlob("one", 1), f.save("two")
				want := f.list()
				f.edit(one.pack, damage)
				damaged := f.storeDir().Read(one.pack)
				if !withDatabase {
					f.storeDir().Remove("meta.db")
				}

				res := f.repair()

				require.Empty(t, res.Hurt)
				require.NotContains(t, f.packs(), one.pack)
				require.Equal(t, want, f.list())
				f.requireSound(one, two)
				f.collect()
				f.requireSetAside(res, damaged)
			})
		}
	}
}

func TestSoundDatabaseFindsFramesThatTheirPackNoLongerTellsOf(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.dir.Write("another", testkit.Noise(2, blob))
	one := f.saveBlob("one", 1)
	// The first frame's header goes, and so does the pack's index.
	f.edit(one.pack, func(s string) string { return flipped(s, 8)[:strings.Index(s, "ckptrec1")-1] })

	res := f.repair()

	require.Len(t, res.Hurt, 1)
	require.Len(t, res.Hurt[0].Paths, 1)
	require.NotEqual(t, ".", res.Hurt[0].Paths[0])
}

func TestKnownLossIsMarkedAndNeedsNoFurtherRepair(t *testing.T) {
	t.Parallel()
	f, one, two, sound := newHurtFixture(t)
	want := []store.Hurt{hurt(one, "blob"), hurt(two, "blob")}

	for _, then := range []func(){func() {}, func() { f.collect() }, func() { f.prune(store.PruneOptions{}) }} {
		then()
		require.Equal(t, []string{"two", "one"}, f.markedDamaged())
		found := f.verify(true)
		require.False(t, found.NeedsRepair)
		require.Empty(t, found.Problems)
		require.Equal(t, want, found.Hurt)
		again, err := f.st.Repair(t.Context())
		require.NoError(t, err)
		require.False(t, again.Repaired)
		require.Equal(t, want, again.Hurt)
		require.Equal(t, 3, f.stats().Checkpoints)
	}
	f.requireRestores(sound)

	f.discard(one.Checkpoint, two.Checkpoint)
	f.requireSound()
}

func TestSoundPathsOfADamagedCheckpointRollBackByName(t *testing.T) {
	t.Parallel()
	f, one, _, _ := newHurtFixture(t)
	f.dir.Remove("sub")
	before := f.dir.Tree()
	for _, paths := range [][]string{nil, {"file", "blob"}} {
		_, err := f.h.Rollback(t.Context(), f.dir.Path, one.ID, fsdir.RollbackOptions{Paths: paths})
		require.ErrorIs(t, err, store.ErrDamaged)
		require.Equal(t, before, f.dir.Tree())
	}

	_, err := f.h.Rollback(t.Context(), f.dir.Path, one.ID, fsdir.RollbackOptions{Paths: []string{"file", "sub"}})

	require.NoError(t, err)
	one.tree["blob"] = before["blob"]
	require.Equal(t, one.tree, f.dir.Tree())
}

func TestNewCheckpointOfLostContentHealsTheOlderOnes(t *testing.T) {
	t.Parallel()
	f, one, two, _ := newHurtFixture(t)

	f.beside("elsewhere").saveBlob("heals", 1)

	require.Empty(t, f.markedDamaged())
	f.requireSound(one, two)
}

func TestLostContentIsStoredAfreshThoughTheFileIsUnchanged(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"small file": 1000, "chunked file": 2 << 20} {
		t.Run(name, func(t *testing.T) {
			f, _ := newFaultyFixture(t) // whose files are old enough for the stat cache
			f.dir.Write("sub/blob", testkit.Noise(1, size))
			one := saved{Checkpoint: f.create("one"), tree: f.dir.Tree()}
			f.create("two")
			for path := range f.storeDir().Sub("packs").Tree() {
				if path != "." && f.storeDir().Stat("packs/"+path).Size() > int64(size) {
					f.edit("packs/"+path, func(s string) string { return strings.ReplaceAll(s, testkit.Noise(1, 64), testkit.Noise(2, 64)) })
				}
			}
			require.Len(t, f.repair().Hurt, 2)

			f.create("heals")

			require.Empty(t, f.markedDamaged())
			f.requireSound(one)
		})
	}
}

func TestLostFolderHealsWithAllBelowIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.dir.Write("sub/blob", testkit.Noise(1, blob))
	one, two := f.save("one"), f.save("two")
	f.storeDir().Remove(one.pack)
	require.Equal(t, []store.Hurt{hurt(one, "."), hurt(two, "sub")}, f.repair().Hurt)

	f.create("heals two only")

	require.Equal(t, []string{"one"}, f.markedDamaged())
	f.requireRestores(two)
}

func TestCheckpointThatLackedVeryMuchLosesItsMarkAtTheNextCollection(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i := range 300 {
		f.dir.Write(fmt.Sprint(i%10, "/", i), fmt.Sprint("content ", i))
	}
	one := f.save("one")
	for i := range 10 { // so that the folders' own trees are not lost
		f.dir.Write(fmt.Sprint(i, "/new"), "new")
	}
	f.create("two")
	f.discard(one.Checkpoint)
	f.storeDir().Remove(one.pack)
	require.Len(t, f.repair().Hurt[0].Paths, 300)
	require.Equal(t, []string{"two"}, f.markedDamaged())
	f.create("heals")

	f.collect()

	require.Empty(t, f.markedDamaged())
	f.requireSound()
}

func TestRepairNamesTheDirectoryWhoseRecordsAreGone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one, lost, three := f.save("one"), f.save("lost", "tag"), f.save("three")
	f.beside("whole").create("other")
	f.storeDir().Remove(lost.pack)
	f.storeDir().Remove("meta.db")

	res := f.repair()

	require.Len(t, res.Lost, 2)
	require.Contains(t, res.Lost[1], f.dir.Path)
	require.Equal(t, []string{"other", "three", "one"}, f.messages(store.ListOptions{}))
	f.requireSound(one, three)
}

func TestTagAndHeadOfALostCheckpointDoNotDangle(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one, lost := f.save("one"), f.save("lost")
	require.NoError(t, f.tag("tag", lost.Checkpoint))
	f.storeDir().Remove(lost.pack)
	f.storeDir().Remove("meta.db")

	f.repair()

	require.Equal(t, one.ID, f.resolve("@").ID)
	require.ErrorIs(t, f.resolveError("tag"), store.ErrNotFound)
	require.EqualValues(t, 3, f.create("three").Number)
	f.requireSound(one)
}

func TestAnotherStoresPacksAreOnlyContent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	inner := f.beside("inner")
	inner.st = open(t, f.dir.At("nested-store"))
	inner.h = fsdir.New(inner.st)
	inner.dir.Write("blob", testkit.Noise(1, blob))
	inner.create("foreign", "foreign-tag")
	f.dir.Remove("nested-store/reserve")
	one := f.save("one")
	require.Equal(t, 2, strings.Count(f.storeDir().Read(one.pack), "ckptrec1"), "the foreign pack is stored raw")
	want := f.list()
	f.edit(one.pack, func(s string) string { return s[:len(s)-1] })
	f.storeDir().Remove("meta.db")

	f.repair()

	require.Equal(t, want, f.list())
	require.Zero(t, f.collect().Adopted)
	f.requireSound(one)
}
