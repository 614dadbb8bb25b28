package workspace

import (
	"context"

	"github.com/ckpt/ckpt/fsdir"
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
	res, err := handler.Undo(ctx, w.Dir, opts)
	w.warnOfPermissions(ctx, &res)
	return res, err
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
