package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
)

const mib = 1 << 20

func requireNoSpace(t *testing.T, out outcome) {
	t.Helper()
	require.Equal(t, 1, out.code, out.stderr)
	require.Empty(t, out.stdout)
	require.Contains(t, out.stderr, "no space left on device")
	require.Contains(t, out.stderr, "hint: free some space")
}

func TestRealFullDiskUnderTheStoreLosesNothingAndCanBeFreed(t *testing.T) {
	disk, h := newSmallDisk(t, "size=16m"), newHarness(t)
	h.putStoreOn(disk.Dir)
	var trees []testkit.Tree
	for i := range byte(4) {
		h.dir.Write("big", testkit.Noise(i, 2*mib))
		h.create()
		trees = append(trees, h.dir.Tree())
	}
	h.dir.Write("big", testkit.Noise(9, 3*mib/2))
	unsaved, before := h.dir.Tree(), h.list()

	for _, spare := range []int{mib, os.Getpagesize(), 0} {
		disk.fill(spare)
		requireNoSpace(t, h.run("create"))
		requireNoSpace(t, h.run("rollback", "1"))
		require.Equal(t, unsaved, h.dir.Tree())
		require.Equal(t, before, h.list())
		require.Empty(t, h.temporaryPacks())
		h.exits(0, "verify", "--data")
	}
	for i, tree := range trees {
		require.Equal(t, tree, h.forked(fmt.Sprint(i+1)))
	}

	// Each command meets a disk without one free byte.
	disk.fill(0)
	h.exits(0, "discard", "1")
	disk.fill(0)
	h.exits(0, "gc")
	require.Greater(t, disk.free(), 3*mib/2)
	disk.fill(0)
	h.exits(0, "prune", "--keep-last", "2")
	require.Greater(t, disk.free(), 3*mib/2)

	require.Equal(t, unsaved, h.forked(h.create()))
	require.Len(t, h.list(), 3)
	require.Equal(t, trees[2], h.forked("3"))
	require.Equal(t, trees[3], h.forked("4"))
	h.exits(0, "verify", "--data")
}

func TestRealFullDiskPutsOffOnlyTheRewriteThatDoesNotFit(t *testing.T) {
	disk, h := newSmallDisk(t, "size=16m"), newHarness(t)
	h.putStoreOn(disk.Dir)
	kept := h.leaveSparsePack(0, mib)

	disk.fill(0)
	require.Contains(t, h.exits(0, "gc").stderr, "warning: the disk is full, so packs that are partly in use were not rewritten")
	h.exits(0, "verify", "--data")

	disk.fill(5 * mib)
	require.Empty(t, h.exits(0, "gc").stderr)
	require.Greater(t, disk.free(), 8*mib)
	require.Equal(t, h.dir.Tree(), h.forked(kept))
}

func TestRealFullDiskMakesARollbackFailUntouchedOrComplete(t *testing.T) {
	pages := func(d smallDisk, n int) { d.fill(n * os.Getpagesize()) }
	for name, c := range map[string]struct {
		leave     func(smallDisk, int)
		withStore bool
	}{
		"no space under the directory":  {leave: pages},
		"no inodes under the directory": {leave: smallDisk.fillInodes},
		"no space under both":           {leave: pages, withStore: true},
	} {
		t.Run(name, func(t *testing.T) {
			disk, h := newSmallDisk(t, "size=16m,nr_inodes=512"), newHarness(t)
			h.putDirOn(disk.Dir)
			if c.withStore {
				h.putStoreOn(disk.Dir)
			}
			for i := range byte(12) {
				h.dir.Write(fmt.Sprintf("folder%d/file%d", i%3, i), testkit.Noise(i, 10_000))
			}
			h.dir.Symlink("folder0", "link")
			target, saved := h.create(), h.dir.Tree()
			h.dir.Remove("folder0")
			h.dir.Remove("link")
			h.dir.Write("folder1/file1", "edited")
			h.dir.Write("junk/file", "junk")
			edited := h.dir.Tree()

			// With a little more room each time, it fails at every step that needs some.
			failures := 0
			for ; ; failures++ {
				c.leave(disk, failures)
				out := h.run("rollback", target)
				if out.code == 0 {
					break
				}
				requireNoSpace(t, out)
				require.Equal(t, edited, h.dir.Tree(), out.stderr)
			}
			t.Logf("it failed %d times before there was room", failures)
			require.Positive(t, failures)
			require.Equal(t, saved, h.dir.Tree())

			c.leave(disk, 200)
			h.exits(0, "undo")
			require.Equal(t, edited, h.dir.Tree())
			h.exits(0, "verify", "--data")
		})
	}
}
