package remote

import (
	"context"
	"errors"
	"math"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

// inspection walks checkpoints that nobody has vouched for, and finds the content
// that they need. A tree may name one subtree any number of times, so it looks at
// each only once.
type inspection struct {
	*arrival
	trees   map[object.ID]*treeFacts
	lists   map[listKey]bool
	content []object.ID
	sizes   map[object.ID]int64
}

type treeFacts struct {
	subtrees []object.ID
	// Until summed, these are of the tree's own entries.
	entries, depth int
	summed         bool
}

// inspect fails unless every checkpoint is well formed, and within the limit of entries.
func (in *inspection) inspect(ctx context.Context, records []*record, limit int) error {
	phase := progress.Begin(ctx, "fetching folders", 0, 0)
	var level []object.ID
	for _, rec := range records {
		for _, top := range rec.Checkpoint.Trees {
			level = in.meet(level, top.ID)
		}
	}
	// A level at a time, so that its trees are fetched together.
	for depth := 0; len(level) > 0; depth++ {
		var next []object.ID
		err := in.Locate(ctx, level)
		for i := 0; i < len(level) && err == nil; i++ {
			next, err = in.look(ctx, level[i], next)
			phase.Add(1, 0)
		}
		if errors.Is(err, errs.ErrDamaged) && in.failure == nil || err == nil && depth > object.MaxDepth {
			return damaged("a checkpoint's folders or files are malformed")
		}
		if err != nil {
			return err
		}
		level = next
	}
	for _, rec := range records {
		if err := in.checkSize(&rec.Checkpoint, limit); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspection) checkSize(cp *meta.Checkpoint, limit int) error {
	entries := 0
	for _, top := range cp.Trees {
		facts := in.sum(top.ID)
		entries += facts.entries
		if facts.depth > object.MaxDepth {
			return damaged("checkpoint %s is over %d folders deep", cp.ID, object.MaxDepth)
		}
		if entries > limit {
			return errs.New(scan.ErrTooLarge, "checkpoint %s has over %d entries", cp.ID, limit)
		}
	}
	return nil
}

func (in *inspection) meet(level []object.ID, tree object.ID) []object.ID {
	if in.trees[tree] != nil {
		return level
	}
	in.trees[tree] = new(treeFacts)
	return append(level, tree)
}

func (in *inspection) look(ctx context.Context, id object.ID, next []object.ID) ([]object.ID, error) {
	tree, err := object.LoadTree(ctx, in, id)
	facts := in.trees[id]
	facts.entries = len(tree)
	for i := 0; i < len(tree) && err == nil; i++ {
		switch e := &tree[i]; {
		case e.Type == object.Folder:
			facts.subtrees = append(facts.subtrees, e.ID)
			next = in.meet(next, e.ID)
		case e.Type == object.File && e.Size <= object.MaxWhole:
			err = in.need(ctx, object.Piece{Kind: object.Chunk, Size: e.Size, ID: e.ID}, true)
		case e.Type == object.File:
			err = in.need(ctx, object.Piece{Kind: object.Sublist, Size: e.Size, ID: e.ID}, true)
		}
	}
	return next, err
}

// listKey has top set for a file's own list, which alone may have sublists.
type listKey struct {
	object.Piece
	top bool
}

func (in *inspection) need(ctx context.Context, p object.Piece, top bool) error {
	switch size, known := in.sizes[p.ID]; {
	case p.Kind == object.Chunk && known && size != p.Size:
		return errs.ErrDamaged
	case p.Kind == object.Chunk && !known:
		in.content = append(in.content, p.ID)
		in.sizes[p.ID] = p.Size
	case p.Kind == object.Sublist && !in.lists[listKey{p, top}]:
		in.lists[listKey{p, top}] = true
		list, err := object.LoadList(ctx, in, p, top)
		for i := 0; i < len(list) && err == nil; i++ {
			err = in.need(ctx, list[i], false)
		}
		return err
	}
	return nil
}

func (in *inspection) sum(id object.ID) *treeFacts {
	facts := in.trees[id]
	if !facts.summed {
		for _, subtree := range facts.subtrees {
			below := in.sum(subtree)
			facts.entries = min(facts.entries+below.entries, math.MaxInt/2)
			facts.depth = max(facts.depth, below.depth+1)
		}
		facts.summed = true
	}
	return facts
}
