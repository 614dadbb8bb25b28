package store_test

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
)

const deadWritersToken = "locks/writers/01ARZ3NDEKTSV4RRFFQ69G5FAW"

func (f fixture) leaveADeadWriter() {
	f.storeDir().Write(deadWritersPack, "unfinished")
	// Locks lie on the real disk, wherever the packs do.
	require.NoError(f.t, os.WriteFile(f.storeDir().At(deadWritersToken), nil, 0o600))
}

func (f fixture) writersFiles() []os.DirEntry {
	files, err := os.ReadDir(f.files.WriterLocks())
	require.NoError(f.t, err)
	return files
}

func TestCreateRemovesWhatADeadWriterLeftEvenIfNothingHasChanged(t *testing.T) {
	t.Parallel()
	for _, opts := range []fsdir.CreateOptions{{}, {IfChanged: true}} {
		f := newFixture(t)
		f.create("one")
		f.leaveADeadWriter()

		_, err := f.h.Create(t.Context(), f.dir.Path, opts)

		require.NoError(t, err)
		require.NotContains(t, f.packs(), deadWritersPack)
		require.Empty(t, f.writersFiles())
	}
}

func TestCreateAndCollectLeaveALiveWriterAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create("one")
	const writer = "01ARZ3NDEKTSV4RRFFQ69G5FAX"
	const livePack = "packs/01ARZ3NDEKTSV4RRFFQ69G5FAY." + writer + ".tmp"
	token := filepath.Join(f.files.WriterLocks(), writer)
	release, _, err := lock.Token(token)
	require.NoError(t, err)
	defer release()
	f.storeDir().Write(livePack, "under way")
	f.leaveADeadWriter()

	f.create("two")
	f.collect()

	require.Contains(t, f.packs(), livePack)
	require.NotContains(t, f.packs(), deadWritersPack)
	require.True(t, lock.Held(token))
}

func TestDryRunOfRecoverLeavesTheSignThatAWriterDied(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create("one")
	f.leaveADeadWriter()

	res, err := f.h.RecoverAll(t.Context(), fsdir.RecoverOptions{DryRun: true})
	require.NoError(t, err)
	require.Equal(t, []string{f.storeDir().At(deadWritersPack)}, res.Leftovers)
	f.create("two")

	require.NotContains(t, f.packs(), deadWritersPack)
}

func TestCreateListsThePacksOnlyAfterAWriterHasDied(t *testing.T) {
	t.Parallel()
	f, disk := newFaultyFixture(t)
	f.create("one")
	var listings atomic.Int64
	disk.Before = func(op faultfs.Op) error {
		if op.Name == "readdir" && op.Path == f.files.Packs() {
			listings.Add(1)
		}
		return nil
	}

	f.create("two")
	require.Zero(t, listings.Load())

	f.leaveADeadWriter()
	f.create("three")
	f.create("four")
	require.EqualValues(t, 1, listings.Load())
}

func TestLeftoverThatCannotBeRemovedFailsNoCreateAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	f, disk := newFaultyFixture(t)
	f.create("one")
	f.leaveADeadWriter()
	disk.Before = func(op faultfs.Op) error {
		if op.Writes && op.Path == f.storeDir().At(deadWritersPack) {
			return syscall.EIO
		}
		return nil
	}

	f.create("two")
	require.True(t, f.storeDir().Exists(deadWritersPack))

	disk.Before = nil
	f.create("three")
	require.False(t, f.storeDir().Exists(deadWritersPack))
}

func TestPinsKeepObjectsOnlyWhileTheirWriterLives(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.discard(f.saveBlob("one", 1).Checkpoint)
	id := object.Sum([]byte(testkit.Noise(1, blob)))
	release, _, err := lock.Token(f.storeDir().At(deadWritersToken))
	require.NoError(t, err)
	f.storeDir().Write(deadWritersToken+".pins", string(id[:])+"torn")

	f.collect()
	require.Greater(t, f.packBytes(), int64(blob))

	release()
	f.collect()
	require.Less(t, f.packBytes(), int64(blob/10))
	require.Empty(t, f.writersFiles())
}

func TestCollectDeletesNothingIfPinsCannotBeRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.discard(f.saveBlob("one", 1).Checkpoint)
	release, _, err := lock.Token(f.storeDir().At(deadWritersToken))
	require.NoError(t, err)
	defer release()
	f.storeDir().Mkdir(deadWritersToken + ".pins")
	before := f.packs()

	_, err = f.st.Collect(t.Context())

	require.ErrorContains(t, err, "nothing was deleted")
	require.Equal(t, before, f.packs())
}
