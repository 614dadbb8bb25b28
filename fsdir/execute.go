package fsdir

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ckpt/ckpt/internal/apply"
	"github.com/ckpt/ckpt/internal/errs"
	"github.com/ckpt/ckpt/internal/meta"
	"github.com/ckpt/ckpt/internal/rules"
	"github.com/ckpt/ckpt/internal/scope"
	"github.com/ckpt/ckpt/internal/vfs"
	"github.com/ckpt/ckpt/store"
)

// run takes a newly opened intent to its end, or drops it while it still can.
func (c *change) run(ctx context.Context) error {
	begun := false
	err := c.makeRoot()
	if err == nil {
		err = c.withJob(func(root vfs.Dir, job *apply.Job) error {
			if err := job.Stage(ctx); err != nil {
				return err
			}
			if err := c.secureDisplaced(ctx, root); err != nil {
				return err
			}
			// Even a commit that fails may have taken effect.
			begun, c.intent.Identity = true, root.Identity()
			return c.apply(context.WithoutCancel(ctx), job)
		})
	}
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

func (c *change) cutOff(err error) error {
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
	return c.session.Update(ctx, nil, func(tx *meta.Tx) { tx.PutIntent(c.intent) })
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
	made, left := job.Outcome()
	c.plan.Steps, c.plan.Left = made, append(c.plan.Left, left...)

	logged := func(tx *meta.Tx) {
		tx.RollBackRun(c.intent.Run)
		if c.intent.Action == forkAction || made.Idle() {
			tx.DropIntent(c.intent)
			return
		}
		if len(left) > 0 {
			tx.PutPlan(c.intent.ID, made.Encode())
		}
		tx.LogIntent(c.dir.ID, c.intent)
	}
	switch {
	case c.intent.Action == forkAction:
		return c.session.Update(ctx, nil, logged)
	case c.intent.Result != "":
		return c.checkpointResult(ctx, logged)
	}
	c.dir.Head = c.intent.Target
	return c.session.Update(ctx, nil, func(tx *meta.Tx) {
		tx.PutDir(c.dir)
		logged(tx)
	})
}

// checkpointResult makes the head an automatic checkpoint of the directory. If
// that is past the limits, or only another handler knows what belongs in it, the
// paths that were changed have to do.
func (c *change) checkpointResult(ctx context.Context, also func(*meta.Tx)) error {
	var leave []string
	for _, path := range c.intent.Leave {
		leave = append(leave, string(path))
	}
	var after *capture
	err := errs.New(ErrTooLarge, "it was finished by another handler than %s", c.intent.Handler)
	if c.intent.Handler == c.variant.Name {
		after, err = c.operation.capture(ctx, captureOptions{scope: scope.New(nil, leave), force: c.force})
	}
	if errors.Is(err, ErrTooLarge) {
		c.warn("the checkpoint of the result holds only the changed paths: %v", err)
		after, err = c.operation.capture(ctx, captureOptions{scope: c.plan.Steps.Scope(), force: true})
	}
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
	return after.commit(ctx, update, also)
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
	return c.session.Update(ctx, nil, func(tx *meta.Tx) { tx.DropIntent(c.intent) })
}
