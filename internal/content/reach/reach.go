// Package reach finds the objects that checkpoints need, and those they lack.
// Verification, collection, pruning and repair all rest on this one walk.
package reach

import (
	"context"
	"errors"
	"iter"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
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
	size int64 // of a large file; zero for a tree, and -1 for a page of one
}

// New returns a walker that calls visit at least once for each object that is
// needed. An error from visit that matches errs.ErrDamaged makes a Lack.
func New(loader object.Loader, visit func(path string, id object.ID) error) *Walker {
	return &Walker{loader: loader, visit: visit, whole: make(map[parent]struct{})}
}

// Walk visits what one checkpoint needs, given its top folders by path, and returns what it lacks.
func (w *Walker) Walk(ctx context.Context, tops iter.Seq2[string, *object.Entry]) ([]Lack, error) {
	w.lacks = nil
	for path, top := range tops {
		if err := w.entry(ctx, path, top, 0); err != nil {
			return w.lacks, err
		}
	}
	return w.lacks, nil
}

func (w *Walker) entry(ctx context.Context, path string, e *object.Entry, depth int) error {
	switch {
	case e.Type == object.Folder:
		return w.once(parent{e.ID, 0}, func() error { return w.folder(ctx, path, e.ID, depth, true) })
	case e.Type != object.File:
		return nil
	case e.Size <= object.MaxWhole:
		return w.note(path, e.ID, w.visit(path, e.ID))
	}
	whole := object.Piece{Kind: object.Sublist, Size: e.Size, ID: e.ID}
	return w.once(parent{e.ID, e.Size}, func() error { return w.list(ctx, path, whole, true) })
}

// once walks what an object names, unless that has been found whole.
func (w *Walker) once(key parent, walk func() error) error {
	if _, done := w.whole[key]; done {
		return nil
	}
	lacked := len(w.lacks)
	err := walk()
	if err != nil {
		return err
	}
	if len(w.lacks) == lacked {
		w.whole[key] = struct{}{}
	}
	return nil
}

func (w *Walker) note(path string, id object.ID, err error) error {
	if errors.Is(err, errs.ErrDamaged) {
		w.lacks = append(w.lacks, Lack{path, id, err})
		return nil
	}
	return err
}

func (w *Walker) folder(ctx context.Context, path string, id object.ID, depth int, top bool) error {
	if err := w.visit(path, id); err != nil {
		return w.note(path, id, err)
	}
	if depth > object.MaxDepth {
		return w.note(path, id, errs.Damaged("a tree is over %d folders deep", object.MaxDepth))
	}
	tree, pages, err := object.LoadPages(ctx, w.loader, id, top)
	if err != nil {
		return w.note(path, id, err)
	}
	for _, page := range pages {
		if err := w.once(parent{page, -1}, func() error { return w.folder(ctx, path, page, depth, false) }); err != nil {
			return err
		}
	}
	for i := range tree {
		if err := w.entry(ctx, vfs.Join(path, tree[i].Name), &tree[i], depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walker) list(ctx context.Context, path string, of object.Piece, top bool) error {
	if err := w.visit(path, of.ID); err != nil {
		return w.note(path, of.ID, err)
	}
	list, err := object.LoadList(ctx, w.loader, of, top)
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
