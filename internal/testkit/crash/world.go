package crash

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/store"
)

// World is a directory and a store on a faulty disk, and what ckpt has promised
// about them. The embedded Dir goes round the faults.
type World struct {
	testkit.Dir
	Disk  *faultfs.Fs
	Store layout.Store // its database is real, and its packs lie on Disk
	// Changed is the folder whose rollback an undo takes back, if that is not the whole.
	Changed string

	t *testing.T
	// acknowledged are the checkpoints that must restore, and to what.
	acknowledged map[ulid.ULID]testkit.Tree
	// The directory must be one of these. before is nil once a rollback has
	// returned, and target is nil if none has begun.
	before, target testkit.Tree
	// replaced is what undo must bring back once the directory is the target.
	replaced testkit.Tree
	// named are the paths that ckpt has said it left alone.
	named []string
}

func newWorld(t *testing.T) *World {
	w := &World{t: t, Store: layout.Store(testkit.TempDir(t).Path), acknowledged: make(map[ulid.ULID]testkit.Tree)}
	w.use(faultfs.New())
	w.Mkdir(".")
	require.NoError(t, w.Recover()) // makes the store
	return w
}

func (w *World) use(disk *faultfs.Fs) {
	w.Disk = disk
	w.Dir = testkit.Dir{T: w.t, Fs: disk.Quiet(), Path: "/work/dir"}
}

// freeze returns a function that gives the world as it is now, again and again.
func (w *World) freeze() func() *World {
	files := make(map[string][]byte)
	for _, path := range []string{w.Store.Format(), w.Store.Database()} {
		if data, err := os.ReadFile(path); err == nil {
			files[path] = data
		}
	}
	return func() *World {
		made, err := filepath.Glob(w.Store.Database() + "*")
		require.NoError(w.t, err)
		for _, path := range append(made, w.Store.SetAside()) {
			require.NoError(w.t, os.RemoveAll(path))
		}
		for path, data := range files {
			require.NoError(w.t, os.WriteFile(path, data, 0o600))
		}
		again := *w
		again.acknowledged = maps.Clone(w.acknowledged)
		again.use(w.Disk.Clone())
		return &again
	}
}

// With opens the store, as a new process would, and runs fn.
func (w *World) With(fn func(context.Context, *store.Store, *fsdir.Handler) error) error {
	st, err := store.Open(string(w.Store), store.WithFs(w.Disk))
	if err != nil {
		return err
	}
	defer st.Close()
	return fn(w.t.Context(), st, fsdir.New(st, fsdir.WithFs(w.Disk)))
}

// Create makes a checkpoint. If that succeeds, it must restore from then on.
func (w *World) Create() (id ulid.ULID, err error) {
	err = w.With(func(ctx context.Context, _ *store.Store, h *fsdir.Handler) error {
		cp, err := h.Create(ctx, w.Path, fsdir.CreateOptions{})
		id = cp.ID
		if err == nil {
			want := w.Tree()
			for _, o := range cp.LeftOut {
				want = without(want, o.Path)
			}
			w.acknowledged[id] = want
		}
		return err
	})
	return id, err
}

// Save is Create for when nothing may fail.
func (w *World) Save() ulid.ULID {
	id, err := w.Create()
	require.NoError(w.t, err)
	return id
}

// Discard releases ckpt from its promise about a checkpoint.
func (w *World) Discard(id ulid.ULID) error {
	delete(w.acknowledged, id)
	return w.With(func(ctx context.Context, _ *store.Store, h *fsdir.Handler) error { return h.Discard(ctx, w.Path, id) })
}

// Rollback rolls back the named paths, which must be all that differ, or the whole.
func (w *World) Rollback(id ulid.ULID, paths ...string) error {
	return w.RollbackTo(w.acknowledged[id], id, fsdir.RollbackOptions{Paths: paths})
}

// RollbackTo is for a rollback whose result has more than the checkpoint's files.
func (w *World) RollbackTo(target testkit.Tree, id ulid.ULID, opts fsdir.RollbackOptions) error {
	return w.Change(target, func(ctx context.Context, h *fsdir.Handler) (fsdir.RollbackResult, error) {
		return h.Rollback(ctx, w.Path, id, opts)
	})
}

// Change holds any operation that leads to target to the promises of a rollback.
func (w *World) Change(target testkit.Tree, change func(context.Context, *fsdir.Handler) (fsdir.RollbackResult, error)) error {
	w.before = w.Tree()
	w.replaced = w.Tree()
	w.target = target
	return w.With(func(ctx context.Context, _ *store.Store, h *fsdir.Handler) error {
		res, err := change(ctx, h)
		w.note(res)
		if err == nil {
			w.before = nil
		}
		return err
	})
}

// Purge releases ckpt from its promise about a path.
func (w *World) Purge(path string) error {
	for id, tree := range w.acknowledged {
		w.acknowledged[id] = without(tree, path)
	}
	return w.With(func(ctx context.Context, st *store.Store, _ *fsdir.Handler) error {
		_, err := st.Purge(ctx, w.Path, []string{path}, store.PurgeOptions{})
		return err
	})
}

// Recover does what "ckpt recover" does.
func (w *World) Recover() error {
	return w.With(func(ctx context.Context, _ *store.Store, h *fsdir.Handler) error {
		res, err := h.RecoverAll(ctx, fsdir.RecoverOptions{})
		for _, rollback := range res.Rollbacks {
			w.note(rollback)
		}
		return err
	})
}

func (w *World) note(res fsdir.RollbackResult) {
	for _, left := range res.Left {
		path, _ := vfs.Within(w.Path, repo.OnDisk(res.Dir, meta.Text(left.Path)))
		w.named = append(w.named, path)
	}
}

func without(tree testkit.Tree, paths ...string) testkit.Tree {
	tree = maps.Clone(tree)
	for _, folder := range paths {
		maps.DeleteFunc(tree, func(path, _ string) bool {
			_, inside := vfs.Within(folder, path)
			return inside
		})
	}
	return tree
}

// check holds a recovered world to the promises.
func (w *World) check(ctx context.Context, st *store.Store, h *fsdir.Handler) error {
	now := w.Tree()
	is := func(want testkit.Tree) bool {
		return want != nil && maps.Equal(without(want, w.named...), without(w.Tree(), w.named...))
	}
	arrived := is(w.target)
	if !arrived && !is(w.before) {
		return fmt.Errorf("the directory is neither as before nor the target; left were %q, and it is %q", w.named, now)
	}
	if _, err := st.Verify(ctx, store.VerifyOptions{Data: true}); err != nil {
		return fmt.Errorf("verify: %w", err)
	}
	if packs, _ := testkit.ReadTree(w.Fs, w.Store.Packs()); strings.Contains(fmt.Sprint(slices.Collect(maps.Keys(packs))), vfs.TempSuffix) {
		return errors.New("a temporary pack is left")
	}
	// Whatever the fault left behind must not mislead a collection.
	if _, err := st.Collect(ctx); err != nil {
		return fmt.Errorf("collect: %w", err)
	}
	if arrived && !is(w.replaced) {
		if _, err := h.Undo(ctx, w.At(w.Changed), fsdir.UndoOptions{}); err != nil || !is(w.replaced) {
			return errors.Join(err, fmt.Errorf("undo gives %q", w.Tree()))
		}
	}
	// Nor a stat cache.
	if _, err := w.Create(); err != nil {
		return fmt.Errorf("create: %w", err)
	}
	for id, want := range w.acknowledged {
		fork := w.Sub("../" + id.String())
		if _, err := h.Fork(ctx, id, fork.Path); err != nil || !maps.Equal(want, fork.Tree()) {
			return errors.Join(err, fmt.Errorf("checkpoint %s does not restore", id))
		}
	}
	return nil
}
