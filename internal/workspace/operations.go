package workspace

import (
	"context"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// Create saves the directory.
func (w *Workspace) Create(ctx context.Context, opts fsdir.CreateOptions) (fsdir.CreateResult, error) {
	var res fsdir.CreateResult
	recovered, err := w.withHandler(ctx, true, func(ctx context.Context, handler resolver.Handler) (err error) {
		res, err = handler.Create(ctx, w.Dir, opts)
		return err
	})
	res.Recovered = append(recovered, res.Recovered...)
	return res, err
}

// Undo takes back the directory's latest rollback. It reverses recorded steps, whatever a
// handler excludes, and must itself see what was cut off. So it does not come through withHandler.
func (w *Workspace) Undo(ctx context.Context, opts fsdir.UndoOptions) (fsdir.RollbackResult, error) {
	handler, err := w.OwnHandler(ctx)
	if err != nil {
		return fsdir.RollbackResult{}, err
	}
	return handler.Undo(ctx, w.Dir, opts)
}

// Fork copies a checkpoint of any directory into a new one, and returns that checkpoint too.
func (w *Workspace) Fork(ctx context.Context, ref, newDir string, opts fsdir.ForkOptions) (store.Checkpoint, fsdir.RollbackResult, error) {
	source, err := w.resolveSource(ctx, ref)
	if err != nil {
		return source, fsdir.RollbackResult{}, err
	}
	if opts.Git { // which no other handler can be asked for
		res, err := w.plain.ForkWith(ctx, source.ID, newDir, opts)
		return source, res, err
	}
	handler, err := w.anyHandler(ctx)
	if err != nil {
		return source, fsdir.RollbackResult{}, err
	}
	res, err := handler.Fork(ctx, source.ID, newDir)
	return source, res, err
}

// Rollback puts the directory back as it was at a REF, and returns that checkpoint too.
func (w *Workspace) Rollback(ctx context.Context, ref string, opts fsdir.RollbackOptions) (store.Checkpoint, fsdir.RollbackResult, error) {
	var target store.Checkpoint
	res, err := w.change(ctx, opts.DryRun, func(ctx context.Context, handler resolver.Handler) (res fsdir.RollbackResult, err error) {
		target, err = w.Resolve(ctx, ref)
		if err != nil {
			return res, err
		}
		return handler.Rollback(ctx, w.Dir, target.ID, opts)
	})
	return target, res, err
}

// Revert takes back one step, "REF", or a range of them, "A..B". It sets opts.Message.
func (w *Workspace) Revert(ctx context.Context, refs string, opts fsdir.MergeOptions) (Range, fsdir.RollbackResult, error) {
	var steps Range
	res, err := w.change(ctx, opts.DryRun, func(ctx context.Context, handler resolver.Handler) (res fsdir.RollbackResult, err error) {
		steps, err = w.resolveRange(ctx, refs)
		if err != nil {
			return res, err
		}
		opts.Message = "revert of " + steps.String()
		return handler.Merge(ctx, w.Dir, []fsdir.Branch{{From: steps.To.ID, To: steps.From.ID}}, opts)
	})
	return steps, res, err
}

// Tag names the checkpoint of a REF, and returns it.
func (w *Workspace) Tag(ctx context.Context, name, ref string, opts store.TagOptions) (cp store.Checkpoint, err error) {
	err = w.hold(ctx, func(ctx context.Context) (err error) {
		cp, err = w.Resolve(ctx, ref)
		if err != nil {
			return err
		}
		return w.finder.Store.Tag(ctx, w.Dir, name, cp.ID, opts)
	})
	return cp, err
}

// Discard forgets the checkpoints that refs name, or with no refs all, and returns them.
func (w *Workspace) Discard(ctx context.Context, refs ...string) (doomed []store.Checkpoint, err error) {
	err = w.hold(ctx, func(ctx context.Context) (err error) {
		doomed, err = w.resolveAll(ctx, refs, w.Resolve)
		if err != nil {
			return err
		}
		return w.finder.Store.Discard(ctx, w.Dir, idsOf(doomed)...)
	})
	return doomed, err
}

// Purge takes paths of the directory out of all its checkpoints.
func (w *Workspace) Purge(ctx context.Context, paths []string, opts store.PurgeOptions) (store.PurgeResult, error) {
	spelled := make([]string, len(paths))
	for i, path := range paths {
		spelled[i] = vfs.Respell(afero.NewOsFs(), w.Dir, path)
	}
	return w.finder.Store.Purge(ctx, w.Dir, spelled, opts)
}
