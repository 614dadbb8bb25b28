package fsdir

import (
	"context"
	"fmt"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/errs"
	"github.com/ckpt/ckpt/internal/plan"
)

const forkAction = "fork"

// Fork copies a checkpoint of any directory into newDir, with its recorded
// times. newDir must be empty or not exist. The copy lacks what the checkpoint
// left out, such as .git, and has no checkpoints of its own yet.
func (h *Handler) Fork(ctx context.Context, id ulid.ULID, newDir string) (RollbackResult, error) {
	return h.change(ctx, newDir, false, func(ctx context.Context, op *operation) (*change, error) {
		return op.planFork(ctx, id)
	})
}

func (op *operation) planFork(ctx context.Context, id ulid.ULID) (*change, error) {
	source, err := op.record(ctx, id)
	if err != nil {
		return nil, err
	}
	if op.exists(op.path) {
		if empty, err := afero.IsEmpty(op.fs, op.path); err != nil {
			return nil, err
		} else if !empty {
			return nil, errs.New(errs.ErrExists, "%s already exists and is not empty", op.path)
		}
	}
	c := op.newChange(forkAction, id, true)
	if err := c.capture(ctx, captureOptions{dry: true, force: true}); err != nil {
		return c, err
	}
	req := c.request()
	req.Target = source.Root.Entry()
	if c.plan, err = plan.Build(ctx, req); err != nil {
		return c, fmt.Errorf("read checkpoint %d: %w", source.Number, err)
	}
	var lacks []string
	for _, note := range c.plan.Vanished {
		lacks = append(lacks, note.Path)
	}
	if c.plan.Vanished = nil; len(lacks) > 0 {
		op.warn("the fork lacks what checkpoint %d left out: %s", source.Number, some(lacks))
	}
	if source.Partial {
		op.warn("checkpoint %d holds only some of its directory's paths", source.Number)
	}
	return c, nil
}
