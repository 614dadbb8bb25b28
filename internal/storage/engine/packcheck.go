package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/parallel"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// CheckPacks fails with errs.ErrDamaged if a pack that the database lists is
// missing or cut short. A checkpoint may count on any of them, so it looks at all,
// or at none if there are more than limit.
func (s *Session) CheckPacks(ctx context.Context, limit int) (checked bool, err error) {
	var packs []meta.Pack
	err = s.DB.View(ctx, func(tx *meta.Tx) error {
		for p := range tx.Packs() {
			if !p.Doomed {
				packs = append(packs, p)
			}
			if len(packs) > limit {
				break
			}
		}
		return nil
	})
	if err != nil || len(packs) > limit {
		return false, err
	}
	const worthAWorker = 256
	workers := min(parallel.Width(), len(packs)/worthAWorker+1)
	err = parallel.RunAtMost(ctx, workers, len(packs), func(jobs iter.Seq[int]) error {
		for i := range jobs {
			if err := s.checkPack(packs[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return err == nil, err
}

func (s *Session) checkPack(p meta.Pack) error {
	path := s.Layout.Pack(p.ID)
	info, err := s.Fs.Stat(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("read from the store: %w", err)
	case err != nil || info.Size() < p.Size:
		return errs.Damaged("pack %s is missing or cut short", path)
	}
	return nil
}
