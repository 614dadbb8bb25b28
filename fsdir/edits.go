package fsdir

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/merge"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

// A revert, a merge and an undo each come with edits: for each path, what it is expected to be and what it is to
// become. This file scans what the edits are about, and makes a plan for each root that has any.

// captureEdits scans what the edits and the changes to repositories are about, but for the paths to leave. It then
// takes out of the edits what cannot be changed path by path. The edits were made along the ways.
func (c *change) captureEdits(ctx context.Context, ways []way, leave []string, dry bool) error {
	home := c.roots.inner()
	dataFolders, err := c.dataFoldersIn(ctx, home.edits, ways)
	if err != nil {
		return err
	}
	steps := home.edits.Outline()
	in := steps.Scope()
	for _, folder := range dataFolders {
		in.Include(folder.path)
	}
	for _, path := range leave {
		in.Exclude(path)
	}
	var restored []meta.Repository
	for _, req := range c.gitRequests {
		restored = append(restored, *req.Want)
	}
	for _, removed := range c.removedGit {
		if !c.isGone(&removed, nil) { // what has taken its place is compared with it
			restored = append(restored, removed)
		}
	}
	err = c.capture(ctx, captureOptions{scope: in, dry: dry, force: c.force, restored: restored, need: neededBy(steps)})
	if err != nil {
		return err
	}
	return c.keepDataFoldersWhole(ctx, home, dataFolders)
}

// neededBy has a scan capture what stands in the way of some steps, even if that is excluded.
func neededBy(steps plan.Steps) func(path string) (scan.Need, error) {
	return func(path string) (scan.Need, error) {
		if step := steps.Find(path); step != nil {
			return max(needFor(&step.New), scan.NeedEntry), nil
		}
		return scan.NeedNothing, nil
	}
}

// planRoots plans the edits of some roots. If several have conflicts, the one error names them all.
func (c *change) planRoots(ctx context.Context, some roots) error {
	var all *ConflictError
	for _, r := range some {
		err := c.planRoot(ctx, r)
		found, isConflict := errors.AsType[*ConflictError](err)
		switch {
		case err != nil && !isConflict:
			return err
		case isConflict && all == nil:
			all = found
		case isConflict:
			all.Paths = append(all.Paths, found.Paths...)
			all.Details = append(all.Details, found.Details...)
		}
	}
	if all != nil {
		return all
	}
	c.plan.Kept = append(c.plan.Kept, c.yielded...)
	for _, r := range c.unasked {
		if r.hasEdits() {
			c.plan.Kept = append(c.plan.Kept, plan.Note{Path: r.file(), Reason: "it was changed too, but lies outside the directory; to take the change back, run the ckpt command with --outside"})
		}
		c.plan.Kept = append(c.plan.Kept, r.named(r.passed)...)
	}
	return nil
}

func (c *change) planRoot(ctx context.Context, r *root) error {
	if r == c.roots.inner() {
		return c.planEdits(ctx, r)
	}
	c.plan.Left = append(c.plan.Left, r.named(r.passed)...)
	c.plan.Kept = append(c.plan.Kept, r.named(r.kept)...)
	if !c.findScanned(r) {
		return nil
	}
	if err := c.planEdits(ctx, r); err != nil {
		return err
	}
	c.withdrawWhatIsInUse(r)
	c.plan.Left = append(c.plan.Left, r.named(r.plan.Left)...)
	c.plan.Kept = append(c.plan.Kept, r.named(r.plan.Kept)...)
	if !r.plan.Idle() {
		c.addPart(r.path, r.plan.Steps)
		maps.Copy(c.made(), r.plan.Made)
	}
	return nil
}

// findScanned gives an outer root its top folder from the capture. It reports false if there is nothing to plan.
func (c *change) findScanned(r *root) bool {
	if !r.hasEdits() {
		return false
	}
	if c.present == nil {
		c.leave(r.file(), "it could not be saved first while the directory was gone; try again")
		return false
	}
	steps := r.edits[r.only]
	switch rec := meta.FindOutside(c.present.outside.records, r.file()); {
	case rec.Failure != "":
		c.leave(r.file(), "it could not be saved first: "+string(rec.Failure))
	case rec.Folder != meta.Root{}:
		r.current = rec.Folder.Entry()
		return true
	case steps[len(steps)-1].New.Held():
		c.leave(r.file(), "its folder is gone; create the folder, and try again")
	}
	return false
}

// planEdits gives a root its plan, and fails on a conflict that the options do not settle.
func (c *change) planEdits(ctx context.Context, r *root) error {
	c.dropWhatIsInUse(r)
	out, err := c.mergeEdits(ctx, r)
	if err != nil {
		return err
	}
	unexpected, err := c.replay(ctx, r, out.Steps)
	if err != nil {
		return err
	}
	conflicts, err := c.yieldConflicts(r, c.standingConflicts(r, out.Conflicts, unexpected))
	if err != nil {
		return err
	}
	if len(conflicts) > 0 && !c.markers {
		return cmp.Or(c.writeEdits(ctx, r), c.conflictError(r, conflicts))
	}
	if c.force && c.byLines && len(unexpected) > 0 {
		c.warn("this overwrites all other changes in %s", text.SomeOf(unexpected, func(path string) string { return text.Name(r.name(path)) }))
	}
	if err := c.withdrawConflicts(r, conflicts); err != nil {
		return err
	}
	for _, conflict := range conflicts {
		c.intent.Conflicts = append(c.intent.Conflicts, meta.Conflict{Path: meta.Text(r.name(conflict.Path)), Reason: meta.Text(conflict.Reason)})
	}
	for _, note := range r.named(out.Marked) {
		c.intent.Conflicts = append(c.intent.Conflicts, meta.Conflict{Path: meta.Text(note.Path), Reason: meta.Text(note.Reason), Marked: true})
	}
	// The plan keeps the merged content until it is carried out, so a crash cannot lose it.
	if r.plan.Made == nil {
		r.plan.Made = make(object.Loose)
	}
	return c.merger.Keep(ctx, r.plan.Steps, r.plan.Made)
}

func (c *change) mergeEdits(ctx context.Context, r *root) (merge.Outcome, error) {
	if !c.byLines {
		return merge.Outcome{Steps: r.edits.Outline()}, nil
	}
	return c.merger.Onto(ctx, r.edits, c.startingPoint(r))
}

// replay plans to make steps on what the scan has found in a root. It returns the paths that are not as the steps expect.
func (c *change) replay(ctx context.Context, r *root, steps plan.Steps) (unexpected []string, err error) {
	r.plan, unexpected, err = plan.Replay(ctx, steps, c.request(r))
	if err != nil {
		return nil, err
	}
	r.plan.Left = append(r.plan.Left, r.dropped...)
	if r != c.roots.inner() {
		return unexpected, nil
	}
	c.plan = r.plan
	for _, req := range c.gitRequests {
		more, err := c.replayGit(ctx, req)
		if err != nil {
			return nil, err
		}
		unexpected = append(unexpected, more...)
	}
	return unexpected, nil
}

func (c *change) replayGit(ctx context.Context, req repo.Request) (unexpected []string, err error) {
	req.Now = c.presentRepository(req.Want.Path)
	req.Force = c.force
	return c.restoreGit(ctx, req)
}

// addPart adds steps in a folder outside the directory. The directory then needs a step of its own.
func (c *change) addPart(folder string, steps plan.Steps) {
	if folder == c.path { // as for a linked worktree there; one folder has one job
		c.plan.Steps = c.plan.Steps.With(steps)
		return
	}
	c.plan.AddOutside(folder, steps)
	c.plan.Steps = c.plan.Steps.With(plan.Steps{idleTop(c.roots.inner().current)})
}

// checkReach refuses a plan with steps, git's or other, where the caller may not go.
func (c *change) checkReach(ctx context.Context) error {
	for _, part := range c.plan.Outside {
		if !part.Steps.Idle() && !engine.Reaches(ctx, part.Root) {
			return errs.New(errs.ErrForbidden, "this would also change files outside the directories that may be reached; use the ckpt command")
		}
	}
	return nil
}
