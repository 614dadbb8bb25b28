package fsdir

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/apply"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/store"
)

// run takes a newly opened intent to its end, or drops it while it still can.
func (c *change) run(ctx context.Context) error {
	begun, err := c.stageAndApply(ctx)
	switch {
	case err == nil:
		return nil
	case begun:
		return c.cutOff(err)
	}
	// If this fails too, the intent stays for the next operation to drop.
	_ = c.drop(context.WithoutCancel(ctx))
	return fmt.Errorf("%w; nothing was changed", err)
}

// stageAndApply reports whether it got past the point of no return.
func (c *change) stageAndApply(ctx context.Context) (begun bool, err error) {
	if err := c.makeRoot(); err != nil {
		return false, err
	}
	err = c.withJob(func(root vfs.Dir, job *apply.Job) error {
		if err := job.Stage(ctx); err != nil {
			return err
		}
		if err := c.secureDisplaced(ctx, root); err != nil {
			return err
		}
		if err := job.Claim(); err != nil {
			return err
		}
		// Even a commit that fails may have taken effect.
		begun = true
		c.intent.Identity = root.Identity()
		return c.apply(context.WithoutCancel(ctx), job)
	})
	return begun, err
}

func (c *change) cutOff(err error) error {
	if c.unrecorded() {
		return fmt.Errorf("the fork in %s is incomplete; remove it, and fork again: %w", c.path, err)
	}
	return fmt.Errorf("the %s of %s is unfinished, and the next checkpoint or rollback there will go on with it: %w", c.intent.Action, c.path, err)
}

func (c *change) makeRoot() error {
	if c.plan.Steps[0].Old.Held() {
		return nil
	}
	if err := vfs.MkdirAll(c.fs, filepath.Dir(c.path), 0o777); err != nil {
		return err
	}
	return vfs.MkdirAll(c.fs, c.path, 0o700)
}

func (c *change) withJob(fn func(root vfs.Dir, job *apply.Job) error) error {
	root, err := vfs.Open(c.fs, c.path)
	if err != nil {
		return fmt.Errorf("open %s: %w", c.path, err)
	}
	defer root.Close()
	job := apply.NewJob(root, rules.StagingName(c.intent.ID), c.plan.Steps, c.session)
	defer job.Close()
	return fn(root, job)
}

func (c *change) mark(ctx context.Context, phase meta.Phase) error {
	c.intent.Phase = phase
	return c.commitIntent(ctx, meta.PutIntent(c.intent))
}

// unrecorded reports whether this is a fork from a read-only store, where no intent can
// be written. That is safe, since a fork replaces nothing, but after a crash the copy
// stays unfinished.
func (c *change) unrecorded() bool { return c.intent.Action == forkAction && c.session.ReadOnly() }

// commitIntent commits a change of the intent.
func (c *change) commitIntent(ctx context.Context, changes ...meta.Change) error {
	if c.unrecorded() {
		return nil
	}
	return c.session.Commit(ctx, meta.BatchOf(changes...))
}

// apply is the part with no way back: it moves staged content into place, and
// closes the intent.
func (c *change) apply(ctx context.Context, job *apply.Job) error {
	if err := c.mark(ctx, meta.Applying); err != nil {
		return err
	}
	if err := job.Apply(ctx); err != nil {
		return err
	}
	outcome := job.Outcome()
	c.plan.Steps = outcome.Steps
	c.plan.Left = append(c.plan.Left, outcome.Left...)
	if staging := outcome.Staging; staging != nil {
		c.warn("%s could not be removed: %s; it holds nothing that is not saved, and the next rollback tries again", text.Name(staging.Path), staging.Reason)
	}

	closing := c.closeIntent(len(outcome.Left) > 0)
	switch {
	case c.intent.Action == forkAction:
		return c.commitIntent(ctx, closing...)
	case c.intent.Result != "":
		return c.checkpointResult(ctx, closing)
	}
	c.dir.Head = c.intent.Target
	return c.commitIntent(ctx, append(closing, meta.MoveHead(c.dir))...)
}

// closeIntent returns the changes that close the intent, and keep its plan if there
// is anything to undo.
func (c *change) closeIntent(planChanged bool) []meta.Change {
	changes := c.closeRun()
	if c.intent.Action == forkAction || c.plan.Steps.Idle() {
		return append(changes, meta.DropIntent(c.intent))
	}
	if planChanged {
		changes = append(changes, meta.PutPlan{Intent: c.intent.ID, Steps: c.plan.Steps.Encode()})
	}
	return append(changes, meta.LogIntent{Dir: c.dir.ID, Intent: c.intent})
}

// checkpointResult saves the directory as the change has left it, as an automatic
// checkpoint that becomes the head. It saves only the changed paths if the whole would
// be past the limits or the free space, or if only another handler knows what belongs in
// it.
func (c *change) checkpointResult(ctx context.Context, closing []meta.Change) error {
	var leave []string
	for _, path := range c.intent.Leave {
		leave = append(leave, string(path))
	}
	err := errs.New(ErrTooLarge, "it was finished by another handler than %s", c.intent.Handler)
	if c.intent.Handler == c.name {
		err = c.saveResult(ctx, captureOptions{scope: scope.New(nil, leave), force: c.force}, closing)
	}
	if !errors.Is(err, ErrTooLarge) && !engine.DiskFull(err) {
		return err
	}
	c.warn("the checkpoint of the result holds only the changed paths: %v", err)
	return c.session.WithReserve(func(bool) error {
		return c.saveResult(ctx, captureOptions{scope: c.plan.Steps.Scope(), force: true}, closing)
	})
}

func (c *change) saveResult(ctx context.Context, opts captureOptions, closing []meta.Change) error {
	// A commit that has failed may have taken effect all the same.
	err := c.session.DB.View(ctx, func(tx *meta.Tx) error {
		c.dir, _ = tx.DirOrNew(c.path)
		return nil
	})
	if err != nil {
		return err
	}
	after, err := c.operation.capture(ctx, opts)
	if err != nil {
		return err
	}
	defer after.close()
	changed, _, err := after.sinceHead(ctx)
	if err != nil {
		return err
	}
	update := c.dir.Next()
	after.describe(update, store.Automatic, string(c.intent.Result), changed)
	return after.commit(ctx, update, closing...)
}

// drop gives up an intent that has not begun to apply, or whose directory is gone.
func (c *change) drop(ctx context.Context) error {
	if c.exists(c.path) {
		err := c.withJob(func(root vfs.Dir, job *apply.Job) error {
			if err := job.Drop(); err != nil || c.plan.Steps[0].Old.Held() {
				return err
			}
			if names, err := root.Names(); err != nil || len(names) > 0 {
				return err
			}
			return errors.Join(c.fs.Remove(c.path), vfs.Sync(c.fs, filepath.Dir(c.path)))
		})
		if err != nil {
			return err
		}
	}
	return c.commitIntent(ctx, meta.DropIntent(c.intent))
}
