package store_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// kept is a store whose packs are large enough that a collection keeps them,
// and with them the records at their ends.
type kept struct {
	testkit.Dir
	t  *testing.T
	st *store.Store
}

func newKept(t *testing.T, opts ...store.Option) kept {
	k := kept{Dir: testkit.TempDir(t), t: t}
	var err error
	k.st, err = store.Open(k.At("store"), opts...)
	require.NoError(t, err)
	return k
}

func (k kept) save(dir string, opts fsdir.CreateOptions) ulid.ULID {
	cp, err := fsdir.New(k.st).Create(k.t.Context(), k.At(dir), opts)
	require.NoError(k.t, err)
	return cp.ID
}

func (k kept) collect() store.CollectResult {
	res, err := k.st.Collect(k.t.Context())
	require.NoError(k.t, err)
	return res
}

func (k kept) list() []store.Checkpoint {
	all, err := k.st.List(k.t.Context(), store.ListOptions{})
	require.NoError(k.t, err)
	return all
}

func (k kept) rebuild() store.RepairResult {
	k.Remove("store/meta.db")
	res, err := k.st.Repair(k.t.Context())
	require.NoError(k.t, err)
	return res
}

func TestSnapshotThatLacksAPartDoesNotHideEarlierRecords(t *testing.T) {
	t.Parallel()
	k := newKept(t)
	k.Write("d/big", testkit.Noise(1, 5<<20))
	k.save("d", fsdir.CreateOptions{})
	k.collect()
	want := k.list()
	packs, err := filepath.Glob(k.At("store/packs/*"))
	require.NoError(t, err)
	snapshot := slices.Max(packs)
	data, err := os.ReadFile(snapshot)
	require.NoError(t, err)
	data[len(data)-30] ^= 1
	require.NoError(t, os.WriteFile(snapshot, data, 0o600))

	require.False(t, k.rebuild().Incomplete)
	require.Equal(t, want, k.list())
}

func TestHistoryThatGaveWayToAMoveStaysDiscarded(t *testing.T) {
	t.Parallel()
	k := newKept(t)
	k.Write("old/big", testkit.Noise(1, 5<<20))
	k.Write("new/big", k.Read("old/big"))
	require.NoError(t, k.st.Discard(t.Context(), k.At("new"), k.save("new", fsdir.CreateOptions{})))
	k.save("old", fsdir.CreateOptions{})
	_, err := k.st.MoveDir(t.Context(), k.At("old"), k.At("new"))
	require.NoError(t, err)
	k.collect()
	want := k.list()
	k.rebuild()
	require.Equal(t, want, k.list())
}

func TestCheckpointsThatAnOlderDatabaseMissedAreAdoptedEvenAfterItHasCaughtUp(t *testing.T) {
	t.Parallel()
	k := newKept(t)
	k.Write("d/big", testkit.Noise(1, 5<<20))
	k.save("d", fsdir.CreateOptions{})
	older := k.Read("store/meta.db")
	k.Write("d/precious", "only copy")
	id := k.save("d", fsdir.CreateOptions{Tags: []string{"keep"}})
	k.collect()
	k.Write("store/meta.db", older)
	k.Remove("d/precious")
	k.save("d", fsdir.CreateOptions{})
	k.save("d", fsdir.CreateOptions{})

	require.Equal(t, 1, k.collect().Adopted)
	cp, err := k.st.Resolve(t.Context(), k.At("d"), "keep")
	require.NoError(t, err)
	require.Equal(t, id, cp.ID)
}

// nearlyFull has room only for small writes.
type nearlyFull struct {
	afero.Fs
	full *atomic.Bool
}

type smallWrites struct{ afero.File }

func (c nearlyFull) OpenFile(path string, flag int, perm os.FileMode) (afero.File, error) {
	f, err := c.Fs.OpenFile(path, flag, perm)
	if err == nil && c.full.Load() {
		f = smallWrites{f}
	}
	return f, err
}

func (f smallWrites) Write(p []byte) (int, error) {
	if len(p) > 4096 {
		return 0, syscall.ENOSPC
	}
	return f.File.Write(p)
}

func TestCollectFreesDeadPacksWhenThereIsNoRoomForASnapshot(t *testing.T) {
	t.Parallel()
	disk := nearlyFull{afero.NewOsFs(), new(atomic.Bool)}
	k := newKept(t, store.WithFs(disk))
	k.Write("d/big", testkit.Noise(1, 1<<20))
	dead := k.save("d", fsdir.CreateOptions{})
	k.Remove("d/big")
	k.save("d", fsdir.CreateOptions{Message: testkit.Noise(2, 16<<10)})
	require.NoError(t, k.st.Discard(t.Context(), k.At("d"), dead))
	want := k.list()

	disk.full.Store(true)
	res := k.collect()
	require.Greater(t, res.Freed, int64(900<<10))
	require.Contains(t, strings.Join(res.Warnings, ""), "the disk is full")
	disk.full.Store(false)
	require.False(t, k.rebuild().Incomplete)
	require.Equal(t, want, k.list())
}

func TestRecoveryRemovesAHalfWrittenDatabase(t *testing.T) {
	t.Parallel()
	k := newKept(t)
	k.Write("store/meta.db.tmp", "half")
	res, err := fsdir.New(k.st).RecoverAll(t.Context(), fsdir.RecoverOptions{})
	require.NoError(t, err)
	require.Equal(t, []string{k.At("store/meta.db.tmp")}, res.Leftovers)
	require.False(t, k.Exists("store/meta.db.tmp"))
}
