// Package merge joins the changes of several branches with each other, and with what
// a directory holds now. The result is steps for plan.Replay.
package merge

import (
	"maps"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// Edits has the steps to make at each path, in order. A folder that is only on the way
// to others has one idle step.
type Edits map[string][]plan.Step

// Add takes steps, which come after those that it has.
func (e Edits) Add(steps ...plan.Step) {
	for _, step := range steps {
		earlier := e[step.Path]
		switch {
		case step.Idle && (len(earlier) > 0 || step.New.Type != object.Folder):
		case len(earlier) == 0 || earlier[0].Idle:
			e[step.Path] = []plan.Step{step}
		default:
			e[step.Path] = append(earlier, step)
		}
	}
}

// Paths returns its paths in order.
func (e Edits) Paths() []string { return slices.SortedFunc(maps.Keys(e), object.ComparePaths) }

// Steps returns all its steps, in path order.
func (e Edits) Steps() (all plan.Steps) {
	for _, path := range e.Paths() {
		all = append(all, e[path]...)
	}
	return all
}

// Outline returns one step for each path, from the start of its first to the end of its last.
func (e Edits) Outline() plan.Steps {
	if len(e) == 0 {
		return plan.Steps{{Path: vfs.Root, Idle: true}}
	}
	var steps plan.Steps
	for _, path := range e.Paths() {
		step := e[path][0]
		step.New = e[path][len(e[path])-1].New
		steps = append(steps, step)
	}
	return steps
}

// Disputed returns the paths that branches change differently, or that one needs inside a folder
// that another removes. Without those, Outline is a merge that takes each file whole.
func (e Edits) Disputed() []string {
	disputed := homeless(e.Outline())
	for path, steps := range e {
		if slices.ContainsFunc(steps, func(s plan.Step) bool { return !s.New.Same(&steps[0].New) }) {
			disputed = append(disputed, path)
		}
	}
	slices.SortFunc(disputed, object.ComparePaths)
	return slices.Compact(disputed)
}

// homeless returns the paths that steps put where there is to be no folder.
func homeless(steps plan.Steps) (paths []string) {
	for i := range steps {
		step := &steps[i]
		folder, _ := vfs.Split(step.Path)
		if !step.Idle && step.New.Held() && steps.Find(folder).New.Type != object.Folder {
			paths = append(paths, step.Path)
		}
	}
	return paths
}
