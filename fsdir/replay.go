package fsdir

import (
	"context"

	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

// captureFor scans what recorded steps, and changes to repositories, are about.
func (c *change) captureFor(ctx context.Context, steps plan.Steps, in *scope.Scope, requests []repo.Request, dry bool) error {
	var restored []meta.Repository
	for _, req := range requests {
		restored = append(restored, *req.Want)
	}
	return c.capture(ctx, captureOptions{scope: in, dry: dry, force: c.force, restored: restored, need: func(path string) (scan.Need, error) {
		if step := steps.Find(path); step != nil {
			return max(needFor(&step.New), scan.NeedEntry), nil
		}
		return scan.NeedNothing, nil
	}})
}

// replay plans to make those on what was scanned. It returns the paths that are not as they expect.
func (c *change) replay(ctx context.Context, steps plan.Steps, requests []repo.Request) (conflicts []string, err error) {
	c.plan, conflicts, err = plan.Replay(ctx, steps, c.request())
	if err != nil {
		return nil, err
	}
	for _, req := range requests {
		req.Now = c.presentRepository(req.Want.Path)
		req.Force = c.force
		more, err := c.restoreGit(ctx, req)
		if err != nil {
			return nil, err
		}
		conflicts = append(conflicts, more...)
	}
	return conflicts, nil
}
