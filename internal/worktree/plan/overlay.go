package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// overlay builds the tree that results from laying steps over another.
type overlay struct {
	*Request
	steps Steps // those not laid yet
	kept  []Note
}

// lay takes the next step, and all below its path, and returns what cur becomes.
func (o *overlay) lay(ctx context.Context, cur *object.Entry) (object.Entry, error) {
	step := &o.steps[0]
	o.steps = o.steps[1:]
	have, err := o.Forest.Children(ctx, cur)
	if err != nil {
		return object.Entry{}, err
	}
	tree, err := o.layChildren(ctx, step.Path, have)
	if err != nil {
		return object.Entry{}, err
	}

	result := step.New
	switch {
	case step.Idle && (cur.Type == object.Folder || len(tree) == 0):
		result = *cur
	case !step.New.Held() && step.Old.Type == object.Folder && len(tree) > 0:
		// What was put into the folder since is not ours to remove.
		result = *cur
		o.kept = append(o.kept, Note{step.Path, "it holds " + vfs.Join(step.Path, tree[0].Name)})
	}
	result.Name = cur.Name
	if step.Respells() {
		result.Name = step.NewName
	}
	if result.Type == object.Folder {
		result.ID = o.plant(tree)
	}
	return result, nil
}

func (o *overlay) plant(tree object.Tree) object.ID {
	id, _ := o.Forest.Plant(tree, nil) // it fails only where it stores
	return id
}

// layChildren returns what the entries of the folder at path become.
func (o *overlay) layChildren(ctx context.Context, path string, have object.Tree) (object.Tree, error) {
	entries := byName(have)
	staying := make(map[string]string) // the folders that steps failed to remove, by their folded name
	var added []string
	for len(o.steps) > 0 {
		step := &o.steps[0]
		folder, name := vfs.Split(step.Path)
		if folder != path {
			break
		}
		cur := have.Find(name)
		child, err := o.lay(ctx, cur)
		if err != nil {
			return nil, err
		}
		delete(entries, name)
		if child.Type != object.Absent {
			entries[child.Name] = child
		}
		switch {
		case child.Type != object.Folder:
		case !step.New.Held():
			staying[vfs.Fold(name)] = name
		case cur.Type == object.Absent:
			added = append(added, name)
		}
	}

	// Steps that were recorded on another disk, or between two checkpoints, remove
	// "Lib" and add "lib". If this disk has only one folder for both, all that stays moves over.
	for _, name := range added {
		other, found := staying[vfs.Fold(name)]
		if !found || !o.Exists(vfs.Join(path, name)) {
			continue
		}
		joined, err := o.join(ctx, entries[name], entries[other])
		if err != nil {
			return nil, err
		}
		entries[name] = joined
		delete(entries, other)
		o.kept = slices.DeleteFunc(o.kept, func(n Note) bool {
			_, inside := vfs.Within(vfs.Join(path, other), n.Path)
			return inside
		})
	}
	return treeOf(entries), nil
}

// join returns a new folder with what stays in an old one. Where both have an
// entry, the new one wins, and Replay finds the conflict.
func (o *overlay) join(ctx context.Context, added, staying object.Entry) (object.Entry, error) {
	if added.Type != object.Folder || staying.Type != object.Folder {
		return added, nil
	}
	coming, err := o.Forest.Children(ctx, &added)
	if err != nil {
		return added, err
	}
	kept, err := o.Forest.Children(ctx, &staying)
	if err != nil {
		return added, err
	}
	entries := byName(kept)
	for _, e := range coming {
		entries[e.Name], err = o.join(ctx, e, entries[e.Name])
		if err != nil {
			return added, err
		}
	}
	added.ID = o.plant(treeOf(entries))
	return added, nil
}

func byName(tree object.Tree) map[string]object.Entry {
	entries := make(map[string]object.Entry, len(tree))
	for _, e := range tree {
		entries[e.Name] = e
	}
	return entries
}

func treeOf(entries map[string]object.Entry) object.Tree {
	return slices.SortedFunc(maps.Values(entries), func(a, b object.Entry) int { return strings.Compare(a.Name, b.Name) })
}
