package store_test

import (
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/store"
)

func TestEveryAcceptedTagResolves(t *testing.T) {
	f := newFixture(t)
	cp := f.create("one")
	for _, name := range []string{"v1.0", "1a", "feature/x", "a@b", "été", strings.Repeat("x", 128)} {
		require.NoError(t, f.tag(name, cp), name)
		require.Equal(t, cp.ID, f.resolve(name).ID)
	}
}

func TestTagRefusesANameThatCouldBeMisread(t *testing.T) {
	f := newFixture(t)
	cp := f.create("one")
	for _, name := range []string{
		"", "12", "@", "@prompt", "-f", ".hidden", "a~1", "a..b", "a b", "a\n", "\x1b[2J", "a\u202e", "\xff",
		strings.Repeat("x", 129), cp.ID.String(), strings.ToLower(cp.ID.String()),
	} {
		require.ErrorIs(t, f.tag(name, cp), store.ErrInvalid, "%q", name)
	}
	require.Empty(t, f.resolve("@").Tags)
}

func TestTakenTagMovesOnlyByForce(t *testing.T) {
	f := newFixture(t)
	one, two := f.create("one", "good"), f.create("two")

	require.NoError(t, f.tag("good", one), "it is there already")
	require.ErrorIs(t, f.tag("good", two), store.ErrExists)
	require.Equal(t, one.ID, f.resolve("good").ID)

	require.NoError(t, f.st.Tag(t.Context(), f.dir.Path, "good", two.ID, store.TagOptions{Force: true}))
	require.Equal(t, two.ID, f.resolve("good").ID)
	require.Empty(t, f.resolve("1").Tags)
}

func TestEachDirectoryHasItsOwnTags(t *testing.T) {
	a := newFixture(t)
	b := a.beside("other")
	mine, theirs := a.create("mine", "good"), b.create("theirs", "good")

	var other *store.OtherDirError
	require.ErrorAs(t, a.st.Tag(t.Context(), a.dir.Path, "good", theirs.ID, store.TagOptions{Force: true}), &other)
	require.ErrorIs(t, a.tag("new", store.Checkpoint{ID: ulid.Make()}), store.ErrNotFound)
	require.Equal(t, mine, a.resolve("good"))
	require.Equal(t, theirs, b.resolve("good"))
}

func TestUntagKeepsTheCheckpointAndItsOtherTags(t *testing.T) {
	f := newFixture(t)
	f.create("one", "good", "goodness")

	require.NoError(t, f.st.Untag(t.Context(), f.dir.Path, "good"))

	require.Equal(t, []string{"goodness"}, f.resolve("1").Tags)
	require.ErrorIs(t, f.resolveError("good"), store.ErrNotFound)
	require.ErrorIs(t, f.st.Untag(t.Context(), f.dir.Path, "good"), store.ErrNotFound)
}
