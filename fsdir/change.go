package fsdir

import (
	"context"
	"io"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/merge"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/runs"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/server"
	"github.com/ckpt/ckpt/store"
)

// change is a rollback, an undo, a merge or a fork, from its plan to its result. They
// differ only in how they come to the plan.
type change struct {
	*operation
	intent  meta.Intent
	purpose string // for the messages of its checkpoints
	within  string
	force   bool
	// byLines and markers are as in MergeOptions.
	byLines, markers bool
	patch            io.Writer // is given the plan, unless it is nil

	roots roots
	// unasked are the outer roots that have edits, but that the caller has not asked for. The result only names them.
	unasked roots
	// gitStays are the changes to git's state that a revert is not asked to take back.
	gitStays []GitChange
	// yielding has the paths of [Work.Yielding], and yielded names the ones that were taken out before the plan was made.
	yielding map[string]bool
	yielded  []plan.Note
	// gitRequests are the changes to repositories that go with the edits.
	gitRequests []repo.Request
	// removedGit are the repositories that the steps to take back have removed. They come back even if git's state is not asked for.
	removedGit []meta.Repository
	merger     *merge.Merger

	present *capture // nil if the directory does not exist
	// plan is the directory's plan. The steps of every other root are added to it.
	plan  *plan.Plan
	lines map[string]*Lines // of each path in the patch
}

func (op *operation) newChange(action string, target ulid.ULID, keepTimes bool) *change {
	return &change{
		operation: op, roots: op.newRoots(), merger: &merge.Merger{Loader: op.session, Made: make(object.Loose)},
		intent: meta.Intent{
			ID: meta.NewID(), Path: meta.Text(op.path), Action: action, Phase: meta.Staging, Target: target, KeepTimes: keepTimes, Handler: op.name,
		},
	}
}

// setForce has the change go past the size limits and conflicts, and replace files that are open for writing.
func (c *change) setForce(force bool) {
	c.force = force
	c.intent.TakesOpenFiles = force
}

// setAsideOuterRoots has the change only name what it would do outside the directory.
func (c *change) setAsideOuterRoots() {
	c.unasked = c.roots.outer()
	c.roots = roots{c.roots.inner()}
}

func writingUnless(dry bool) access {
	if dry {
		return reading
	}
	return writing
}

// change plans a change of dir and, unless it only reads, carries that out.
func (h *Handler) change(ctx context.Context, dir string, mode access, planner func(context.Context, *operation) (*change, error)) (RollbackResult, error) {
	var res RollbackResult
	dry := mode == reading
	recovered, err := h.on(ctx, dir, mode, func(ctx context.Context, op *operation) error {
		defer func() {
			res.DryRun = dry
			res.Warnings = op.warnings
		}()
		c, err := planner(ctx, op)
		if c != nil && c.present != nil {
			defer c.present.close()
		}
		if err != nil {
			return err
		}
		c.roots.inner().plan = c.plan
		c.withdrawWhatIsInUse(c.roots.inner())
		c.shieldWorktrees()
		if err := c.checkWithin(); err != nil {
			return err
		}
		if err := c.checkReach(ctx); err != nil {
			return err
		}
		if err := c.writePlanned(ctx); err != nil {
			return err
		}
		if !dry {
			if err := c.carryOut(ctx); err != nil {
				return err
			}
		}
		res = c.result()
		return nil
	})
	res.Recovered = recovered
	return res, err
}

func (c *change) capture(ctx context.Context, opts captureOptions) (err error) {
	if !c.exists(c.path) {
		return nil
	}
	c.roots.reachExistingFolders()
	opts.outside = c.roots.requests()
	c.present, err = c.operation.capture(ctx, opts)
	if err != nil {
		return err
	}
	c.roots.inner().current = &c.present.Root
	return nil
}

// request asks for a plan that starts from what the scan has found in a root.
func (c *change) request(r *root) *plan.Request {
	req := &plan.Request{
		Forest: c.forest, Loader: c.merger.Made.Over(c.session), Current: r.current, KeepTimes: c.intent.KeepTimes, Attributes: c.intent.Attributes,
		Force: c.force,
		ReadFile: func(path string) (content []byte) {
			path = slash.Join(r.path, path)
			if info, err := c.fs.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= rules.MaxFileSize {
				content, _ = vfs.ReadPath(c.fs, path)
			}
			return content
		},
		IsDatabase: r.isDatabase,
		Exists:     func(path string) bool { return vfs.Exists(c.fs, slash.Join(r.path, path)) },
	}
	if r == c.roots.inner() {
		req.Fixed = c.storePaths()
	}
	return req
}

func (c *change) checkWithin() error {
	if c.within == "" {
		return nil
	}
	folder, err := c.inside(c.within)
	if err != nil {
		return err
	}
	allowed := scope.New(c.withSpellings(folder...), nil)
	var outside []string
	for i := range c.plan.Steps {
		step := &c.plan.Steps[i]
		if !allowed.At(step.Path).In() && reported(step) {
			outside = append(outside, step.Path)
		}
	}
	for _, g := range c.intent.Git {
		if path := repo.Name(g.Path, g.Folder); !g.Whole && !slash.IsAbs(path) && !allowed.At(path).In() {
			outside = append(outside, path)
		}
	}
	if len(outside) > 0 {
		return errs.New(ErrOutsideFolder, "this would change paths of %s outside %s: %s", c.path, folder[0], text.Some(outside))
	}
	return nil
}

// carryOut follows the protocol in docs/format.md. Its first two steps, the scan and
// the plan, are done.
func (c *change) carryOut(ctx context.Context) error {
	if c.plan.Idle() {
		return c.closeIdle(ctx)
	}
	if err := c.open(ctx); err != nil {
		return err
	}
	return c.run(ctx)
}

// closeIdle ends a change that finds nothing to do. It needs no safety
// checkpoint and is not logged, but a whole rollback still moves the head, and a merge is still recorded.
func (c *change) closeIdle(ctx context.Context) error {
	if c.present == nil {
		return nil
	}
	if c.intent.Action == forkAction {
		return c.commitIntent(ctx, c.recordFork(vfs.Identity(c.fs, c.path)))
	}
	changes := c.closeRun()
	if c.intent.Result == "" && c.dir.Head != c.intent.Target {
		c.dir.Head = c.intent.Target
		changes = append(changes, meta.MoveHead(c.dir))
	}
	if err := c.present.commit(ctx, nil, changes...); err != nil {
		return err
	}
	merged, err := c.mergedSoFar(ctx)
	if merged == nil {
		return err
	}
	return c.checkpointResult(ctx, nil)
}

// closeRun returns the changes that end the guarded step that this rolls back, if any.
func (c *change) closeRun() []meta.Change {
	if c.intent.Run.IsZero() {
		return nil
	}
	return []meta.Change{runs.RollBack(c.intent.Run)}
}

// open commits the safety checkpoint and the intent in one batch.
func (c *change) open(ctx context.Context) error {
	steps := meta.PutPlan{Intent: c.intent.ID, Steps: c.plan.Encode()}
	if c.present == nil || c.intent.Action == forkAction {
		return c.commitIntent(ctx, meta.PutIntent(c.intent), steps)
	}
	changed, _, err := c.present.sinceHead(ctx)
	if err != nil {
		return err
	}
	update := c.dir.Next()
	c.intent.Safety = c.present.describe(update, store.Safety, "before "+c.purpose, changed).ID
	return c.present.commit(ctx, update, meta.PutIntent(c.intent), steps)
}

func (c *change) result() RollbackResult {
	res := RollbackResult{
		Dir: c.path, Action: c.intent.Action, Target: c.intent.Target, Safety: c.intent.Safety, Head: c.dir.Head,
		Changes: []Change{}, Left: c.left(), Kept: notes(c.plan.Kept), Git: c.reportGit(), GitStays: c.gitStays,
	}
	for _, p := range c.plannedPairs() {
		change := changeOf(p.Path, p.Old, p.New)
		change.Lines = c.lines[p.Path]
		res.Changes = append(res.Changes, change)
	}
	for _, conflict := range c.intent.Conflicts {
		changed := func(change Change) bool { return change.Path == string(conflict.Path) }
		if conflict.Marked && slices.ContainsFunc(res.Changes, changed) {
			res.Conflicts = append(res.Conflicts, Note{string(conflict.Path), string(conflict.Reason)})
		}
	}
	var vanished []string
	for _, note := range c.plan.Vanished {
		vanished = append(vanished, note.Path)
	}
	if len(vanished) > 0 {
		c.warn("gone from the disk, and left out of the checkpoint, so not restored: %s", text.Some(vanished))
	}
	return res
}

// plannedPairs returns the changes that belong in the result.
func (c *change) plannedPairs() []object.Pair {
	return append(pairsOf(c.plan.Steps), pairsOf(c.plan.OutsideFiles())...)
}

// left returns the paths that could not be changed.
func (c *change) left() []Note {
	left := notes(c.plan.Left)
	for _, conflict := range c.intent.Conflicts {
		if !conflict.Marked {
			left = append(left, Note{string(conflict.Path), string(conflict.Reason)})
		}
	}
	return left
}

// reported reports whether a step belongs in the result. One that only sets a folder's
// time does not, nor one for an unchanged file beside a database or in a server's data folder.
func reported(step *plan.Step) bool {
	kind, _ := server.KeyedBy(step.Database)
	standsForDatabase := step.Database == step.Path && kind == nil
	if step.Git || step.Database != "" && !standsForDatabase && step.Old.Same(&step.New) {
		return false
	}
	if !step.Old.Held() && !step.New.Held() {
		return false
	}
	return !step.Idle && (step.New.Type != object.Folder || !step.Old.Same(&step.New) || step.Respells())
}

func notes(planned []plan.Note) []Note {
	var all []Note
	for _, note := range planned {
		all = append(all, Note(note))
	}
	return all
}
