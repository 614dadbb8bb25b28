package remote_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
)

func (m *machine) storeIsHeld() bool { return lock.Busy(layout.Store(m.st.Path()).StoreLock()) }

// collectAtEveryWait has a collection run before each operation on the remote. A
// transfer that held the store there would never end, so that is checked first.
func (m *machine) collectAtEveryWait(remote *faultfs.Fs) {
	var one sync.Mutex
	remote.Before = func(op faultfs.Op) error {
		one.Lock()
		defer one.Unlock()
		if !assert.False(m.t, m.storeIsHeld(), "at %s %s", op.Name, op.Path) {
			return assert.AnError
		}
		_, err := m.st.Collect(m.t.Context())
		return err
	}
}

func TestTransferNeverHoldsTheStoreWhileItWaitsAndSurvivesCollections(t *testing.T) {
	t.Parallel()
	from, to, fs := newMachine(t), newMachine(t), faultfs.New()
	p := onFaultFs(t, fs)
	one, two := twoCheckpoints(from)
	from.collectAtEveryWait(fs)
	from.push(p, one)
	from.push(p, two)

	fs.Before = nil
	first := to.pull(p, one.ID.String()).Checkpoints[0]
	// Once the pull has found the large file in the store, no checkpoint needs it.
	var packReads atomic.Int64
	to.collectAtEveryWait(fs)
	collect := fs.Before
	fs.Before = func(op faultfs.Op) error {
		const folders = 1 // the request that brings them all
		if op.Name == "read" && strings.Contains(op.Path, "/packs/") && packReads.Add(1) == folders+1 {
			assert.NoError(t, to.st.Discard(t.Context(), first.Dir, first.ID))
		}
		return collect(op)
	}

	res := to.pull(p, two.ID.String())

	require.Len(t, to.list(), 1)
	require.Less(t, res.Received, int64(10<<10))
	to.restores(two)
}

func TestCollectionKeepsWhatAPullUnderWayHasSaved(t *testing.T) {
	t.Parallel()
	from, to, fs := newMachine(t), newMachine(t), faultfs.New()
	const size = 80 << 20
	from.Write("large", testkit.Noise(1, size))
	cp, p := from.save(), onFaultFs(t, fs)
	from.push(p, cp)

	var collected atomic.Bool
	fs.Before = func(faultfs.Op) error {
		if len(packsOf(to)) == 0 || collected.Swap(true) {
			return nil
		}
		_, err := to.st.Collect(t.Context())
		return err
	}
	res := to.pull(p)

	require.True(t, collected.Load())
	require.InDelta(t, size, res.Received, size/100)
	to.restores(cp)
}
