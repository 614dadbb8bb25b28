package store

import "context"

// PruneAsking is Prune with another way to tell whether a directory is missing.
func (s *Store) PruneAsking(ctx context.Context, opts PruneOptions, missing func(dir string) bool) (PruneResult, error) {
	return s.prune(ctx, opts, missing)
}
