package fsdir

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/lines"
	"github.com/ckpt/ckpt/internal/exchange/patch"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// writePatch writes the pairs to opts.Patch, and counts their lines in changes.
func (op *operation) writePatch(ctx context.Context, opts CompareOptions, pairs []object.Pair, changes []Change) error {
	joiner := object.Joiner{Loader: op.session}
	stored := func(_ string, file *object.Entry) ([]byte, error) {
		var content bytes.Buffer
		err := joiner.Copy(ctx, &content, file)
		return content.Bytes(), err
	}
	later := stored
	if opts.To.IsZero() {
		root, err := vfs.Open(op.fs, op.path)
		if err != nil {
			return err
		}
		defer root.Close()
		cursor := vfs.NewCursor(root)
		defer cursor.Close()
		later = func(path string, _ *object.Entry) ([]byte, error) {
			parent, name, err := cursor.Parent(path)
			if err != nil {
				return nil, err
			}
			return vfs.ReadFile(parent, name, lines.MaxText)
		}
	}

	var out []byte
	for i, p := range pairs {
		same := p.Old.SameContent(p.New)
		if gitMode(p.Old) == gitMode(p.New) && (same || gitMode(p.New) == 0) {
			continue
		}
		before, beforeErr := side(p.Path, p.Old, same, stored)
		after, afterErr := side(p.Path, p.New, same, later)
		if err := cmp.Or(beforeErr, afterErr, ctx.Err()); err != nil {
			return fmt.Errorf("read %s: %w", text.Name(p.Path), err)
		}
		var count patch.Count
		out, count = patch.Append(out[:0], p.Path, before, after, same)
		changes[i].Lines = new(Lines(count))
		if _, err := opts.Patch.Write(out); err != nil {
			return err
		}
	}
	return nil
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

func side(path string, e *object.Entry, sameBytes bool, read func(string, *object.Entry) ([]byte, error)) (s patch.Side, err error) {
	s = patch.Side{Mode: gitMode(e), Content: []byte(e.Target), Large: e.Size > lines.MaxText}
	if e.Type == object.File && !s.Large && !sameBytes {
		s.Content, err = read(path, e)
	}
	return s, err
}
