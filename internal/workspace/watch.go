package workspace

import (
	"fmt"
	"os"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/watch"
)

// Watch starts the directory's watcher, which the caller must close. Unless forced, it
// refuses the directories that a checkpoint would.
func (w *Workspace) Watch(force bool, config watch.Config) (*watch.Watcher, error) {
	if _, err := os.Stat(w.Dir); err != nil {
		return nil, fmt.Errorf("cannot watch %s: %w", w.Dir, vfs.Cause(err))
	}
	if err := scan.RefuseVast(afero.NewOsFs(), w.Dir); err != nil && !force {
		return nil, fmt.Errorf("refusing to watch %s: %w", w.Dir, err)
	}
	watcher, err := watch.Start(layout.Store(w.finder.Store.Path()), w.Dir, config)
	if err != nil {
		return nil, fmt.Errorf("cannot watch %s: %w", w.Dir, err)
	}
	return watcher, nil
}

// Watcher returns the state of the directory's watcher, or nil if it has none.
func (w *Workspace) Watcher() *watch.State {
	return watch.Find(layout.Store(w.finder.Store.Path()), w.Dir)
}
