// Package reach finds the objects that checkpoints need, and those they lack.
// Verification, collection, pruning and repair all rest on this one walk.
package reach

import (
	"context"
	"errors"

	"github.com/ckpt/ckpt/internal/errs"
	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/vfs"
)

// Lack is a path whose content, or whose listing, cannot be had.
type Lack struct {
	Path   string
	Object object.ID
	Cause  error // matches errs.ErrDamaged
}

// Walker walks checkpoints one after another. It passes over what it has
// already found whole, so many checkpoints cost little more than one.
type Walker struct {
	loader object.Loader
	visit  func(path string, id object.ID) error
	whole  map[parent]struct{}
	lacks  []Lack
}

// parent is an object that names others. A file may hold the very bytes of a
// tree, so the ID alone does not say what has been walked.
type parent struct {
	id   object.ID
	size int64 // of a large file; zero for a tree
}

// New returns a walker that calls visit at least once for each object that is
// needed. An error from visit that matches errs.ErrDamaged makes a Lack.
func New(loader object.Loader, visit func(path string, id object.ID) error) *Walker {
	return &Walker{loader: loader, visit: visit, whole: make(map[parent]struct{})}
}

// Walk visits what one checkpoint needs, and returns what it lacks.
func (w *Walker) Walk(ctx context.Context, root *object.Entry) ([]Lack, error) {
	w.lacks = nil
	err := w.entry(ctx, vfs.Root, root, 0)
	return w.lacks, err
}

func (w *Walker) entry(ctx context.Context, path string, e *object.Entry, depth int) (err error) {
	if e.Type == object.File && e.Size <= object.MaxWhole {
		return w.note(path, e.ID, w.visit(path, e.ID))
	}
	key, lacked := parent{e.ID, e.Size}, len(w.lacks)
	if _, done := w.whole[key]; done {
		return nil
	}
	switch e.Type {
	case object.Folder:
		err = w.folder(ctx, path, e.ID, depth)
	case object.File:
		err = w.list(ctx, path, object.Piece{Kind: object.Sublist, Size: e.Size, ID: e.ID}, true)
	default:
		return nil
	}
	if err == nil && len(w.lacks) == lacked {
		w.whole[key] = struct{}{}
	}
	return err
}

func (w *Walker) note(path string, id object.ID, err error) error {
	if errors.Is(err, errs.ErrDamaged) {
		w.lacks = append(w.lacks, Lack{path, id, err})
		return nil
	}
	return err
}

func (w *Walker) folder(ctx context.Context, path string, id object.ID, depth int) error {
	err := w.visit(path, id)
	if depth > object.MaxDepth {
		err = errs.Damaged("a tree is over %d folders deep", object.MaxDepth)
	}
	var tree object.Tree
	if err == nil {
		tree, err = object.LoadTree(ctx, w.loader, id)
	}
	if err != nil {
		return w.note(path, id, err)
	}
	for i := range tree {
		if err := w.entry(ctx, vfs.Join(path, tree[i].Name), &tree[i], depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walker) list(ctx context.Context, path string, of object.Piece, top bool) error {
	err := w.visit(path, of.ID)
	var list object.List
	if err == nil {
		list, err = object.LoadList(ctx, w.loader, of, top)
	}
	if err != nil {
		return w.note(path, of.ID, err)
	}
	for _, p := range list {
		switch p.Kind {
		case object.Sublist:
			err = w.list(ctx, path, p, false)
		case object.Chunk:
			err = w.note(path, p.ID, w.visit(path, p.ID))
		case object.Zeros:
		}
		if err != nil {
			return err
		}
	}
	return nil
}
