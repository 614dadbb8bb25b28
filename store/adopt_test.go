package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/store"
)

// behindTheDatabase makes changes, and then puts the older database back.
func (f fixture) behindTheDatabase(change func()) {
	older := f.storeDir().Read("meta.db")
	change()
	f.storeDir().Write("meta.db", older)
}

func TestCollectAdoptsWholeCheckpointsFromUnknownPacksAndMovesNoHead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one := f.saveBlob("one", 1)
	var two, three, other saved
	f.behindTheDatabase(func() {
		two, three, other = f.saveBlob("two", 2), f.save("three"), f.beside("other").save("new directory")
	})

	require.Equal(t, 3, f.collect().Adopted)

	two.Head, three.Head, other.Head = false, false, false
	want := []store.Checkpoint{other.Checkpoint, three.Checkpoint, two.Checkpoint, one.Checkpoint}
	require.Equal(t, want, f.list())
	f.requireSound(one, two, three, other)
	require.Zero(t, f.collect().Adopted)
	require.Equal(t, want, f.list())
}

func TestAdoptedCheckpointGetsANewNumberIfItsOwnIsTaken(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create("one")
	var stray saved
	f.behindTheDatabase(func() { stray = f.saveBlob("stray", 1) })
	two := f.save("two")
	require.Equal(t, stray.Number, two.Number)

	f.collect()

	require.Equal(t, stray.ID, f.resolve("3").ID)
	require.Equal(t, two.Checkpoint, f.resolve("@"))
	require.EqualValues(t, 4, f.create("four").Number)
	f.requireSound(stray, two)
}

func TestStrayFirstCheckpointJoinsTheHistoryThatItsPathHasSinceGot(t *testing.T) {
	t.Parallel()
	for name, settle := range settlers() {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			var stray saved
			f.behindTheDatabase(func() { stray = f.save("stray") })
			one := f.save("one")

			settle(f)

			require.Equal(t, []string{"stray", "one"}, f.messages(store.ListOptions{Dir: f.dir.Path}))
			require.Equal(t, one.Checkpoint, f.resolve("@"))
			f.requireSound(stray, one)
		})
	}
}

// settlers are the ways in which a store comes to look at unknown packs.
func settlers() map[string]func(fixture) {
	rebuild := func(f fixture) { f.storeDir().Remove("meta.db"); f.repair() }
	return map[string]func(fixture){
		"collect":             func(f fixture) { f.collect() },
		"repair":              func(f fixture) { f.storeDir().Remove("format"); f.repair() },
		"rebuild":             rebuild,
		"collect and rebuild": func(f fixture) { f.collect(); rebuild(f) },
	}
}

func TestDiscardedCheckpointIsNeverAdopted(t *testing.T) {
	t.Parallel()
	for name, settle := range settlers() {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create("one")
			f.behindTheDatabase(func() {
				f.discard(f.saveBlob("discarded", 1).Checkpoint)
				f.create("kept")
			})

			settle(f)

			require.Equal(t, []string{"kept", "one"}, f.messages(store.ListOptions{}))
			f.requireSound()
		})
	}
}

func TestCheckpointThatWasAdoptedAndThenDiscardedStaysDiscarded(t *testing.T) {
	t.Parallel()
	for name, settle := range settlers() {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create("one")
			var stray store.Checkpoint
			f.behindTheDatabase(func() { stray = f.create("stray") })
			f.collect()
			f.discard(stray)

			settle(f)

			require.Equal(t, []string{"one"}, f.messages(store.ListOptions{}))
		})
	}
}

func TestCollectFreesAnUnknownPackWhoseCheckpointIsNotWhole(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one := f.save("one")
	var two, three saved
	f.behindTheDatabase(func() { two, three = f.saveBlob("two", 1), f.save("three") })
	f.storeDir().Remove(two.pack)

	require.Zero(t, f.collect().Adopted)

	require.NotContains(t, f.packs(), three.pack)
	require.Equal(t, []store.Checkpoint{one.Checkpoint}, f.list())
	f.requireSound(one)
}

func TestCollectLeavesACorruptUnknownPackToRepair(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one := f.save("one")
	var two saved
	f.behindTheDatabase(func() { two = f.save("two") })
	f.spoil(two.pack, "ckptpak1")
	before := f.storeDir().Tree()

	_, err := f.st.Collect(t.Context())
	require.ErrorIs(t, err, store.ErrDamaged)
	require.Equal(t, before, f.storeDir().Tree())

	f.repair()
	f.requireSound(one, two)
}

func TestDatabaseFromBeforeACollectionIsMendedByRepair(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	one := f.saveBlob("one", 1)
	var two saved
	f.behindTheDatabase(func() {
		two = f.saveBlob("two", 2)
		f.discard(f.create("discarded"))
		f.collect()
	})

	require.Empty(t, f.repair().Hurt)

	require.Equal(t, []string{"two", "one"}, f.messages(store.ListOptions{}))
	f.requireSound(one, two)
}
