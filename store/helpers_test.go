package store_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// fixture is a new store, and a directory of one file beside it.
type fixture struct {
	t     *testing.T
	st    *store.Store
	h     *fsdir.Handler
	files layout.Store
	dir   testkit.Dir
}

func newFixture(t *testing.T, opts ...store.Option) fixture {
	dir := testkit.TempDir(t)
	dir.Write("file", "content")
	st := open(t, filepath.Join(filepath.Dir(dir.Path), "store"), opts...)
	return fixture{t: t, st: st, h: fsdir.New(st), files: layout.Store(st.Path()), dir: dir}
}

func open(t *testing.T, path string, opts ...store.Option) *store.Store {
	t.Helper()
	st, err := store.Open(path, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, st.Close()) })
	return st
}

// beside returns the same store with another directory.
func (f fixture) beside(name string) fixture {
	f.dir = f.dir.Sub("../" + name)
	f.dir.Write("file", "content")
	return f
}

// storeDir returns the store's own folder.
func (f fixture) storeDir() testkit.Dir { return f.dir.Sub("../store") }

// create makes a checkpoint whose file holds its message.
func (f fixture) create(message string, tags ...string) store.Checkpoint {
	f.t.Helper()
	f.dir.Write("file", message)
	res, err := f.h.Create(f.t.Context(), f.dir.Path, fsdir.CreateOptions{Message: message, Tags: tags})
	require.NoError(f.t, err)
	return res.Checkpoint
}

func (f fixture) rollback(to store.Checkpoint) fsdir.RollbackResult {
	f.t.Helper()
	res, err := f.h.Rollback(f.t.Context(), f.dir.Path, to.ID, fsdir.RollbackOptions{})
	require.NoError(f.t, err)
	return res
}

func (f fixture) discard(cps ...store.Checkpoint) {
	f.t.Helper()
	for _, cp := range cps {
		require.NoError(f.t, f.st.Discard(f.t.Context(), f.dir.Path, cp.ID))
	}
}

func (f fixture) tag(name string, cp store.Checkpoint) error {
	return f.st.Tag(f.t.Context(), f.dir.Path, name, cp.ID, store.TagOptions{})
}

func (f fixture) resolve(ref string) store.Checkpoint {
	f.t.Helper()
	cp, err := f.st.Resolve(f.t.Context(), f.dir.Path, ref)
	require.NoError(f.t, err, "REF %q", ref)
	return cp
}

func (f fixture) resolveError(ref string) error {
	_, err := f.st.Resolve(f.t.Context(), f.dir.Path, ref)
	return err
}

// messages lists checkpoints by their messages.
func (f fixture) messages(opts store.ListOptions) []string {
	f.t.Helper()
	list, err := f.st.List(f.t.Context(), opts)
	require.NoError(f.t, err)
	var messages []string
	for _, cp := range list {
		messages = append(messages, cp.Message)
	}
	return messages
}

// calls makes each kind of call once, and returns the errors by name.
func (f fixture) calls(cp store.Checkpoint) map[string]error {
	ctx, errs := f.t.Context(), make(map[string]error)
	_, errs["Get"] = f.st.Get(ctx, cp.ID)
	_, errs["List"] = f.st.List(ctx, store.ListOptions{})
	_, errs["Create"] = f.h.Create(ctx, f.dir.Path, fsdir.CreateOptions{})
	errs["Resolve"] = f.resolveError("@")
	errs["Tag"] = f.tag("name", cp)
	errs["Untag"] = f.st.Untag(ctx, f.dir.Path, "name")
	errs["Discard"] = f.st.Discard(ctx, f.dir.Path, cp.ID)
	return errs
}
