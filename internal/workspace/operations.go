package workspace

import (
	"context"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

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

// CompareWithDisk returns what has changed since a REF, and that checkpoint too.
func (w *Workspace) CompareWithDisk(ctx context.Context, ref string, opts fsdir.CompareOptions) (from store.Checkpoint, res fsdir.CompareResult, err error) {
	handler, err := w.OwnHandler(ctx)
	if err != nil {
		return from, res, err
	}
	err = w.holdFor(ctx, handler, func(ctx context.Context) (err error) {
		from, err = w.Resolve(ctx, ref)
		if err != nil {
			return err
		}
		res, err = handler.Compare(ctx, w.Dir, from.ID, opts)
		return err
	})
	return from, res, err
}

// Compare returns what changed from one REF to another. It waits for no work on the directory.
func (w *Workspace) Compare(ctx context.Context, fromRef, toRef string, opts fsdir.CompareOptions) (fsdir.CompareResult, error) {
	from, err := w.Resolve(ctx, fromRef)
	if err != nil {
		return fsdir.CompareResult{}, err
	}
	to, err := w.Resolve(ctx, toRef)
	if err != nil {
		return fsdir.CompareResult{}, err
	}
	handler, err := w.anyHandler(ctx)
	if err != nil {
		return fsdir.CompareResult{}, err
	}
	opts.To = to.ID
	return handler.Compare(ctx, w.Dir, from.ID, opts)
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
		doomed, err = w.resolveAll(ctx, refs)
		if err != nil {
			return err
		}
		ids := make([]ulid.ULID, len(doomed))
		for i, cp := range doomed {
			ids[i] = cp.ID
		}
		return w.finder.Store.Discard(ctx, w.Dir, ids...)
	})
	return doomed, err
}
