package a2a_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/a2a"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

// content is what a result has of files.
type content struct {
	Content    *string
	Bytes      []byte `json:"content_base64"`
	More       bool
	Patch      string
	PatchBytes []byte `json:"patch_base64"`
}

func TestCatReturnsAFileWholeOrInParts(t *testing.T) {
	w := newWorld(t)
	large := strings.Repeat("0123456789", 110_000)
	w.work.Write("large", large)
	w.work.Write("latin", "caf\xe9")
	w.work.Write("empty", "")
	w.create(nil)
	w.work.Write("file", "edited")
	cat := func(params obj) content { return do[content](w, "checkpoint.cat", params) }

	assert.Equal(t, content{Content: new("one"), Bytes: []byte("one")}, cat(obj{"path": "file"}))
	assert.Equal(t, content{Bytes: []byte("caf\xe9")}, cat(obj{"path": "latin", "ref": "1"}))
	assert.Equal(t, content{Content: new(""), Bytes: []byte{}}, cat(obj{"path": "empty"}))
	assert.Equal(t, content{Content: new("345"), Bytes: []byte("345"), More: true}, cat(obj{"path": "large", "offset": 500_003, "length": 3}))
	assert.Equal(t, large[100_000:], string(cat(obj{"path": "large", "offset": 100_000}).Bytes))
	assert.False(t, cat(obj{"path": "file", "length": 3}).More)

	w.fails(a2a.TooLarge, "checkpoint.cat", obj{"path": "large"})
	w.fails(a2a.TooLarge, "checkpoint.cat", obj{"path": "file", "length": 1<<20 + 1})
	w.fails(a2a.NotFound, "checkpoint.cat", obj{"path": "missing"})
	w.fails(a2a.InvalidParams, "checkpoint.cat", obj{"path": "file", "ref": "@turn"})
	w.top.Write("secret", "x")
	w.fails(a2a.InvalidParams, "checkpoint.cat", obj{"path": "."})
	w.fails(a2a.NotFound, "checkpoint.cat", obj{"path": "../secret"})
	w.fails(a2a.NotFound, "checkpoint.cat", obj{"path": w.top.At("secret")})
}

func TestDiffReturnsAPatchThatKeepsEveryByte(t *testing.T) {
	w := newWorld(t)
	w.create(nil)
	w.work.Write("file", "two\n")
	assert.Zero(t, do[content](w, "checkpoint.diff", nil))
	assert.Contains(t, do[content](w, "checkpoint.diff", obj{"patch": true}).Patch, "+two\n")

	w.work.Write("file", "caf\xe9\n")
	exact := do[content](w, "checkpoint.diff", obj{"patch": true})
	assert.Empty(t, exact.Patch)
	assert.Contains(t, string(exact.PatchBytes), "+caf\xe9\n")

	w.work.Write("large", strings.Repeat("a line\n", 200_000))
	w.fails(a2a.TooLarge, "checkpoint.diff", obj{"patch": true})
	assert.Equal(t, exact, do[content](w, "checkpoint.diff", obj{"patch": true, "paths": []string{"file"}}))
}

func TestTheContentOfFilesStaysOutOfATasksRecord(t *testing.T) {
	w := newWorld(t)
	const secret = "a secret that a purge must reach"
	w.work.Write("file", secret)
	w.create(nil)
	s := w.serve()
	task := s.send(request("checkpoint.cat", obj{"path": "file"}))
	assert.Equal(t, secret, *resultOf[content](t, task).Content)
	assert.Equal(t, secret, *resultOf[content](t, s.get(task.ID)).Content)
	listed := s.send(request("checkpoint.list", nil))
	s.stop()

	for path := range w.top.Sub("store").Tree() {
		if strings.HasSuffix(path, ".db") {
			assert.NotContains(t, w.top.Read("store/"+path), secret)
		}
	}
	later := w.serve()
	assert.Equal(t, proto.TaskStateCompleted, later.get(task.ID).Status.State)
	assert.Contains(t, later.get(task.ID).Artifacts[0].Parts[0].Text(), "send the request again")
	assert.Len(t, resultOf[[]store.Checkpoint](t, later.get(listed.ID)), 1)
}

func TestListTakesTheFiltersOfTheCommand(t *testing.T) {
	w := newWorld(t)
	w.create(obj{"labels": obj{"by": "one"}})
	w.work.Write("other", "x")
	w.create(obj{"labels": obj{"by": "two"}})
	numbers := func(params obj) (all string) {
		for _, cp := range do[[]store.Checkpoint](w, "checkpoint.list", params) {
			all += fmt.Sprint(cp.Number)
		}
		return all
	}
	assert.Equal(t, "1", numbers(obj{"labels": obj{"by": "one"}}))
	assert.Equal(t, "2", numbers(obj{"paths": []string{"other"}}))
	assert.Equal(t, "21", numbers(obj{"since": "1h"}))
	assert.Empty(t, numbers(obj{"since": "2999-01-01"}))
	assert.JSONEq(t, "[]", string(do[json.RawMessage](w, "checkpoint.list", obj{"turns": true})))

	w.fails(a2a.InvalidParams, "checkpoint.list", obj{"since": "lately"})
	w.fails(a2a.InvalidParams, "checkpoint.list", obj{"turns": true, "labels": obj{"by": "one"}})
	w.fails(a2a.NotFound, "checkpoint.list", obj{"conversation": "none"})
	w.fails(a2a.NotFound, "checkpoint.diff", obj{"from": "@turn"})
}

func TestRevertTakesOneStepBackAndKeepsLaterWork(t *testing.T) {
	w := newWorld(t)
	w.work.Write("file", "a\nb\nc\nd\n")
	w.create(nil)
	w.work.Write("file", "A\nb\nc\nd\n")
	w.create(nil)
	w.work.Write("file", "A\nb\nc\nD\n")
	assert.Contains(t, do[content](w, "checkpoint.revert", obj{"ref": "2", "dry_run": true, "patch": true}).Patch, "-A\n+a\n")
	assert.Equal(t, "revert", do[fsdir.RollbackResult](w, "checkpoint.revert", obj{"ref": "2"}).Action)
	assert.Equal(t, "a\nb\nc\nD\n", w.work.Read("file"))

	w.work.Write("file", "mine\nb\nc\nD\n")
	_, conflict := w.fails(a2a.Conflict, "checkpoint.revert", obj{"ref": "1..2"})
	assert.ErrorContains(t, &conflict, "file")
	assert.Len(t, do[fsdir.RollbackResult](w, "checkpoint.revert", obj{"ref": "2", "markers": true}).Conflicts, 1)
	for _, params := range []obj{{"ref": "2..1"}, {"ref": "2", "patch": true}, {"ref": "2", "markers": true, "force": true}} {
		w.fails(a2a.InvalidParams, "checkpoint.revert", params)
	}
}

func TestGitsStateGoesBackOnlyIfAskedFor(t *testing.T) {
	w := newWorld(t)
	w.work.Git("init")
	w.work.Git("commit", "--allow-empty", "-m", "first")
	w.create(nil)
	w.work.Git("branch", "made")
	w.create(nil)
	assert.Len(t, do[fsdir.CompareResult](w, "checkpoint.diff", obj{"from": "1", "git": true}).Git, 1)
	do[none](w, "checkpoint.fork", obj{"new_dir": "copy", "git": true})
	assert.Contains(t, w.work.Sub("copy").Git("branch"), "made")

	for operation, ref := range map[string]string{"checkpoint.rollback": "1", "checkpoint.revert": "2"} {
		params := obj{"ref": ref, "leave": []string{"copy"}}
		do[none](w, operation, params)
		assert.Contains(t, w.work.Git("branch"), "made")
		params["git"] = true
		do[none](w, operation, params)
		assert.NotContains(t, w.work.Git("branch"), "made")
		w.work.Git("branch", "made")
	}
}

func TestForksAreMadeAndMergedOnlyInsideTheRoots(t *testing.T) {
	all := newWorld(t).rooted(".")
	all.create(obj{"dir": "work"})
	all.top.Write("other/secret", "x")
	all.create(obj{"dir": "other", "tags": []string{"theirs"}})
	do[none](all, "checkpoint.fork", obj{"dir": "work", "new_dir": "beside"})
	do[none](all, "checkpoint.fork", obj{"dir": "other", "new_dir": "work/of-other"})

	w := all.rooted("work")
	w.work.Symlink("../beside", "link")
	for _, dir := range []string{"../beside", "../new", "link", "link/new"} {
		w.fails(a2a.Forbidden, "checkpoint.fork", obj{"new_dir": dir})
		w.fails(a2a.Forbidden, "checkpoint.merge", obj{"forks": []string{dir}})
	}
	w.fails(a2a.NotFound, "checkpoint.fork", obj{"ref": "theirs", "new_dir": "copy"})
	w.fails(a2a.InvalidParams, "checkpoint.fork", obj{"new_dir": ""})
	w.fails(a2a.InvalidParams, "checkpoint.merge", obj{"forks": []string{}})
	_, foreign := w.fails(a2a.NotFound, "checkpoint.merge", obj{"forks": []string{"of-other"}})
	assert.NotContains(t, foreign.Error(), all.top.At("other"))

	require.Equal(t, w.work.At("copy"), do[fsdir.RollbackResult](w, "checkpoint.fork", obj{"new_dir": "copy"}).Dir)
	w.work.Write("copy/file", "from the fork")
	do[none](w, "checkpoint.merge", obj{"forks": []string{"copy"}})
	assert.Equal(t, "from the fork", w.work.Read("file"))
}
