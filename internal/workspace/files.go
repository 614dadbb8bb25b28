package workspace

import (
	"context"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/store"
)

// PathsIn reads a path that is about one checkpoint, and relative to the directory of that.
func (w *Workspace) PathsIn(ctx context.Context, cp store.Checkpoint, given string) (Paths, error) {
	its := *w
	its.Dir = cp.Dir
	paths, err := its.expand(ctx, states{checkpoints: []ulid.ULID{cp.ID}}, []string{given})
	return paths.clean(), err
}

// Files returns what a checkpoint has at each of its paths, or in it.
func (w *Workspace) Files(ctx context.Context, cp store.Checkpoint, paths Paths) ([]store.File, error) {
	files := []store.File{}
	err := engine.Of(w.finder.Store).Do(ctx, func(ctx context.Context, _ *engine.Session) error {
		for _, path := range paths.Literal {
			found, err := w.finder.Store.Files(ctx, cp.ID, path)
			if err != nil {
				return err
			}
			files = append(files, found...)
		}
		return nil
	})
	excluded := paths.Excludes()
	return slices.DeleteFunc(files, func(file store.File) bool { return excluded(file.Path) }), err
}

// Leaves returns the files and symlinks that a checkpoint has at or below its paths.
func (w *Workspace) Leaves(ctx context.Context, cp store.Checkpoint, paths Paths) (leaves []string, err error) {
	err = w.withNames(ctx, states{checkpoints: []ulid.ULID{cp.ID}}, func(ctx context.Context, n *names) error {
		for _, path := range paths.Literal {
			found, err := n.below(ctx, path)
			if err != nil {
				return err
			}
			leaves = append(leaves, found.topmost(func(path string) bool { return found[path] })...)
		}
		return nil
	})
	return leaves, err
}
