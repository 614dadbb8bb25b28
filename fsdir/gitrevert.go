package fsdir

import (
	"context"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
)

// gitSpan returns the one way back, if any, for what some steps did to git's state. They are newest
// first. Refs and the index do not merge, so nothing else may have changed that between them.
func (op *operation) gitSpan(ctx context.Context, steps []branchEnds) (span *branchEnds, err error) {
	for _, step := range steps {
		differs, err := op.gitDiffers(ctx, &step.from, &step.to)
		if err != nil {
			return nil, err
		}
		if !differs {
			continue
		}
		if span == nil {
			span = &branchEnds{from: step.from, to: step.from}
		}
		between, err := op.gitDiffers(ctx, &span.to, &step.from)
		if err != nil {
			return nil, err
		}
		if between {
			return nil, errs.New(errs.ErrInvalid, "git's state also changed between those steps, from checkpoint %d to %d; revert each by its number",
				step.from.Number, span.to.Number)
		}
		span.to = step.to
	}
	return span, nil
}

func (op *operation) gitDiffers(ctx context.Context, a, b *meta.Checkpoint) (bool, error) {
	changes, err := op.compareGit(ctx, stateOf(a), stateOf(b))
	return len(changes) > 0, err
}

// gitChangesOf returns what steps that lead back did to git's state, oldest first.
func (op *operation) gitChangesOf(ctx context.Context, steps []branchEnds) (all []GitChange, err error) {
	for _, step := range slices.Backward(steps) {
		changes, err := op.compareGit(ctx, stateOf(&step.to), stateOf(&step.from))
		if err != nil {
			return nil, err
		}
		all = append(all, changes...)
	}
	return all, nil
}

// warnOfGitChanges says what a revert of the files leaves as it is.
func (c *change) warnOfGitChanges(ctx context.Context, steps []branchEnds, broughtBack []meta.Repository) error {
	changes, err := c.gitChangesOf(ctx, steps)
	changes = slices.DeleteFunc(changes, func(g GitChange) bool { return repo.Find(broughtBack, meta.Text(g.Path)) != nil })
	var summaries []string
	for _, change := range changes {
		if change.Summary == newRepository {
			c.warn("those steps also made a git repository in %s, which stays: a revert never removes one", text.Name(slash.Join(c.path, change.Path)))
			continue
		}
		c.gitStays = append(c.gitStays, change)
		summaries = append(summaries, change.Summary)
	}
	if len(summaries) > 0 {
		c.warn("those steps changed git's state too: %s; to take that back as well, revert them again with --git", strings.Join(summaries, "; "))
	}
	return err
}

// revertGit returns the changes that lead back in each repository, and the repositories that are gone.
func (c *change) revertGit(ctx context.Context, e *branchEnds) (requests []repo.Request, gone []meta.Repository, err error) {
	wanted, err := c.lendersFirst(ctx, e.to.Git)
	if err != nil {
		return nil, nil, err
	}
	for i := range wanted {
		want := &wanted[i]
		from := repo.Find(e.from.Git, want.Path)
		if from == nil {
			gone = append(gone, *want)
			continue
		}
		parts, err := c.repositories().Changes(ctx, from, want)
		if err != nil {
			return nil, nil, err
		}
		if from.Broken && !want.Broken || from.State.Tree != want.State.Tree || from.Objects.Tree != want.Objects.Tree {
			requests = append(requests, repo.Request{Want: want, Only: parts})
		}
	}
	return requests, gone, nil
}

// keepNewRepositories names the repositories that a way back would remove. A revert never removes one.
func (c *change) keepNewRepositories(ctx context.Context, e *branchEnds, in *scope.Scope) error {
	changes, err := c.compareGit(ctx, stateOf(&e.to), stateOf(&e.from))
	for _, change := range changes {
		made := repo.Find(e.from.Git, meta.Text(change.Path))
		if change.Summary == newRepository && in.At(change.Path).In() {
			c.plan.Kept = append(c.plan.Kept, plan.Note{Path: repo.Name(made.Path, made.Folder), Reason: "it is a new repository, and a revert never removes one"})
		}
	}
	return err
}

// revertRemoval brings back a repository that a step has removed, unless something has taken its place.
func (c *change) revertRemoval(ctx context.Context, want *meta.Repository) error {
	if c.isGone(want, nil) {
		err := c.bringBack(ctx, repo.Request{Want: want})
		c.bringBackPointer(want)
		return err
	}
	c.bringBackPointer(want)
	name := repo.Name(want.Path, want.Folder)
	if _, there := c.top.entryAt(name); !there {
		return nil
	}
	now := c.presentState(want)
	if now == nil {
		c.leave(name, "that step removed the repository, and something else is there now; a rollback with --git restores the old one")
		return nil
	}
	differences, err := c.repositories().Describe(ctx, want, now, true)
	if differences != "" {
		c.leave(name, "that step removed the repository, and the one that is there now differs from it ("+differences+"); a rollback with --git restores the old one")
	}
	return err
}

// removedIn returns the repositories that some steps have removed, or have gutted and that are still so. The steps are newest first, and lead back.
func (c *change) removedIn(steps []branchEnds) (removed []meta.Repository) {
	for _, step := range steps {
		for _, had := range step.to.Git {
			left := repo.Find(step.from.Git, had.Path)
			if !had.Broken && (left == nil || left.Broken) && repo.Find(removed, had.Path) == nil && (left == nil || c.isGone(&had, nil)) {
				removed = append(removed, had)
			}
		}
	}
	return removed
}
