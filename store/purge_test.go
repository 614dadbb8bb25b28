package store_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// secret does not compress, so it can be searched for in the store's files.
var secret = testkit.Noise(7, 300)

func (f fixture) purge(paths ...string) store.PurgeResult {
	f.t.Helper()
	res, err := f.st.Purge(f.t.Context(), f.dir.Path, paths, store.PurgeOptions{})
	require.NoError(f.t, err)
	_, err = f.st.Verify(f.t.Context(), store.VerifyOptions{Data: true})
	require.NoError(f.t, err)
	return res
}

func (f fixture) storeHas(content string) bool {
	files := f.storeDir()
	for path := range files.Tree() {
		if files.Stat(path).Mode().IsRegular() && strings.Contains(files.Read(path), content) {
			return true
		}
	}
	return false
}

func TestPurgeTakesTheBytesOutAndKeepsIDsAndTags(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	earlier := f.create("before the secret")
	f.dir.Write("ballast", testkit.Noise(1, 5<<20)) // beside which a collection would not bother
	f.dir.Write("config/keys/old", secret)
	f.dir.Symlink("old", "config/keys/link")
	first := f.create("first", "green")
	f.dir.Write("config/keys/old", secret+"edited")
	f.dir.Write("config/keys/new", testkit.Noise(2, 1<<20))
	f.create("second")
	f.storeDir().Write("damaged/01/meta.db", secret)
	f.storeDir().Write("meta.db.format-1", secret)

	dry, err := f.st.Purge(t.Context(), f.dir.Path, []string{"config/keys"}, store.PurgeOptions{DryRun: true})
	require.NoError(t, err)
	require.True(t, f.storeHas(secret))
	res := f.purge("config/keys/")
	require.False(t, f.storeHas(secret))
	require.False(t, f.storeHas(testkit.Noise(2, 1<<20)[5000:5100]))
	require.Equal(t, []store.PurgedPath{{Path: "config/keys", Checkpoints: 2, Versions: 3, Bytes: 606 + 1<<20}}, res.Paths)
	require.Equal(t, []string{f.files.SetAside(), f.files.Database() + ".format-1"}, res.Copies)
	require.Equal(t, []store.Elsewhere{{Kind: "disk", Where: f.dir.At("config/keys")}}, res.Elsewhere)
	require.Equal(t, res.Paths, dry.Paths)

	green := f.resolve("green")
	require.Equal(t, first.ID, green.ID)
	require.Equal(t, store.Counts{Files: 2, Folders: 1, Bytes: int64(len("first")) + 5<<20, Changed: 4, Excluded: 1}, green.Counts)
	require.ErrorContains(t, f.st.Cat(t.Context(), first.ID, "config/keys/old", io.Discard), "it was purged")
	require.Empty(t, f.purge("config/keys/old").Paths, "to run it again is no error")

	// Not even a checkpoint from before it was there deletes it, or saves it on the way.
	f.storeDir().Remove("meta.db")
	_, err = f.st.Repair(t.Context())
	require.NoError(t, err)
	for _, cp := range []store.Checkpoint{first, earlier} {
		f.rollback(cp)
		require.Equal(t, secret+"edited", f.dir.Read("config/keys/old"))
	}
	require.False(t, f.dir.Exists("ballast"))
	require.False(t, f.storeHas(secret))
}

func TestUndoAfterAPurgeTakesBackAllElse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	cp := f.create("clean")
	f.dir.Write("sub/key", secret)
	f.dir.Write("sub/work", "wanted")
	f.rollback(cp)
	f.purge("sub/key")
	require.False(t, f.storeHas(secret))
	_, err := f.h.Undo(t.Context(), f.dir.Path, fsdir.UndoOptions{})
	require.NoError(t, err)
	require.Equal(t, "wanted", f.dir.Read("sub/work"))
	require.False(t, f.dir.Exists("sub/key"))
}

func TestPurgeNamesWhereTheContentStillIs(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	large := testkit.Noise(3, 2<<20)
	f.dir.Write("key", secret)
	f.dir.Write("copy", secret)
	f.dir.Write("large", large)
	f.dir.Write("longer", large+"more")
	for _, path := range []string{"loose", "packed"} {
		nested := f.dir.Sub(path)
		nested.Write("committed", secret)
		nested.Git("init", "--template=")
		nested.Git("add", ".")
		nested.Remove("committed")
	}
	f.dir.Sub("packed").Git("gc", "--quiet")
	f.create("all")
	other := f.beside("other")
	other.dir.Write("theirs", secret)
	other.create("theirs")
	f.dir.Git("init", "--template=")
	f.dir.Git("add", "key")
	f.dir.Git("gc", "--quiet")
	for _, path := range []string{"key", "large", "loose", "packed"} {
		f.dir.Remove(path)
	}
	require.ElementsMatch(t, []store.Elsewhere{
		{Kind: "path", Where: f.dir.At("copy")},
		{Kind: "path", Where: f.dir.At("longer")},
		{Kind: "path", Where: other.dir.At("theirs")},
		{Kind: "git", Where: f.dir.At("loose/.git")},
		{Kind: "git", Where: f.dir.At("packed/.git")},
		{Kind: "git", Where: f.dir.At(".git")},
	}, f.purge("key", "large").Elsewhere)
}

func TestPurgeTakesAllFilesOfADatabase(t *testing.T) {
	t.Parallel()
	for _, named := range []string{"db", "db-wal"} {
		f := newFixture(t)
		f.dir.Write("db", fmt.Sprintf("SQLite format 3\x00%496s", ""))
		f.dir.Write("db-wal", secret)
		f.create("with a log")
		res := f.purge(named)
		require.Len(t, res.Paths, 2)
		require.Equal(t, []store.Elsewhere{{Kind: "disk", Where: f.dir.At("db")}}, res.Elsewhere)
		require.False(t, f.storeHas(secret))
	}
}

func TestPurgeOfAnUnknownPathFailsButErasesWhatWasDiscarded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.dir.Write("ballast", testkit.Noise(1, 5<<20))
	f.dir.Write("key", secret)
	leaked := f.create("leaked")
	f.dir.Remove("key")
	f.create("clean")
	f.discard(leaked)
	_, err := f.st.Purge(t.Context(), f.dir.Path, []string{"key"}, store.PurgeOptions{})
	require.ErrorIs(t, err, store.ErrNotFound)
	require.False(t, f.storeHas(secret))

	for _, paths := range [][]string{nil, {"."}, {"../key"}, {""}, {"/key"}} {
		_, err := f.st.Purge(t.Context(), f.dir.Path, paths, store.PurgeOptions{})
		require.ErrorIs(t, err, store.ErrInvalid, paths)
	}
}

func TestPurgeWaitsForAnUnfinishedRollback(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	cp := f.create("first")
	intent := meta.Intent{ID: meta.NewID(), Path: meta.Text(f.dir.Path), Action: "rollback", Target: cp.ID}
	require.NoError(t, engine.Of(f.st).Commit(t.Context(), meta.PutIntent(intent), meta.PutPlan{Intent: intent.ID}))
	_, err := f.st.Purge(t.Context(), f.dir.Path, []string{"file"}, store.PurgeOptions{})
	require.ErrorIs(t, err, store.ErrInUse)
}

func TestPurgeOfARepositoryDropsItsSavedState(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.dir.Git("init", "--template=")
	f.dir.Git("commit", "--allow-empty", "-m", "first")
	f.dir.Write(".git/key", secret)
	cp := f.create("first")
	f.dir.Git("branch", "idea")
	_, err := f.h.Rollback(t.Context(), f.dir.Path, cp.ID, fsdir.RollbackOptions{Git: true})
	require.NoError(t, err)
	require.True(t, f.storeHas(secret))

	require.Equal(t, []store.PurgedPath{{Path: ".git", Checkpoints: 2}}, f.purge(".git").Paths)
	require.False(t, f.storeHas(secret))
	require.Empty(t, f.resolve("1").Repositories)
	res, err := f.h.Undo(t.Context(), f.dir.Path, fsdir.UndoOptions{})
	require.NoError(t, err)
	require.Equal(t, []fsdir.Note{{Path: ".git", Reason: "its earlier state was purged"}}, res.Kept)
}
