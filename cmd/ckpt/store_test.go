package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/migrations"
)

func (h *harness) walkStore(visit func(path string, info fs.FileInfo)) {
	require.NoError(h.t, filepath.Walk(h.store.Path, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return err
	}))
}

func TestStoreIsPrivateToItsOwner(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write(".env", "secret")
	h.create()
	h.dir.Remove(".env")
	h.exits(0, "rollback")

	h.walkStore(func(path string, info fs.FileInfo) {
		want := fs.FileMode(0o600)
		if info.IsDir() {
			want = fs.ModeDir | 0o700
		}
		require.Equal(t, want, info.Mode(), path)
	})
}

func TestNewerStoreIsRefusedAndNotTouched(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("a", "saved")
	h.create()
	h.dir.Write("a", "edited")
	require.NoError(t, layout.Store(h.store.Path).WriteFormat(migrations.Current()+1))
	before := h.store.Tree()

	for _, command := range []string{"create", "rollback", "list"} {
		out := h.exits(1, command)
		require.Empty(t, out.stdout)
		require.Contains(t, out.stderr, "this ckpt reads only formats up to")
		require.Contains(t, out.stderr, "hint: install a newer ckpt")
	}
	require.Regexp(t, `^:\d+\n$`, h.exits(0, "__complete", "rollback", "").stdout)
	require.Equal(t, before, h.store.Tree())
	require.Equal(t, "edited", h.dir.Read("a"))
}

func TestDamagedPackExits4AndChangesNoFile(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(path string, content []byte) error{
		"removed":   func(path string, _ []byte) error { return os.Remove(path) },
		"truncated": func(path string, content []byte) error { return os.Truncate(path, int64(len(content)/2)) },
		"rotted": func(path string, content []byte) error {
			content[len(content)/2] ^= 1
			return os.WriteFile(path, content, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t)
			h.dir.Write("a", testkit.Noise(1, 32<<10))
			h.create()
			packs, err := filepath.Glob(h.store.At("packs/*" + layout.PackSuffix))
			require.NoError(t, err)
			require.Len(t, packs, 1)
			content, err := os.ReadFile(packs[0])
			require.NoError(t, err)
			require.NoError(t, damage(packs[0], content))
			h.dir.Write("a", "edited")
			h.dir.Write("new", "work")
			before := h.dir.Tree()

			for _, args := range [][]string{{"rollback", "1"}, {"fork", "1", "../copy"}} {
				out := h.exits(4, args...)
				require.Empty(t, out.stdout)
				require.Contains(t, out.stderr, "the store is damaged")
				require.Contains(t, out.stderr, filepath.Base(packs[0]))
				require.Contains(t, out.stderr, "hint: ")
			}
			require.Equal(t, before, h.dir.Tree())
			require.NoDirExists(t, h.dir.At("../copy"))
		})
	}
}

func TestMissingDatabaseIsDamageAndNotAnEmptyStore(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create()
	database := layout.Store(h.store.Path).Database()
	require.NoError(t, os.Remove(database))

	for _, args := range [][]string{{"create"}, {"list"}, {"list", "--all"}} {
		out := h.exits(4, args...)
		require.Empty(t, out.stdout)
		require.Contains(t, out.stderr, database+" is missing")
	}
	require.NoFileExists(t, database)
}

func TestStoreThatCannotBeMadePointsToAnother(t *testing.T) {
	t.Parallel()
	if !testkit.Unprivileged(t) {
		return
	}
	h := newHarness(t)
	h.dir.Mkdir("../closed")
	h.dir.Chmod("../closed", 0o555)

	out := h.exits(1, "create", "--store", "../closed/store")
	require.Empty(t, out.stdout)
	require.Contains(t, out.stderr, "permission denied")
	require.Contains(t, out.stderr, "hint: choose a folder that you can write with --store DIR or CKPT_STORE")
}

func TestReadOnlyStoreCanBeListedButRollsNothingBack(t *testing.T) {
	t.Parallel()
	if !testkit.Unprivileged(t) {
		return
	}
	h := newHarness(t)
	h.dir.Write("a", "saved")
	h.create()
	h.dir.Write("a", "edited")
	before := h.dir.Tree()
	h.walkStore(func(path string, info fs.FileInfo) { require.NoError(t, os.Chmod(path, info.Mode()&^0o200)) })

	for _, args := range [][]string{{"create"}, {"rollback"}, {"tag", "green"}, {"discard", "1"}} {
		out := h.exits(1, args...)
		require.Empty(t, out.stdout)
		require.Contains(t, out.stderr, "permission denied")
		require.Contains(t, out.stderr, "hint: choose a folder that you can write")
	}
	require.Equal(t, before, h.dir.Tree())
	require.Len(t, h.list(), 1)
}
