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
	stamp := filepath.Join(string(notebook(st)), "pruned")
	info, err := os.Stat(stamp)
	if err != nil {
		write(stamp, time.Now())
		return nil
	}
	if time.Since(info.ModTime()).Abs() < pruneInterval {
		return nil
	}
	_, err = st.Prune(ctx, store.PruneOptions{Automatic: true})
	if errors.Is(err, store.ErrInUse) {
		return nil
	}
	write(stamp, time.Now())
	if err != nil {
		return fmt.Errorf("prune: %w", err)
	}
	return nil
}
