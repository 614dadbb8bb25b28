package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTagThatIsAnotherCheckpointsShortIDIsAmbiguous(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("a", "one")
	var first, short string
	for strings.Trim(short, "0123456789") == "" { // a number cannot be a tag
		first = h.create()
		short = first[len(first)-8:]
	}
	h.dir.Write("a", "two")
	second := h.create("--tag", short)
	h.dir.Write("a", "edited")
	before := h.list()

	for _, args := range [][]string{{"rollback", short}, {"discard", short}, {"fork", short, "../copy"}} {
		out := h.exits(1, args...)
		require.Empty(t, out.stdout)
		for _, part := range []string{"is ambiguous", first, second, "hint: give the whole id"} {
			require.Contains(t, out.stderr, part)
		}
	}
	require.Equal(t, "edited", h.dir.Read("a"))
	require.Equal(t, before, h.list())

	h.exits(0, "rollback", first)
	require.Equal(t, "one", h.dir.Read("a"))
}
