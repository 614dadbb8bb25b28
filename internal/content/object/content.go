package object

import (
	"context"
	"io"

	"github.com/ckpt/ckpt/internal/base/errs"
)

// Pieces calls visit for each piece of a file, in order. A list is visited as a
// Sublist, before the pieces that it holds.
func Pieces(ctx context.Context, loader Loader, file *Entry, visit func(Piece) error) error {
	if file.Size <= MaxWhole {
		return visit(Piece{Kind: Chunk, Size: file.Size, ID: file.ID})
	}
	return visitList(ctx, loader, Piece{Kind: Sublist, Size: file.Size, ID: file.ID}, true, visit)
}

// LoadList reads the list that a piece names: a file's own if top is set, and
// else one of its sublists.
func LoadList(ctx context.Context, loader Loader, of Piece, top bool) (List, error) {
	data, err := loader.Read(ctx, of.ID, nil)
	if err != nil {
		return nil, err
	}
	list, err := DecodeList(data, of.Size, top)
	if err != nil {
		return nil, errs.Damaged("chunk list %s: %w", of.ID, err)
	}
	return list, nil
}

func visitList(ctx context.Context, loader Loader, of Piece, top bool, visit func(Piece) error) error {
	if err := visit(of); err != nil {
		return err
	}
	list, err := LoadList(ctx, loader, of, top)
	if err != nil {
		return err
	}
	ids := make([]ID, 0, len(list))
	for _, p := range list {
		if p.Kind != Zeros {
			ids = append(ids, p.ID)
		}
	}
	if err := loader.Locate(ctx, ids); err != nil {
		return err
	}
	for _, p := range list {
		if p.Kind == Sublist {
			err = visitList(ctx, loader, p, false, visit)
		} else {
			err = visit(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Joiner puts files together again. It reuses its buffer, so it serves one
// goroutine.
type Joiner struct {
	Loader Loader
	buf    []byte
}

// Join hands a file's checked bytes to write, in order. The data is valid only
// during the call. Runs of zeros are passed over if skipZeros is set.
func (j *Joiner) Join(ctx context.Context, file *Entry, skipZeros bool, write func(data []byte, off int64) error) error {
	var next int64
	return Pieces(ctx, j.Loader, file, func(p Piece) error {
		if p.Kind == Sublist {
			return nil
		}
		off := next
		next += p.Size
		if p.Kind == Chunk {
			var err error
			j.buf, err = j.Loader.Read(ctx, p.ID, j.buf)
			if err != nil {
				return err
			}
			if int64(len(j.buf)) != p.Size {
				return errs.Damaged("object %s has %d bytes where %d are recorded", p.ID, len(j.buf), p.Size)
			}
			return write(j.buf, off)
		}
		for ; !skipZeros && off < next && ctx.Err() == nil; off += zeroBlock {
			if err := write(zeros[:min(zeroBlock, next-off)], off); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// Copy writes all of a file's checked bytes to w.
func (j *Joiner) Copy(ctx context.Context, w io.Writer, file *Entry) error {
	return j.Join(ctx, file, false, func(data []byte, _ int64) error {
		_, err := w.Write(data)
		return err
	})
}
