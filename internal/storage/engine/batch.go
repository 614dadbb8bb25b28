package engine

import (
	"context"
	"errors"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/pack"
)

const batchBytes = 2 << 20

// Batch is one goroutine's way into a Writer. It holds objects back until one
// transaction can tell for many of them whether the store has them already.
type Batch struct {
	w     *Writer
	holds func(context.Context, []object.ID) ([]bool, error)
	ids   []object.ID
	ends  []int // where each object ends in data
	data  []byte
	frame []byte
}

// NewBatch returns a batch, which the caller must flush.
func (w *Writer) NewBatch() *Batch { return &Batch{w: w, holds: w.s.Holds} }

// Put stores an object unless the store holds it.
func (b *Batch) Put(ctx context.Context, id object.ID, data []byte) error {
	if !b.w.claim(id) {
		return nil
	}
	b.data = append(b.data, data...)
	b.ids, b.ends = append(b.ids, id), append(b.ends, len(b.data))
	if len(b.data) < batchBytes {
		return nil
	}
	return b.Flush(ctx)
}

// PutAfresh stores an object even if the store claims to hold it.
func (b *Batch) PutAfresh(id object.ID, data []byte) error {
	b.frame = pack.AppendFrame(b.frame[:0], data)
	return b.w.AddFrame(id, b.frame)
}

// Flush hands over all that is held back.
func (b *Batch) Flush(ctx context.Context) error {
	held, err := b.holds(ctx, b.ids)
	if err == nil && b.w.Distrust {
		err = b.readBack(ctx, held)
	}
	if err != nil {
		return err
	}
	start := 0
	for i, end := range b.ends {
		if !held[i] {
			if err := b.PutAfresh(b.ids[i], b.data[start:end]); err != nil {
				return err
			}
		}
		start = end
	}
	b.ids, b.ends, b.data = b.ids[:0], b.ends[:0], b.data[:0]
	return nil
}

func (b *Batch) readBack(ctx context.Context, held []bool) error {
	err := b.w.s.Locate(ctx, b.ids)
	for i := 0; i < len(held) && err == nil; i++ {
		if held[i] {
			b.frame, err = b.w.s.Read(ctx, b.ids[i], b.frame)
		}
		if errors.Is(err, errs.ErrDamaged) {
			held[i], err = false, nil
			b.w.Healed.Add(1)
		}
	}
	return err
}
