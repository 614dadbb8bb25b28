package store

import (
	"context"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/meta"
)

// Get returns the checkpoint with that ID, of whichever directory.
func (s *Store) Get(ctx context.Context, id ulid.ULID) (cp Checkpoint, err error) {
	err = s.engine().View(ctx, func(tx *meta.Tx) error {
		rec, err := tx.Require(id)
		if err == nil {
			cp = describe(tx, rec)
		}
		return err
	})
	return cp, err
}

// ListOptions narrows [Store.List]. The zero value lists everything.
type ListOptions struct {
	Dir   string // only this directory's checkpoints
	Limit int    // at most this many, if above zero
}

// List returns checkpoints, newest first.
func (s *Store) List(ctx context.Context, opts ListOptions) ([]Checkpoint, error) {
	var histories [][]Checkpoint
	err := s.engine().View(ctx, func(tx *meta.Tx) error {
		for _, dir := range dirsAt(tx, opts.Dir) {
			var history []Checkpoint
			d := newDescriber(tx, dir)
			for rec := range tx.History(dir.ID) {
				if history = append(history, d.describe(rec)); len(history) == opts.Limit {
					break
				}
			}
			histories = append(histories, history)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	all := interleave(histories)
	if opts.Limit > 0 {
		all = all[:min(len(all), opts.Limit)]
	}
	return all, nil
}

// dirsAt returns the directory at path, or every one if path is empty.
func dirsAt(tx *meta.Tx, path string) []meta.Dir {
	if path == "" {
		return tx.Dirs()
	}
	dir, _ := tx.DirAt(path)
	return []meta.Dir{dir}
}

// interleave merges histories by time. Within each, the numbers keep their
// order even where the clock went back.
func interleave(histories [][]Checkpoint) []Checkpoint {
	all := []Checkpoint{}
	for {
		newest := -1
		for i, history := range histories {
			if len(history) > 0 && (newest < 0 || history[0].Created.After(histories[newest][0].Created)) {
				newest = i
			}
		}
		if newest < 0 {
			return all
		}
		all, histories[newest] = append(all, histories[newest][0]), histories[newest][1:]
	}
}
