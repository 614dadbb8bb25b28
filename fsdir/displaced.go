package fsdir

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/parallel"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

// secureDisplaced reads back the saved copy of all that the plan displaces. The
// safety checkpoint shares objects with older ones, and those may have rotted;
// while the original is still on the disk, it can be stored afresh.
func (c *change) secureDisplaced(ctx context.Context, j job) error {
	if c.intent.Safety.IsZero() {
		return nil
	}
	var steps []*plan.Step
	var ids []object.ID
	for i := range j.steps {
		if s := &j.steps[i]; s.Old.Type == object.Folder && !s.Git || s.Old.Type == object.File && !s.Old.SameContent(&s.New) {
			steps = append(steps, s)
			ids = append(ids, s.Old.ID)
		}
	}
	if err := c.session.Locate(ctx, ids); err != nil {
		return err
	}
	writer := c.session.NewWriter()
	defer writer.Close()
	phase := progress.Begin(ctx, "checking", len(steps), 0)
	rotted := make([]error, len(steps))
	err := parallel.Run(ctx, len(steps), func(jobs iter.Seq[int]) error {
		joiner := &object.Joiner{Loader: c.session}
		for i := range jobs {
			err := c.readBack(ctx, joiner, &steps[i].Old)
			if errors.Is(err, errs.ErrDamaged) {
				rotted[i] = err
				err = c.storeAfresh(ctx, j.root, steps[i], writer.NewSink())
			}
			if err != nil {
				return err
			}
			phase.Add(1, 0)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if first := cmp.Or(rotted...); first != nil {
		c.warn("%v; what this rollback replaces was saved afresh", first)
	}
	return writer.Commit(ctx, meta.Batch{})
}

func (c *change) readBack(ctx context.Context, joiner *object.Joiner, e *object.Entry) error {
	if e.Type == object.Folder {
		_, err := object.LoadTree(ctx, c.session, e.ID)
		return err
	}
	return joiner.Join(ctx, e, true, func([]byte, int64) error { return nil })
}

// storeAfresh does not compare what it reads with the plan. A file that has
// changed meanwhile will not be displaced at all.
func (c *change) storeAfresh(ctx context.Context, root vfs.Dir, step *plan.Step, sink *engine.Sink) error {
	if step.Old.Type == object.Folder {
		tree, err := c.forest.Children(ctx, &step.Old)
		if err != nil {
			return err
		}
		_, err = tree.Encode(new([]byte), sink.PutAfresh)
		return err
	}
	cursor := vfs.NewCursor(root)
	defer cursor.Close()
	parent, name, err := cursor.Parent(step.Path)
	if err != nil {
		return err
	}
	reader := scan.Reader{Put: sink.PutAfresh}
	_, err = reader.Observe(ctx, parent, name, object.ID{})
	return err
}
