package fsdir

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/lines"
	"github.com/ckpt/ckpt/internal/exchange/patch"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// source returns the content of a file at a path.
type source func(path string, file *object.Entry) ([]byte, error)

func stored(ctx context.Context, loader object.Loader) source {
	joiner := object.Joiner{Loader: loader}
	return func(_ string, file *object.Entry) ([]byte, error) {
		var content bytes.Buffer
		err := joiner.Copy(ctx, &content, file)
		return content.Bytes(), err
	}
}

// withDisk runs fn with the directory as a source.
func (op *operation) withDisk(fn func(source) error) error {
	root, err := vfs.Open(op.fs, op.path)
	if err != nil {
		return err
	}
	defer root.Close()
	cursor := vfs.NewCursor(root)
	defer cursor.Close()
	return fn(func(path string, _ *object.Entry) ([]byte, error) {
		if filepath.IsAbs(path) {
			return op.readOutside(path)
		}
		parent, name, err := cursor.Parent(path)
		if err != nil {
			return nil, err
		}
		return vfs.ReadFile(parent, name, lines.MaxText)
	})
}

func (op *operation) readOutside(path string) ([]byte, error) {
	folder, err := vfs.Open(op.fs, filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return vfs.ReadFile(folder, filepath.Base(path), lines.MaxText)
}

// writePatch writes pairs to w, and counts the lines of each path.
func writePatch(ctx context.Context, w io.Writer, pairs []object.Pair, earlier, later source) (map[string]*Lines, error) {
	counts := make(map[string]*Lines)
	var out []byte
	for _, p := range pairs {
		same := p.Old.SameContent(p.New)
		if gitMode(p.Old) == gitMode(p.New) && (same || gitMode(p.New) == 0) {
			continue
		}
		if filter, ok := w.(patch.Filter); ok && !filter.Wants(ctx, p.Path) {
			continue
		}
		before, beforeErr := side(p.Path, p.Old, same, earlier)
		after, afterErr := side(p.Path, p.New, same, later)
		if err := cmp.Or(beforeErr, afterErr, ctx.Err()); err != nil {
			return nil, fmt.Errorf("read %s: %w", text.Name(p.Path), err)
		}
		var count patch.Count
		out, count = patch.Append(out[:0], p.Path, before, after, same)
		sum := cmp.Or(counts[p.Path], new(Lines))
		counts[p.Path] = &Lines{Added: sum.Added + count.Added, Removed: sum.Removed + count.Removed, Binary: sum.Binary || count.Binary}
		if _, err := w.Write(out); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// writePlanned writes what the plan will do to files, if that was asked for.
func (c *change) writePlanned(ctx context.Context) error {
	if c.patch == nil {
		return nil
	}
	return c.withDisk(func(disk source) (err error) {
		c.lines, err = writePatch(ctx, c.patch, c.plannedPairs(), disk, stored(ctx, c.merged.Over(c.session)))
		return err
	})
}

// writeEdits writes what was to be merged, if a patch was asked for.
func (m *merging) writeEdits(ctx context.Context) error {
	if m.patch == nil {
		return nil
	}
	saved := stored(ctx, m.merger.Made.Over(m.session))
	_, err := writePatch(ctx, m.patch, pairsOf(m.edits.Steps()), saved, saved)
	return err
}

func pairsOf(steps plan.Steps) (pairs []object.Pair) {
	for i := range steps {
		if step := &steps[i]; reported(step) {
			pairs = append(pairs, object.Pair{Path: step.Path, Old: &step.Old, New: &step.New})
		}
	}
	return pairs
}

func gitMode(e *object.Entry) uint32 {
	switch {
	case e.Type == object.Symlink:
		return patch.Symlink
	case e.Type != object.File:
		return 0
	case e.Perm&0o100 != 0:
		return patch.Executable
	}
	return patch.Regular
}

func side(path string, e *object.Entry, sameBytes bool, read source) (s patch.Side, err error) {
	s = patch.Side{Mode: gitMode(e), Content: []byte(e.Target), Large: e.Size > lines.MaxText}
	if e.Type == object.File && !s.Large && !sameBytes {
		s.Content, err = read(path, e)
	}
	return s, err
}
