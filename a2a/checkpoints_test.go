package a2a_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/a2a"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

func changed(changes []fsdir.Change) (paths []string) {
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

func TestCreateSavesWhatListShows(t *testing.T) {
	w := newWorld(t)
	first := w.create(obj{"message": "m", "tags": []string{"good"}, "labels": obj{"k": "v"}})
	assert.True(t, w.create(obj{"if_changed": true, "rehash": true}).Unchanged)
	all := w.list()
	require.Len(t, all, 1)
	assert.Equal(t, first.ID, all[0].ID)
	assert.Equal(t, "m", all[0].Message)
	assert.Equal(t, []string{"good"}, all[0].Tags)
	assert.Equal(t, map[string]string{"k": "v"}, all[0].Labels)

	w.fails(a2a.Conflict, "checkpoint.create", obj{"tags": []string{"good"}})
	second := w.create(obj{"tags": []string{"good"}, "force": true})
	latest := do[[]store.Checkpoint](w, "checkpoint.list", obj{"limit": 1})
	require.Len(t, latest, 1)
	assert.Equal(t, second.ID, latest[0].ID)
}

func TestADirectoryRemembersTheHandlerThatCreateNames(t *testing.T) {
	w := newWorld(t)
	w.work.Git("init")
	w.fails(a2a.NotFound, "checkpoint.create", obj{"handler": "nonesuch"})
	w.create(obj{"handler": "git-checkout"})
	assert.Equal(t, "git-checkout", w.create(nil).Handler)
}

func TestDiffComparesWithTheDiskOrAnotherCheckpoint(t *testing.T) {
	w := newWorld(t)
	w.create(nil)
	w.work.Write("a", "")
	w.create(nil)
	w.work.Write("b", "")
	diff := func(params obj) []string {
		return changed(do[fsdir.CompareResult](w, "checkpoint.diff", params).Changes)
	}
	assert.Equal(t, []string{"b"}, diff(nil))
	assert.Equal(t, []string{"a", "b"}, diff(obj{"from": "@~1"}))
	assert.Equal(t, []string{"a"}, diff(obj{"from": "1", "to": "2"}))
	assert.Equal(t, []string{"b"}, diff(obj{"from": "1", "paths": []string{"b"}}))
	w.fails(a2a.NotFound, "checkpoint.diff", obj{"to": "9"})
}

func TestRollbackRestoresAndUndoTakesItBack(t *testing.T) {
	w := newWorld(t)
	w.create(nil)
	w.fails(a2a.NotFound, "checkpoint.undo", nil)
	saved := w.work.Tree()
	w.work.Write("file", "edited")
	w.work.Write("new/deep", "x")
	edited := w.work.Tree()

	assert.Contains(t, changed(do[fsdir.RollbackResult](w, "checkpoint.rollback", obj{"dry_run": true}).Changes), "file")
	assert.Equal(t, edited, w.work.Tree())
	do[obj](w, "checkpoint.rollback", nil)
	assert.Equal(t, saved, w.work.Tree())
	do[obj](w, "checkpoint.undo", obj{"dry_run": true})
	assert.Equal(t, saved, w.work.Tree())

	w.work.Write("file", "later still")
	w.fails(a2a.Conflict, "checkpoint.undo", nil)
	do[obj](w, "checkpoint.undo", obj{"force": true})
	assert.Equal(t, edited, w.work.Tree())
}

func TestRollbackKeepsToPathsAndLeave(t *testing.T) {
	for _, params := range []obj{{"paths": []string{"file"}}, {"leave": []string{"new"}}} {
		w := newWorld(t)
		w.create(nil)
		w.work.Write("file", "edited")
		w.work.Write("new", "x")
		do[obj](w, "checkpoint.rollback", params)
		assert.Equal(t, "one", w.work.Read("file"))
		assert.True(t, w.work.Exists("new"))
	}
}

func TestDiscardForgetsAllItsCheckpointsOrNone(t *testing.T) {
	w := newWorld(t)
	first, second := w.create(nil), w.create(nil)
	w.fails(a2a.InvalidParams, "checkpoint.discard", obj{"refs": []string{}})
	w.fails(a2a.InvalidParams, "checkpoint.discard", obj{"refs": []string{""}})
	w.fails(a2a.NotFound, "checkpoint.discard", obj{"refs": []string{"1", "9"}})
	require.Len(t, w.list(), 2)
	assert.Len(t, do[[]store.Checkpoint](w, "checkpoint.discard", obj{"refs": []string{"1", first.ID.String()}}), 1)
	require.Len(t, w.list(), 1)
	assert.Equal(t, second.ID, w.list()[0].ID)
}

func TestVerifyNamesOnlyTheHurtCheckpointsUnderTheRoots(t *testing.T) {
	w := newWorld(t)
	other := w.rooted("secret")
	other.work.Write("private-name", "private")
	mine, theirs := w.create(nil), other.create(nil)
	assert.True(t, do[store.VerifyResult](w, "store.verify", obj{"data": true}).Data)

	packs, err := filepath.Glob(w.top.At("store/packs/*"))
	require.NoError(t, err)
	for _, pack := range packs {
		require.NoError(t, os.Remove(pack))
	}
	result, failure := w.fails(a2a.Damaged, "store.verify", nil)
	hurt := decode[store.VerifyResult](t, result).Hurt
	require.Len(t, hurt, 1)
	assert.Equal(t, mine.Dir, hurt[0].Dir)
	for _, hidden := range []string{theirs.Dir, theirs.ID.String(), "private-name"} {
		assert.NotContains(t, string(result)+failure.Error(), hidden)
	}
}
