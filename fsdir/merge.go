package fsdir

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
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
	// Git has a revert also take back what changed in git's repositories, as [RollbackOptions]
	// describes. For any other merge it is [store.ErrInvalid].
	Git bool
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

	ends, err := op.endsOf(ctx, branches)
	if err != nil {
		return nil, err
	}
	c.intent.Attributes = !slices.ContainsFunc(ends, func(e branchEnds) bool { return !e.from.Attributes || !e.to.Attributes })
	merger := &plan.Merger{Forest: op.forest, Loader: op.session, ObeyGit: op.followsGitignore(op.name), Attributes: c.intent.Attributes}
	if len(ends) == 1 && ends[0].leadsBackIn(op.dir.ID) {
		c.intent.Action = "revert"
		c.intent.Target = ends[0].to.ID
		merger.ObeyGit = false
	}
	for _, e := range ends {
		if err := merger.Add(ctx, e.from.Root.Entry(), e.to.Root.Entry()); err != nil {
			return nil, err
		}
		c.intent.Sources = append(c.intent.Sources, e.to.ID)
	}
	steps, conflicts := merger.Steps()
	if len(conflicts) > 0 {
		return nil, &ConflictError{Paths: conflicts, Branches: true}
	}
	var requests []repo.Request
	var gone []meta.Repository
	if opts.Git {
		if c.intent.Action != "revert" {
			return nil, errs.New(errs.ErrInvalid, "git's state can be reverted, but not merged")
		}
		requests, gone, err = c.revertGit(ctx, &ends[0])
		if err != nil {
			return nil, err
		}
	}
	if err := c.replay(ctx, steps, requests, opts.DryRun); err != nil {
		return c, err
	}
	if opts.Git {
		c.leaveUnsavedRepositories(&ends[0].to, nil)
	}
	for i := range gone {
		if err := c.revertRemoval(ctx, &gone[i]); err != nil {
			return c, err
		}
	}
	c.plan.Kept = append(c.plan.Kept, merger.Passed...)
	return c, nil
}

// revertGit returns the changes that lead back in each repository, and the repositories that are gone.
func (c *change) revertGit(ctx context.Context, e *branchEnds) (requests []repo.Request, gone []meta.Repository, err error) {
	for i := range e.to.Git {
		want := &e.to.Git[i]
		from := repo.Find(e.from.Git, want.Path)
		if from == nil {
			gone = append(gone, *want) // or broken
			continue
		}
		parts, err := c.repositories().Changes(ctx, from, want)
		if err != nil {
			return nil, nil, err
		}
		if from.State.Tree != want.State.Tree || from.Objects.Tree != want.Objects.Tree {
			requests = append(requests, repo.Request{Want: want, Only: parts})
		}
	}
	return requests, gone, nil
}

// revertRemoval brings back a repository that a step has removed, unless something has taken its place.
func (c *change) revertRemoval(ctx context.Context, want *meta.Repository) error {
	if c.isGone(want) {
		err := c.bringBack(ctx, want, true)
		c.bringBackPointer(want)
		return err
	}
	c.bringBackPointer(want)
	if _, there := c.entryAt(repo.DotGit(want.Path)); there {
		c.leave(repo.DotGit(want.Path), "that step left no repository, and something else is there now; a rollback with --git restores the old one")
	}
	return nil
}

type branchEnds struct{ from, to meta.Checkpoint }

func (e *branchEnds) leadsBackIn(dir ulid.ULID) bool {
	return e.from.Dir == dir && e.to.Dir == dir && e.to.Number < e.from.Number
}

func (op *operation) endsOf(ctx context.Context, branches []Branch) ([]branchEnds, error) {
	var all []branchEnds
	for _, branch := range branches {
		from, err := op.record(ctx, branch.From)
		if err != nil {
			return nil, err
		}
		to, err := op.record(ctx, branch.To)
		if err != nil {
			return nil, err
		}
		all = append(all, branchEnds{from, to})
	}
	return all, nil
}
