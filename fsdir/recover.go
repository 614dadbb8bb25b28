package fsdir

import (
	"context"
	"fmt"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// Recover settles the interrupted rollbacks of dir, its ancestors and its
// descendants, as every call that writes to dir does first. One that had begun
// to change files is finished, and any other is dropped. A path that someone
// has edited since keeps the edit, and is named in Left.
func (h *Handler) Recover(ctx context.Context, dir string) ([]RollbackResult, error) {
	return h.on(ctx, dir, writing, func(context.Context, *operation) error { return nil })
}

// finishInterrupted finishes or drops the unfinished rollback of the directory at path,
// if it still has one. A running rollback holds the directory's lock, so an intent that
// is open once we have the lock belongs to a process that died.
func (h *Handler) finishInterrupted(ctx context.Context, session *engine.Session, path string, dry bool) (results []RollbackResult, err error) {
	err = h.enter(ctx, session, path, writing, func(op *operation) error {
		for _, intent := range op.intents {
			if string(intent.Path) != path {
				continue
			}
			res, err := op.finishOrDrop(context.WithoutCancel(ctx), intent, dry)
			if err != nil {
				return fmt.Errorf("finish the interrupted %s of %s: %w", intent.Action, path, err)
			}
			results = append(results, res)
		}
		return nil
	})
	return results, err
}

func (op *operation) finishOrDrop(ctx context.Context, intent meta.Intent, dry bool) (RollbackResult, error) {
	planned, err := op.planOf(ctx, intent)
	if err != nil {
		return RollbackResult{}, err
	}
	c := &change{operation: op, intent: intent, plan: planned}
	dropped := intent.Phase == meta.Staging || !op.exists(op.path) || c.replaced()
	switch {
	case dry:
	case dropped:
		err = c.drop(ctx)
	default:
		err = c.withJobs(func(all jobs) error { return c.resume(ctx, all) })
	}
	if dropped {
		c.plan = new(plan.Plan)
		c.intent.Git = nil
		c.intent.Conflicts = nil
	}
	res := c.result()
	res.DryRun = dry
	res.Dropped = dropped
	res.Warnings = op.warnings
	return res, err
}

// replaced reports whether another directory, such as a fresh clone, now has the
// path. A copy of this one does not count: it has the staging folder.
func (c *change) replaced() (other bool) {
	_ = c.withJobsIn([]plan.Part{{Root: c.path, Steps: c.plan.Steps}}, func(all jobs) error {
		now := all[0].root.Identity()
		other = now != c.intent.Identity && now != "" && c.intent.Identity != "" && !all[0].HasStaging()
		return nil
	})
	return other
}

func (c *change) resume(ctx context.Context, all jobs) error {
	c.withholdWhatIsInUse(all)
	if err := all.each(func(j job) error { return j.Resume(ctx, c.intent.Phase == meta.Restaging) }); err != nil {
		return err
	}
	if err := c.mark(ctx, meta.Restaging); err != nil {
		return err
	}
	if err := all.each(func(j job) error { return j.Stage(ctx) }); err != nil {
		return err
	}
	return c.apply(ctx, all)
}

// planOf returns the plan of an open or logged intent.
func (op *operation) planOf(ctx context.Context, intent meta.Intent) (p *plan.Plan, err error) {
	err = op.session.DB.View(ctx, func(tx *meta.Tx) error {
		p, err = plan.DecodePlan(tx.Plan(intent.ID))
		if err != nil {
			return errs.Damaged("the plan of %s %s: %w", intent.Action, intent.ID, err)
		}
		return nil
	})
	return p, err
}
