package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
)

func newHarnessOnLoopDisk(t *testing.T) (*harness, *loopDisk) {
	disk, h := newLoopDisk(t), newHarness(t)
	h.putStoreOn(disk.Dir)
	h.putDirOn(disk.Dir)
	disk.sync()
	return h, disk
}

// Without this, the other tests could pass on a disk that forgets nothing.
func TestPowerCutLosesWhatWasNotSynced(t *testing.T) {
	disk := newLoopDisk(t)
	disk.Write("synced", "old")
	disk.sync()
	disk.Write("unsynced", "new")
	disk.Remove("synced")

	disk.cutPower()
	require.False(t, disk.Exists("unsynced"))
	require.Equal(t, "old", disk.Read("synced"))
}

func TestPowerCutRightAfterACommandTakesNothingBack(t *testing.T) {
	h, disk := newHarnessOnLoopDisk(t)
	write := func(version byte) testkit.Tree {
		for i := range byte(20) {
			h.dir.Write(fmt.Sprintf("folder%d/file%d", i%3, i+version), testkit.Noise(version+i, 5000))
		}
		return h.dir.Tree()
	}
	cutAfter := func(args ...string) {
		h.exits(0, args...)
		disk.cutPower()
		require.Equal(t, outcome{stderr: "nothing to recover\n"}, h.run("recover"), args)
		h.exits(0, "verify", "--data")
	}

	// Nobody has synced these files, and this create also makes the store.
	first := write(0)
	cutAfter("create")
	require.Equal(t, first, h.forked("1"))
	cutAfter("rollback", "1")
	require.Equal(t, first, h.dir.Tree())

	h.dir.Remove("folder0")
	edited := write(10)
	cutAfter("rollback", "1")
	require.Equal(t, first, h.dir.Tree())
	cutAfter("undo")
	require.Equal(t, edited, h.dir.Tree())

	cutAfter("tag", "green")
	cutAfter("discard", "1")
	cutAfter("gc")
	h.exits(1, "rollback", "1")
	require.Equal(t, edited, h.forked("green"))
}

func TestPowerCutsAtRandomLoseNoCheckpointAndLeaveNoRollbackHalfDone(t *testing.T) {
	const rounds, cutsEach = 40, 5
	h, disk := newHarnessOnLoopDisk(t)
	w := newWorker(h, 0)
	// The old state is only defined if the test's own edits are on the disk.
	disk.sync()
	w.edited = disk.sync
	w.crashed = func() {
		disk.cutPower()
		w.counts["power cuts in mid-command"]++
	}
	defer func() { t.Log(summary(w)) }()

	for range rounds {
		w.harness = w.within(t)
		w.workUntilKilled(cutsEach)
		w.step()
		disk.cutPower()
		w.counts["power cuts right after a command"]++

		require.Equal(t, outcome{stderr: "nothing to recover\n"}, w.run("recover"))
		w.audit()
		w.exits(0, "verify", "--data")
	}
}
