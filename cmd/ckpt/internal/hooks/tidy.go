package hooks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ckpt/ckpt/store"
)

const pruneInterval = time.Hour

// Tidy is PruneIfDue for a hook, which has nobody to tell of a failure.
func (r *Recorder) Tidy(ctx context.Context, c Call) {
	if err := PruneIfDue(ctx, r.Store); err != nil {
		notebook(r.Store).fired(c.Agent, "", err)
	}
}

// PruneIfDue applies the retention policy once in a while. It gives way to any
// other work on the store, and is then due again.
func PruneIfDue(ctx context.Context, st *store.Store) error {
	if !pruneIsDue(st) {
		return nil
	}
	_, err := st.Prune(ctx, store.PruneOptions{Automatic: true})
	if errors.Is(err, store.ErrInUse) {
		return nil
	}
	write(pruneStamp(st), time.Now())
	if err != nil {
		return fmt.Errorf("prune: %w", err)
	}
	return nil
}

func pruneStamp(st *store.Store) string { return filepath.Join(string(notebook(st)), "pruned") }

// pruneIsDue starts the clock, if nobody has.
func pruneIsDue(st *store.Store) bool {
	info, err := os.Stat(pruneStamp(st))
	if err != nil {
		write(pruneStamp(st), time.Now())
		return false
	}
	return time.Since(info.ModTime()).Abs() >= pruneInterval
}
