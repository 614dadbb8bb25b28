package store_test

import (
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/store"
)

func TestGetFindsACheckpointOfAnyDirectory(t *testing.T) {
	f := newFixture(t)
	for _, want := range []store.Checkpoint{f.create("here"), f.beside("other").create("there")} {
		got, err := f.st.Get(t.Context(), want.ID)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, id := range []ulid.ULID{{}, ulid.Make()} {
		_, err := f.st.Get(t.Context(), id)
		require.ErrorIs(t, err, store.ErrNotFound)
	}
}

func TestListIsNewestFirst(t *testing.T) {
	a := newFixture(t)
	b := a.beside("other")
	a.create("a1")
	b.create("b1")
	b.create("b2")
	a.create("a2")
	a.create("a3")

	for opts, want := range map[*store.ListOptions][]string{
		{}:                          {"a3", "a2", "b2", "b1", "a1"},
		{Limit: 3}:                  {"a3", "a2", "b2"},
		{Limit: 9}:                  {"a3", "a2", "b2", "b1", "a1"},
		{Limit: -1}:                 {"a3", "a2", "b2", "b1", "a1"},
		{Dir: a.dir.Path}:           {"a3", "a2", "a1"},
		{Dir: b.dir.Path}:           {"b2", "b1"},
		{Dir: b.dir.Path, Limit: 1}: {"b2"},
		{Dir: a.dir.At("unknown")}:  nil,
	} {
		require.Equal(t, want, a.messages(*opts), "%+v", opts)
	}
}

func TestListOfNothingIsEmptyButNotNil(t *testing.T) {
	list, err := newFixture(t).st.List(t.Context(), store.ListOptions{})
	require.NoError(t, err)
	require.NotNil(t, list, "JSON would say null")
	require.Empty(t, list)
}

func TestListMarksTheHeadAndTheTags(t *testing.T) {
	f := newFixture(t)
	first := f.create("one", "zebra", "apple")
	second := f.create("two")

	list, err := f.st.List(t.Context(), store.ListOptions{})
	require.NoError(t, err)
	first.Head = false
	require.Equal(t, []store.Checkpoint{second, first}, list)
	require.True(t, list[0].Head)
	require.Equal(t, []string{"apple", "zebra"}, list[1].Tags)
}
