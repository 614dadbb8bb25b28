package workspace

import (
	"context"
	"errors"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// CompareWithDisk returns what has changed since a REF, and that checkpoint too.
func (w *Workspace) CompareWithDisk(ctx context.Context, ref string, opts fsdir.CompareOptions) (from store.Checkpoint, res fsdir.CompareResult, err error) {
	_, err = w.withHandler(ctx, false, func(ctx context.Context, handler resolver.Handler) (err error) {
		from, err = w.Resolve(ctx, ref)
		if err != nil {
			return err
		}
		opts.OutsideAt, err = w.outsideSince(ctx, ref)
		if err != nil {
			return err
		}
		res, err = w.compare(ctx, states{checkpoints: []ulid.ULID{from.ID}, disk: handler}, opts, func(opts fsdir.CompareOptions) (fsdir.CompareResult, error) {
			return handler.Compare(ctx, w.Dir, from.ID, opts)
		})
		return err
	})
	return from, res, err
}

// Status returns what has changed since the head, which is nil if there is none. All is new
// then, and may be a whole home directory, so it is scanned only if asked what is left out.
func (w *Workspace) Status(ctx context.Context, opts fsdir.CompareOptions) (head *store.Checkpoint, res fsdir.CompareResult, err error) {
	res.Changes = []fsdir.Change{}
	opts.Git = true
	_, err = w.withHandler(ctx, false, func(ctx context.Context, handler resolver.Handler) error {
		from, err := w.Resolve(ctx, Head)
		switch {
		case err == nil:
			head = &from
		case !errors.Is(err, store.ErrNotFound):
			return err
		case !opts.LeftOut:
			return nil
		}
		res, err = handler.Compare(ctx, w.Dir, from.ID, opts)
		return err
	})
	return head, res, err
}

// Compare returns what changed from one REF to another. It waits for no work on the directory.
func (w *Workspace) Compare(ctx context.Context, fromRef, toRef string, opts fsdir.CompareOptions) (fsdir.CompareResult, error) {
	from, to, err := w.resolveBoth(ctx, fromRef, toRef)
	if err != nil {
		return fsdir.CompareResult{}, err
	}
	handler, err := w.anyHandler(ctx)
	if err != nil {
		return fsdir.CompareResult{}, err
	}
	opts.To = to
	return w.compare(ctx, states{checkpoints: []ulid.ULID{from, to}}, opts, func(opts fsdir.CompareOptions) (fsdir.CompareResult, error) {
		return handler.Compare(ctx, w.Dir, from, opts)
	})
}

// CompareWork returns what some work changed. Globs are matched in the checkpoints.
func (w *Workspace) CompareWork(ctx context.Context, work fsdir.Work, checkpoints []ulid.ULID, opts fsdir.CompareOptions) (fsdir.CompareResult, error) {
	opts.Steps = work.Steps
	return w.compare(ctx, states{checkpoints: checkpoints}, opts, func(opts fsdir.CompareOptions) (fsdir.CompareResult, error) {
		return w.plain.Compare(ctx, w.Dir, ulid.ULID{}, opts)
	})
}

// compare gives run the options with literal paths, unless all are excluded.
func (w *Workspace) compare(ctx context.Context, of states, opts fsdir.CompareOptions, run func(fsdir.CompareOptions) (fsdir.CompareResult, error)) (fsdir.CompareResult, error) {
	res := fsdir.CompareResult{Changes: []fsdir.Change{}}
	expand := w.expand
	if opts.Outside {
		expand = w.expandAnywhere
	}
	given, err := expand(ctx, of, opts.Paths)
	if err != nil {
		return res, err
	}
	paths, err := w.coverOf(ctx, of, given)
	if err != nil {
		return res, err
	}
	var outside []fsdir.Change
	excludes := len(given.Excluded)+len(given.beyond) > 0
	if excludes {
		// The paths that cover the rest of the directory say nothing of what lies outside.
		all, err := run(fsdir.CompareOptions{To: opts.To, Steps: opts.Steps, Paths: given.Literal, Outside: opts.Outside, Sources: opts.Sources})
		if err != nil {
			return res, err
		}
		outside = slices.DeleteFunc(append(all.Changes, all.Outside...), func(c fsdir.Change) bool { return !given.countsOutside(c.Path) })
	}
	opts.Paths = paths.Literal
	if excludes && opts.Outside {
		opts.Paths = slices.DeleteFunc(opts.Paths, w.isBeyond)
		for _, change := range outside {
			opts.Paths = append(opts.Paths, change.Path)
		}
	}
	if len(opts.Paths) > 0 || !excludes {
		res, err = run(opts)
	}
	if excludes && !opts.Outside {
		res.Outside = outside
	}
	res.Warnings = append(paths.Warnings, res.Warnings...)
	return res, err
}

// resolveBoth returns what two REFs named at one moment, though the head may be moving.
func (w *Workspace) resolveBoth(ctx context.Context, firstRef, secondRef string) (ulid.ULID, ulid.ULID, error) {
	var first, second store.Checkpoint
	for {
		again, err := w.Resolve(ctx, firstRef)
		if err != nil || again.ID == first.ID {
			return first.ID, second.ID, err
		}
		first = again
		second, err = w.Resolve(ctx, secondRef)
		if err != nil {
			return first.ID, second.ID, err
		}
	}
}

// CompareWithParent returns what a checkpoint of any directory changed and left out. If its
// parent is gone, that is zero and the changes are nil.
func (w *Workspace) CompareWithParent(ctx context.Context, cp store.Checkpoint, renames bool) (store.Checkpoint, fsdir.CompareResult, error) {
	parent, err := w.finder.Store.Get(ctx, cp.Parent)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return parent, fsdir.CompareResult{}, err
	}
	res, err := w.plain.Compare(ctx, cp.Dir, parent.ID, fsdir.CompareOptions{To: cp.ID, LeftOut: true, Git: true, Outside: true, Renames: renames})
	if err != nil || parent.ID != cp.Parent {
		res.Changes = nil
	}
	return parent, res, err
}
