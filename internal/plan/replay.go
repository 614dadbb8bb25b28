package plan

import (
	"context"
	"slices"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/scope"
	"github.com/ckpt/ckpt/internal/vfs"
)

// Reversed returns the steps that lead back. A directory that was made is
// emptied but not removed, since shells and editors may hold it by now.
func (steps Steps) Reversed() Steps {
	back := slices.Clone(steps)
	for i := range back {
		back[i].Old, back[i].New = back[i].New, back[i].Old
	}
	if !back[0].New.Held() {
		back[0].Cancel()
	}
	return back
}

// Scope returns what must be scanned to replay the steps.
func (steps Steps) Scope() *scope.Scope {
	in := scope.Empty()
	for i := range steps {
		switch s := &steps[i]; {
		case s.Idle || s.Old.Type == object.Folder && s.New.Type == object.Folder:
			in.Visit(s.Path)
		case !in.At(s.Path).In():
			in.Include(s.Path)
		}
	}
	return in
}

// Find returns the step for a path, or nil.
func (steps Steps) Find(path string) *Step {
	i, found := slices.BinarySearchFunc(steps, path, func(s Step, path string) int { return object.ComparePaths(s.Path, path) })
	if !found {
		return nil
	}
	return &steps[i]
}

// Replay plans to make recorded steps again on req.Current, and to leave all
// else as it is. It sets req.Target. The conflicts are the paths that it would
// change although they are not as the steps expect to find them.
func Replay(ctx context.Context, steps Steps, req *Request) (p *Plan, conflicts []string, err error) {
	o := &overlay{forest: req.Forest, steps: steps}
	target, err := o.lay(ctx, req.Current)
	if err != nil {
		return nil, nil, err
	}
	req.Target = &target
	if p, err = Build(ctx, req); err != nil {
		return nil, nil, err
	}
	p.Kept = append(p.Kept, o.kept...)
	for i := range p.Steps {
		planned := &p.Steps[i]
		if planned.Idle || planned.Old.SameMode(&planned.New) {
			continue
		}
		if recorded := steps.Find(planned.Path); recorded == nil || !planned.Old.SameMode(&recorded.Old) {
			conflicts = append(conflicts, planned.Path)
		}
	}
	return p, conflicts, nil
}

// overlay builds the tree that results from laying steps over another.
type overlay struct {
	forest *object.Forest
	steps  Steps // those not laid yet
	kept   []Note
}

// lay takes the next step, and all below its path, and returns what cur becomes.
func (o *overlay) lay(ctx context.Context, cur *object.Entry) (object.Entry, error) {
	step := &o.steps[0]
	o.steps = o.steps[1:]
	have, err := o.forest.Children(ctx, cur)
	if err != nil {
		return object.Entry{}, err
	}
	var changed object.Tree
	for len(o.steps) > 0 {
		folder, name := vfs.Split(o.steps[0].Path)
		if folder != step.Path {
			break
		}
		child, err := o.lay(ctx, have.Find(name))
		if err != nil {
			return object.Entry{}, err
		}
		changed = append(changed, child)
	}
	tree := merge(have, changed)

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
	if result.Type == object.Folder {
		result.ID, _ = tree.Encode(new([]byte), nil)
		o.forest.Add(result.ID, tree)
	}
	return result, nil
}

// merge returns base with the changed entries, of which absent ones remove.
func merge(base, changed object.Tree) object.Tree {
	var tree object.Tree
	for e := range object.Pairs(base, changed) {
		if len(changed) > 0 && changed[0].Name == e.Name {
			e, changed = &changed[0], changed[1:]
		}
		if e.Type != object.Absent {
			tree = append(tree, *e)
		}
	}
	return tree
}
