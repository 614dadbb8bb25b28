package engine

import (
	"context"
	"errors"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/pack"
)

const heldBackBytes = 2 << 20

// Sink is one goroutine's way into a Writer. It holds objects back until one
// transaction can tell for many of them whether the store has them already.
type Sink struct {
	w     *Writer
	holds func(context.Context, []object.ID) ([]bool, error)
	ids   []object.ID
	ends  []int // where each object ends in data
	data  []byte
	frame []byte
}

// NewSink returns a sink, which the caller must flush.
func (w *Writer) NewSink() *Sink { return &Sink{w: w, holds: w.s.Holds} }

// Put stores an object unless the store holds it.
func (s *Sink) Put(ctx context.Context, id object.ID, data []byte) error {
	if !s.w.claim(id) {
		return nil
	}
	s.data = append(s.data, data...)
	s.ids = append(s.ids, id)
	s.ends = append(s.ends, len(s.data))
	if len(s.data) < heldBackBytes {
		return nil
	}
	return s.Flush(ctx)
}

// PutAfresh stores an object even if the store claims to hold it.
func (s *Sink) PutAfresh(id object.ID, data []byte) error {
	s.frame = pack.AppendFrame(s.frame[:0], data)
	return s.w.AddFrame(id, s.frame)
}

// Flush hands over all that is held back.
func (s *Sink) Flush(ctx context.Context) error {
	held, err := s.holds(ctx, s.ids)
	if err != nil {
		return err
	}
	if s.w.Distrust {
		err = s.readBack(ctx, held)
		if err != nil {
			return err
		}
	}
	start := 0
	for i, end := range s.ends {
		if !held[i] {
			if err := s.PutAfresh(s.ids[i], s.data[start:end]); err != nil {
				return err
			}
		}
		start = end
	}
	s.ids = s.ids[:0]
	s.ends = s.ends[:0]
	s.data = s.data[:0]
	return nil
}

func (s *Sink) readBack(ctx context.Context, held []bool) error {
	err := s.w.s.Locate(ctx, s.ids)
	for i := 0; i < len(held) && err == nil; i++ {
		if held[i] {
			s.frame, err = s.w.s.Read(ctx, s.ids[i], s.frame)
		}
		if errors.Is(err, errs.ErrDamaged) {
			held[i] = false
			err = nil
			s.w.Healed.Add(1)
		}
	}
	return err
}
