package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
)

// Reversed returns the steps that lead back. A directory that was made is
// emptied but not removed, since shells and editors may hold it by now.
func (steps Steps) Reversed() Steps {
	back := slices.Clone(steps)
	for i := range back {
		back[i].Old, back[i].New = back[i].New, back[i].Old
		back[i].OldName, back[i].NewName = back[i].NewName, back[i].OldName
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
	i, found := steps.Index(path)
	if !found {
		return nil
	}
	return &steps[i]
}

// Index returns the place of the step for a path.
func (steps Steps) Index(path string) (i int, found bool) {
	return slices.BinarySearchFunc(steps, path, func(s Step, path string) int { return object.ComparePaths(s.Path, path) })
}

// Replay plans to make recorded steps again on req.Current, and to leave all
// else as it is. It sets req.Target. The conflicts are the paths that it would
// change although they are not as the steps expect to find them.
func Replay(ctx context.Context, steps Steps, req *Request) (p *Plan, conflicts []string, err error) {
	o := &overlay{Request: req, steps: steps}
	target, err := o.lay(ctx, req.Current)
	if err != nil {
		return nil, nil, err
	}
	req.Target = &target
	b, err := build(ctx, req, steps)
	if err != nil {
		return nil, nil, err
	}
	b.Kept = append(b.Kept, o.kept...)
	for i := range b.Steps {
		planned := &b.Steps[i]
		if planned.Idle || planned.Old.SameContentAndPerm(&planned.New) {
			continue
		}
		// An undo's steps have the present spelling throughout. A merge's have it for
		// what is there, and the new one for what is to come.
		recorded := steps.Find(b.spellings.present(planned.Path))
		if !planned.Old.Held() {
			recorded = cmp.Or(steps.Find(planned.Path), recorded)
		}
		if recorded == nil || !planned.Old.SameContentAndPerm(&recorded.Old) {
			conflicts = append(conflicts, planned.Path)
		}
	}
	return &b.Plan, conflicts, nil
}
