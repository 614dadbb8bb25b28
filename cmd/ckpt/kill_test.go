package main

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRandomKillsLoseNoCheckpointAndLeaveNoRollbackHalfDone(t *testing.T) {
	t.Parallel()
	rounds, killsEach := 2, 3
	if *torture {
		rounds, killsEach = 20, 10
	}
	h := newHarness(t)
	workers := make([]*worker, 5)
	for i := range workers {
		workers[i] = newWorker(h.beside(fmt.Sprint("worker", i)), uint64(i))
	}
	defer func() { t.Log(summary(workers...)) }()

	for round := 0; round < rounds && !t.Failed(); round++ {
		t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
			var all sync.WaitGroup
			for i, w := range workers {
				all.Go(func() {
					t.Run(fmt.Sprint("worker ", i), func(t *testing.T) {
						w.harness = w.within(t)
						w.workUntilKilled(killsEach)
						w.audit()
					})
				})
			}
			all.Wait()
			h := h.within(t)
			require.Equal(t, outcome{stderr: "nothing to recover\n"}, h.run("recover"))
			require.Empty(t, h.temporaryPacks())
			h.exits(0, "verify", "--data")
		})
	}
}
