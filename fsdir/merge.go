package fsdir

import (
	"cmp"
	"context"
	"io/fs"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// Branch is what changed from one checkpoint to another. Either may be of any
// directory, such as a fork.
type Branch struct {
	From, To ulid.ULID
}

// MergeOptions adjusts [Handler.Merge].
type MergeOptions struct {
	// Message says in the messages of its checkpoints what is merged.
	Message string
	// Within, DryRun and Force are as in [UndoOptions]. Force does not settle a
	// conflict between branches.
	Within string
	DryRun bool
	Force  bool
}

// Merge makes the changes of all the branches in dir, path by path, and keeps
// all else. It is as safe as a rollback, and [Handler.Undo] takes it back. To revert a
// checkpoint, merge the one branch that leads from it back to its parent.
//
// If two branches change a path differently, or one that they change has also
// changed in dir, the error is a [*ConflictError] and nothing is changed.
func (h *Handler) Merge(ctx context.Context, dir string, branches []Branch, opts MergeOptions) (RollbackResult, error) {
	if err := meta.CheckDescription(opts.Message, nil); err != nil {
		return RollbackResult{}, err
	}
	return h.change(ctx, dir, writingUnless(opts.DryRun), func(ctx context.Context, op *operation) (*change, error) {
		return op.planMerge(ctx, branches, opts)
	})
}

func (op *operation) planMerge(ctx context.Context, branches []Branch, opts MergeOptions) (*change, error) {
	if !op.exists(op.path) {
		return nil, op.captureError(fs.ErrNotExist)
	}
	c := op.newChange("merge", ulid.ULID{}, false)
	c.purpose = cmp.Or(opts.Message, "merge")
	c.within = opts.Within
	c.force = opts.Force
	c.intent.Result = meta.Text("after " + c.purpose)

	merger := &plan.Merger{Forest: op.forest, Loader: op.session, ObeyGit: op.followsGitignore(op.name)}
	for _, branch := range branches {
		from, err := op.record(ctx, branch.From)
		if err != nil {
			return nil, err
		}
		to, err := op.record(ctx, branch.To)
		if err != nil {
			return nil, err
		}
		if len(branches) == 1 && from.Dir == op.dir.ID && to.Dir == op.dir.ID && to.Number < from.Number {
			c.intent.Action = "revert"
			c.intent.Target = to.ID
			merger.ObeyGit = false
		}
		if err := merger.Add(ctx, from.Root.Entry(), to.Root.Entry()); err != nil {
			return nil, err
		}
		c.intent.Sources = append(c.intent.Sources, to.ID)
	}
	steps, conflicts := merger.Steps()
	if len(conflicts) > 0 {
		return nil, &ConflictError{Paths: conflicts, Branches: true}
	}
	if err := c.replay(ctx, steps, opts.DryRun); err != nil {
		return c, err
	}
	c.plan.Kept = append(c.plan.Kept, merger.Passed...)
	return c, nil
}
