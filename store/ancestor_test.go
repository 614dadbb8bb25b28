package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDiscardedHeadFindsAnAncestorPastOneDiscardedEarlier(t *testing.T) {
	f := newFixture(t)
	one, two, three := f.create("one"), f.create("two"), f.create("three")
	f.create("abandoned")
	f.rollback(three)

	f.discard(two, three)

	require.Equal(t, one.Message, f.resolve("@").Message)
}
