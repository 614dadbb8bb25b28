package workspace

import (
	"cmp"
	"context"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/resolver"
)

// Reverted names what a revert was about: a turn, or else a range.
type Reverted struct {
	Turn *Turn
	Range
}

func (r Reverted) String() string {
	if r.Turn != nil {
		return r.Turn.Ref
	}
	return r.Range.String()
}

// Revert takes back a turn, one step, "REF", or a range of them, "A..B". It sets opts.Message.
// What may or may not be the turn's is left.
func (w *Workspace) Revert(ctx context.Context, refs string, opts fsdir.MergeOptions) (Reverted, fsdir.RollbackResult, error) {
	var what Reverted
	res, err := w.change(ctx, opts.DryRun, func(ctx context.Context, handler resolver.Handler) (res fsdir.RollbackResult, err error) {
		if IsTurn(refs) {
			turn, err := w.Turn(ctx, refs)
			if err != nil {
				return res, err
			}
			what.Turn = &turn
			return w.revertTurn(ctx, handler, turn, opts)
		}
		what.Range, err = w.ResolveRange(ctx, refs)
		if err != nil {
			return res, err
		}
		opts.Message = "revert of " + what.String()
		warnings, err := w.selectIn(ctx, &opts, []ulid.ULID{what.From.ID, what.To.ID})
		if err != nil {
			return res, err
		}
		res, err = handler.Merge(ctx, w.Dir, []fsdir.Branch{{From: what.To.ID, To: what.From.ID}}, opts)
		res.Warnings = append(warnings, res.Warnings...)
		return res, err
	})
	return what, res, err
}

func (w *Workspace) revertTurn(ctx context.Context, handler resolver.Handler, turn Turn, opts fsdir.MergeOptions) (res fsdir.RollbackResult, err error) {
	credit, err := w.Credit(ctx, turn)
	if err != nil {
		return res, err
	}
	warnings, err := w.selectIn(ctx, &opts, credit.Checkpoints)
	if err != nil {
		return res, err
	}
	// A REF would soon mean another turn.
	opts.Message = "revert of the turn: " + turn.Text
	opts.Select.Revert = []fsdir.Work{credit.Work()}
	res, err = handler.Merge(ctx, w.Dir, nil, opts)
	res.Warnings = append(warnings, res.Warnings...)
	res.Left = append(res.Left, w.among(credit.Unknown, opts.Select.Paths, opts.Select.Leave)...)
	return res, err
}

// selectIn gives opts a selection of its own, with literal paths.
func (w *Workspace) selectIn(ctx context.Context, opts *fsdir.MergeOptions, checkpoints []ulid.ULID) (warnings []string, err error) {
	selected := *cmp.Or(opts.Select, new(fsdir.Selection))
	opts.Select = &selected
	return w.expandWithLeave(ctx, states{checkpoints: checkpoints}, &selected.Paths, &selected.Leave)
}

// among returns the notes about some paths, as options have those.
func (w *Workspace) among(notes []fsdir.Note, paths, leave []string) []fsdir.Note {
	relative := func(given []string) (all []string) {
		for _, path := range given {
			rel, _ := relativeTo(w.Dir, path)
			all = append(all, rel)
		}
		return all
	}
	in := scope.New(relative(paths), relative(leave))
	return slices.DeleteFunc(slices.Clone(notes), func(note fsdir.Note) bool { return !in.At(note.Path).In() })
}

// RevertWork takes back the work that opts selects.
func (w *Workspace) RevertWork(ctx context.Context, opts fsdir.MergeOptions) (fsdir.RollbackResult, error) {
	return w.change(ctx, opts.DryRun, func(ctx context.Context, handler resolver.Handler) (fsdir.RollbackResult, error) {
		return handler.Merge(ctx, w.Dir, nil, opts)
	})
}
