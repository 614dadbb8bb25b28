package main

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
)

func TestKilledCreatesLeaveNothingAfterTheNextCreate(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create()
	for seed, killed := byte(0), 0; killed < 6; seed++ {
		require.Less(t, seed, byte(30), "nearly every create ended before it could be killed")
		h.dir.Write("blob", testkit.Noise(seed, 16<<20))
		earlier := h.temporaryPacks()
		isNew := func(path string) bool { return !slices.Contains(earlier, path) }

		p := h.start("create")
		p.until(func() bool { return slices.ContainsFunc(h.temporaryPacks(), isNew) })
		p.signal(os.Kill)
		p.wait()

		left := h.temporaryPacks()
		require.LessOrEqual(t, len(left), 1, "leftovers pile up")
		killed += len(left)
	}

	id := h.create()

	require.Empty(t, h.temporaryPacks())
	require.Empty(t, h.glob(h.store.At("locks/writers/*")))
	require.Equal(t, h.dir.Tree(), h.forked(id))
}
