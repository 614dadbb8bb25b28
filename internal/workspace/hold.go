package workspace

import (
	"context"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/fsdir/gitcheckout"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/resolver"
)

// hold runs fn with the directory locked, so that a REF which fn resolves still
// names that checkpoint when fn uses it. fn must pass its context on.
func (w *Workspace) hold(ctx context.Context, fn func(context.Context) error) error {
	return engine.Of(w.finder.Store).Do(ctx, func(ctx context.Context, session *engine.Session) error {
		return session.HoldDir(ctx, w.Dir, fn)
	})
}

// holdFor is hold for a call to a handler. One of a user's own type runs without
// the lock, for which it might otherwise wait itself, by saving the folder above
// or by dropping the context. Its REF is resolved just before the call.
func (w *Workspace) holdFor(ctx context.Context, handler resolver.Handler, fn func(context.Context) error) error {
	switch handler.(type) {
	case *fsdir.Handler, *gitcheckout.Handler:
		return w.hold(ctx, fn)
	}
	return fn(ctx)
}

// change runs a call that changes the directory's files by a REF. Unless it is a dry
// run, a rollback that was cut off is settled first, since that moves the head.
func (w *Workspace) change(ctx context.Context, dry bool, call func(context.Context, resolver.Handler) (fsdir.RollbackResult, error)) (fsdir.RollbackResult, error) {
	var res fsdir.RollbackResult
	handler, err := w.OwnHandler(ctx)
	if err != nil {
		return res, err
	}
	var recovered []fsdir.RollbackResult
	for {
		unfinished := false
		err = w.holdFor(ctx, handler, func(ctx context.Context) error {
			now, err := w.plain.Locate(ctx, w.Dir, fsdir.LocateOptions{Exact: true})
			unfinished = now.Unfinished && !dry
			if err != nil || unfinished {
				return err
			}
			res, err = call(ctx, handler)
			return err
		})
		if err != nil || !unfinished {
			break
		}
		// That may take another directory's lock, so ours had to go first.
		var settled []fsdir.RollbackResult
		settled, err = w.plain.Recover(ctx, w.Dir)
		recovered = append(recovered, settled...)
		if err != nil {
			break
		}
	}
	res.Recovered = append(recovered, res.Recovered...)
	return res, err
}
