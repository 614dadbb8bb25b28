package store_test

import (
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/store"
)

func TestResolveReadsEveryFormOfRef(t *testing.T) {
	f := newFixture(t)
	f.create("one")
	two := f.create("two", "v1.0")
	f.create("three")

	for want, refs := range map[string][]string{
		"three": {"3", "@", "@~0"},
		"two": {
			"2", "v1.0", "@~", "@~1", "3~1", two.ID.String(), strings.ToLower(two.ID.String()),
			two.ShortID(), strings.ToLower(two.ShortID()),
		},
		"one": {"1", "@~2", "v1.0~", two.ID.String() + "~1", two.ShortID() + "~1"},
	} {
		for _, ref := range refs {
			require.Equal(t, want, f.resolve(ref).Message, ref)
		}
	}
}

func TestResolveFindsNothingForAnUnknownRef(t *testing.T) {
	f := newFixture(t)
	cp := f.create("one", "good")

	for _, ref := range []string{
		"", "0", "2", "-1", "18446744073709551615", "99999999999999999999", "GOOD", "goo", "\xff", "@@",
		"~", "@~1", "@~x", "@~-1", "@~~", "@~18446744073709551615",
		ulid.Make().String(), cp.ID.String()[:8], cp.ID.String()[1:],
	} {
		require.ErrorIs(t, f.resolveError(ref), store.ErrNotFound, "%q", ref)
	}
	require.ErrorContains(t, f.resolveError("@~1"), "checkpoint 1 has no parent")
	require.ErrorContains(t, f.beside("new").resolveError("@"), "no current checkpoint")
}

func TestAncestorsFollowParentsAndNotNumbers(t *testing.T) {
	f := newFixture(t)
	one := f.create("one")
	f.create("abandoned")
	f.rollback(one)
	f.create("second try")

	require.Equal(t, one.ID, f.resolve("@~1").ID)
}

func TestResolveSaysThatAParentWasDiscarded(t *testing.T) {
	f := newFixture(t)
	f.create("one")
	two := f.create("two")
	f.create("three")
	f.discard(two)

	for _, ref := range []string{"@~1", "@~2"} {
		err := f.resolveError(ref)
		require.ErrorIs(t, err, store.ErrNotFound)
		require.ErrorContains(t, err, "the parent of checkpoint 3 was discarded")
	}
}

func TestTagThatSpellsAnotherShortIDIsAmbiguous(t *testing.T) {
	f := newFixture(t)
	one := f.create("one")
	for strings.Trim(one.ShortID(), "0123456789") == "" { // a number cannot be a tag
		one = f.create("one")
	}
	two := f.create("two", one.ShortID())

	err := f.resolveError(one.ShortID())
	require.ErrorIs(t, err, store.ErrAmbiguous)
	require.ErrorContains(t, err, one.ID.String())
	require.ErrorContains(t, err, two.ID.String())

	require.NoError(t, f.st.Tag(t.Context(), f.dir.Path, one.ShortID(), one.ID, store.TagOptions{Force: true}))
	require.Equal(t, one.ID, f.resolve(one.ShortID()).ID, "both readings now agree")
}

func TestRefOfAnotherDirectoryNamesThatDirectory(t *testing.T) {
	f := newFixture(t)
	f.create("mine")
	theirs := f.beside("other").create("theirs", "their-tag")

	for _, ref := range []string{theirs.ID.String(), theirs.ShortID()} {
		err := f.resolveError(ref)
		var other *store.OtherDirError
		require.ErrorAs(t, err, &other)
		require.Equal(t, theirs, other.Checkpoint)
		require.ErrorIs(t, err, store.ErrNotFound)
		require.ErrorContains(t, err, theirs.Dir)
	}
	require.Equal(t, "mine", f.resolve("1").Message)
	require.ErrorIs(t, f.resolveError("their-tag"), store.ErrNotFound)
}
