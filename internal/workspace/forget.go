package workspace

import (
	"context"

	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// Forget discards the histories of all directories at or below a folder, and their records.
func (f Finder) Forget(ctx context.Context, folder string) error {
	e := engine.Of(f.Store)
	var dirs []meta.Dir
	var forks []meta.Change
	err := e.View(ctx, func(tx *meta.Tx) error {
		dirs = tx.Dirs()
		for _, fork := range tx.Forks() {
			if _, inside := vfs.Within(folder, string(fork.Path)); inside {
				forks = append(forks, meta.DropFork(fork.Path))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		if _, inside := vfs.Within(folder, string(dir.Path)); !inside {
			continue
		}
		w := &Workspace{finder: f}
		w.Dir = string(dir.Path)
		if _, err := w.Discard(ctx); err != nil {
			return err
		}
		if err := e.Commit(ctx, meta.DropDir(dir)); err != nil {
			return err
		}
	}
	if len(forks) == 0 {
		return nil
	}
	return e.Commit(ctx, forks...)
}
