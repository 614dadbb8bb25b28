package fsdir

import (
	"context"
	"fmt"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/guide"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/sqlite"
)

// RollbackOptions adjusts [Handler.Rollback]. Its paths are absolute, or
// relative to the directory.
type RollbackOptions struct {
	// Paths limits the rollback to these, and all below them.
	Paths []string
	// Leave is neither saved nor touched.
	Leave []string
	// Within refuses, with [ErrOutsideFolder], to change a path outside this folder.
	Within string
	// DryRun returns what would be done, and changes and stores nothing.
	DryRun bool
	// KeepTimes gives every path its recorded time. By default a rewritten file
	// gets the present time, so that build tools notice, unless git ignores it.
	KeepTimes bool
	// Force lifts [ErrTooLarge], and replaces files that a process has open for writing. It does not
	// replace an open database, nor the data folder of a running server.
	Force bool
	// Git also puts back the state of git's repositories: HEAD, refs, reflogs, stash, index, config
	// and hooks. Objects are only added, and remote-tracking refs stay. Without it, a repository
	// is only brought back if it is gone. With Paths, a repository counts if its .git is among them.
	Git bool
	// Outside also puts back the paths beyond the directory that the checkpoint holds. An agent's hooks save such a
	// path when a call names it. Paths and Leave then apply to those too, and may name them. In such a folder, what no call has changed stays.
	Outside bool
	// Rollback is for ckpt's own packages. A handler of your own passes it on.
	guide.Rollback
}

// RollbackResult says what a rollback, an undo, a merge or a fork did. A path that could
// not be changed is no error: see Left.
type RollbackResult struct {
	Dir string `json:"dir"`
	// Action is "rollback", "undo", "merge", "revert" or "fork". A revert is a
	// merge of one branch that leads back in the directory's own history.
	Action string `json:"action"`
	DryRun bool   `json:"dry_run"`
	// Target is the checkpoint that was restored from.
	Target ulid.ULID `json:"target,omitzero"`
	// Safety is the checkpoint of what was replaced. It is zero if nothing was.
	Safety ulid.ULID `json:"safety,omitzero"`
	// Head is the directory's head afterwards.
	Head ulid.ULID `json:"head,omitzero"`
	// Changes are in path order, a folder before what it holds. Those outside the directory come last.
	Changes []Change `json:"changes"`
	// Left should have changed, but could not be saved or changed safely.
	Left []Note `json:"left,omitempty"`
	// Kept differs from the target and stays by rule, such as a new .git.
	Kept []Note `json:"kept,omitempty"`
	// Conflicts are the files that a merge has given conflict markers, and their lines.
	Conflicts []Note `json:"conflicts,omitempty"`
	// Git says what changed in repositories. Their files are not among Changes.
	Git []GitChange `json:"git,omitempty"`
	// GitStays is what the work of a revert changed in the directory's repositories, and what stays since the option Git was not set.
	GitStays []GitChange `json:"git_stays,omitempty"`
	// Dropped marks a recovered rollback that was given up, not finished: it had
	// not begun to change the directory, or the directory is gone or replaced.
	Dropped bool `json:"dropped,omitempty"`
	// Recovered are the interrupted rollbacks that had to be settled first.
	Recovered []RollbackResult `json:"recovered,omitempty"`
	Warnings  []string         `json:"warnings,omitempty"`
}

// Rollback makes dir what it was at one of its checkpoints, touching only the
// paths that differ. If dir is gone, it is made again.
//
// It either fails before it has changed anything, or completes: once it has
// begun it ignores ctx, and after a crash or a failing disk the next call that
// writes to dir finishes it.
func (h *Handler) Rollback(ctx context.Context, dir string, id ulid.ULID, opts RollbackOptions) (RollbackResult, error) {
	return h.change(ctx, dir, writingUnless(opts.DryRun), func(ctx context.Context, op *operation) (*change, error) {
		return op.planRollback(ctx, id, opts)
	})
}

func (op *operation) newRollback(target *meta.Checkpoint, paths *selection, opts RollbackOptions) *change {
	c := op.newChange("rollback", target.ID, opts.KeepTimes)
	c.purpose = fmt.Sprintf("rollback to %d", target.Number)
	c.within = opts.Within
	c.setForce(opts.Force)
	c.intent.Attributes = target.Attributes
	c.intent.Run = opts.Attach.For(op.path).RollsBack
	c.intent.TakesOpenFiles = opts.Force || !c.intent.Run.IsZero() // a guarded step is rolled back whole
	if len(paths.only) > 0 {
		c.purpose = fmt.Sprintf("rollback of %s to %d", text.Some(paths.only), target.Number)
	}
	if len(paths.only) > 0 || target.Partial {
		c.intent.Result = meta.Text("after " + c.purpose)
	}
	for _, path := range paths.leave {
		c.intent.Leave = append(c.intent.Leave, meta.Text(path))
	}
	return c
}

func (op *operation) planRollback(ctx context.Context, id ulid.ULID, opts RollbackOptions) (*change, error) {
	target, err := op.own(ctx, id)
	if err != nil {
		return nil, err
	}
	paths, err := op.selectPaths(ctx, opts.Paths, opts.Leave, opts.Outside, target.Purged, target.Root.Entry())
	if err != nil {
		return nil, err
	}
	whole := len(paths.only) == 0
	if whole && op.holdsOnlyOutside(&target) {
		paths.scope = scope.Empty()
	}
	wanted := repositoriesIn(paths.scope, target.Git)
	if opts.Git && !whole && len(wanted) == 0 && !opts.Outside {
		return nil, errs.New(errs.ErrInvalid, "checkpoint %d has no repository at or below those paths; to restore git's state too, name its .git", target.Number)
	}

	c := op.newRollback(&target, &paths, opts)
	if whole || opts.Outside {
		c.intent.Sources, err = op.outsideBackTo(ctx, &target, opts.OutsideAt, opts.Outside, &c.roots)
		if err != nil {
			return nil, err
		}
		c.roots = op.narrowRoots(c.roots, whole, paths.onlyOutside, paths.leaveOutside)
	}
	if !opts.Outside {
		c.setAsideOuterRoots()
	}
	for _, r := range c.roots {
		r.overwrites = true
	}
	root := target.Root.Entry()
	capture := captureOptions{scope: paths.scope, dry: opts.DryRun, force: opts.Force, git: true}
	capture.need = func(path string) (scan.Need, error) { return op.needAt(ctx, root, path) }
	var wantedOutside []meta.Repository
	if opts.Git {
		wantedOutside, err = op.outsideRepositoriesAt(ctx, &target, opts, &paths)
		capture.restored = slices.Concat(wanted, wantedOutside)
	}
	if err != nil {
		return nil, err
	}
	if err := c.capture(ctx, capture); err != nil {
		return c, err
	}
	for _, spellings := range paths.named {
		if slices.ContainsFunc(wanted, func(rec meta.Repository) bool { return slices.Contains(spellings, repo.Name(rec.Path, rec.Folder)) }) {
			continue
		}
		if err := op.checkNamed(ctx, spellings, c.roots.inner().current, &target); err != nil {
			return c, err
		}
	}

	req := c.request(c.roots.inner())
	req.Target = root
	req.Scope = paths.scope
	req.ObeyRules = true
	req.ObeyGit = op.followsGitignore(target.Handler)
	c.plan, err = plan.Build(ctx, req)
	if err != nil {
		return c, fmt.Errorf("read checkpoint %d: %w", target.Number, err)
	}
	c.leaveOvertaken(&target, paths.scope, opts.Git)
	differences, err := c.rollBackGit(ctx, wanted, opts.Git)
	if err != nil {
		return c, err
	}
	for i := range wantedOutside {
		if _, err := c.restoreGit(ctx, repo.Request{Now: c.presentRepository(wantedOutside[i].Path), Want: &wantedOutside[i]}); err != nil {
			return c, err
		}
	}
	if err := c.planRoots(ctx, c.roots.outer()); err != nil {
		return c, err
	}
	if opts.Git {
		c.leaveUnsavedRepositories(&target, paths.scope)
	} else if whole {
		c.warnIfGitDiffers(&target, differences)
	}
	if whole && target.Partial && !op.holdsOnlyOutside(&target) {
		op.warn("checkpoint %d holds only some paths; the others that existed then are not rolled back", target.Number)
	}
	return c, nil
}

// holdsOnlyOutside reports whether a checkpoint is one of the home directory, made with [CreateOptions.OnlyOutside].
func (op *operation) holdsOnlyOutside(cp *meta.Checkpoint) bool {
	return cp.Partial && cp.Counts.Files+cp.Counts.Folders == 0 && scan.RefuseVast(op.fs, op.path) != nil
}

// needAt says how much of an excluded path stands in the way of a checkpoint.
func (op *operation) needAt(ctx context.Context, root *object.Entry, path string) (scan.Need, error) {
	if owner, beside := sqlite.Owner(path); beside {
		if is, err := sqlite.IsSaved(ctx, op.forest, op.session, root, owner); is || err != nil {
			return scan.NeedAll, err
		}
	}
	wanted, err := op.forest.Find(ctx, root, path)
	if err != nil {
		return scan.NeedNothing, err
	}
	return needFor(wanted), nil
}

// needFor says how much of an excluded path stands in the way of wanted.
func needFor(wanted *object.Entry) scan.Need {
	switch {
	case wanted.Leaf():
		return scan.NeedAll
	case wanted.Type == object.Folder:
		return scan.NeedEntry
	}
	return scan.NeedNothing
}
