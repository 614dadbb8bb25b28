package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
)

// leaveSparsePack saves eight new files of a size, and then keeps only one
// checkpoint, which has four of them. A collection must copy those.
func (h *harness) leaveSparsePack(seed byte, size int) (kept string) {
	for i := range byte(8) {
		h.dir.Write(fmt.Sprintf("half%d/file%d", i%2, i), testkit.Noise(seed*8+i, size))
	}
	h.create()
	h.dir.Remove("half0")
	kept = h.create()
	discard := []string{"discard"}
	for _, cp := range h.list()[1:] {
		discard = append(discard, cp.ID.String())
	}
	h.exits(0, discard...)
	return kept
}

func TestTwoCollectionsAndACreateAtOnceAllSucceed(t *testing.T) {
	t.Parallel()
	const size = 64 << 10
	h := newHarness(t)
	for round := range byte(3) {
		kept, keptTree := h.leaveSparsePack(round, size), h.dir.Tree()
		// The create wants the very content that the collections are to free.
		h.dir.Write("back", testkit.Noise(round*8, size))

		var started []*process
		for _, command := range slices.Insert([]string{"gc", "gc"}, int(round), "create") {
			started = append(started, h.start(command))
		}
		for _, p := range started {
			out := p.wait()
			require.Zero(t, out.code, out.stderr)
		}
		require.Equal(t, keptTree, h.forked(kept))
		require.Equal(t, h.dir.Tree(), h.forked(strings.TrimSpace(started[round].wait().stdout)))
		h.exits(0, "verify", "--data")
	}
}

func TestCollectionKilledAgainAndAgainLeavesNoGrowingPile(t *testing.T) {
	t.Parallel()
	const kills, size, slack = 12, 1 << 20, 256 << 10
	h := newHarness(t)
	var kept string
	var before int64
	killed, withLeftovers := 0, 0
	for attempt := byte(0); killed < kills; attempt++ {
		require.Less(t, int(attempt), 3*kills, "the collections end before they can be killed")
		if kept == "" {
			kept = h.leaveSparsePack(attempt, size)
			before = h.storeSize()
		}
		old, p := h.temporaryPacks(), h.start("gc")
		p.until(func() bool {
			return slices.ContainsFunc(h.temporaryPacks(), func(path string) bool {
				info, err := os.Stat(path)
				return err == nil && info.Size() > size && !slices.Contains(old, path)
			})
		})
		p.signal(os.Kill)
		if out := p.wait(); out.code != -1 {
			require.Zero(t, out.code, out.stderr)
			kept = ""
			continue
		}
		killed++
		withLeftovers += len(h.temporaryPacks())
		require.LessOrEqual(t, len(h.temporaryPacks()), 1)
		require.Less(t, h.storeSize(), before+4*size+slack, "more than one copy of what is live")
	}
	require.Greater(t, withLeftovers, 1)

	h.exits(0, "gc")
	require.Empty(t, h.temporaryPacks())
	require.Less(t, h.storeSize()-h.store.Stat("reserve").Size(), int64(4*size+slack))
	require.Equal(t, h.dir.Tree(), h.forked(kept))
	h.exits(0, "verify", "--data")
}

func TestSmallChangeToAHugeFileGrowsTheStoreLittle(t *testing.T) {
	t.Parallel()
	const size, piece = 256 << 20, 4 << 20
	h := newHarness(t)
	h.withoutRaceDetector()
	f, err := os.Create(h.dir.At("huge"))
	require.NoError(t, err)
	defer f.Close()
	for i := range byte(size / piece) {
		_, err := f.WriteString(testkit.Noise(i, piece))
		require.NoError(t, err)
	}
	h.create()
	before := h.storeSize()
	require.Greater(t, before, int64(size))

	_, err = f.WriteAt([]byte(testkit.Noise(255, 4<<10)), size/2+12345)
	require.NoError(t, err)
	h.create()
	require.Equal(t, 1, h.list()[0].Counts.Changed)
	grown := h.storeSize() - before
	t.Logf("the store grew by %d KiB", grown>>10)
	require.Greater(t, grown, int64(4<<10))
	require.Less(t, grown, int64(512<<10))
}
