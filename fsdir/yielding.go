package fsdir

import (
	"slices"

	"github.com/ckpt/ckpt/internal/exchange/merge"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// Some paths of a revert are not worth a conflict, such as build output. If one of those has changed again, or is being
// written, it stays as it is, and the rest goes on.

// yieldConflicts takes the yielding paths out of a root's plan, and returns the other conflicts.
func (c *change) yieldConflicts(r *root, conflicts []merge.Conflict) ([]merge.Conflict, error) {
	yields := func(conflict merge.Conflict) bool { return c.yielding[r.name(conflict.Path)] }
	yielded := slices.DeleteFunc(slices.Clone(conflicts), func(conflict merge.Conflict) bool { return !yields(conflict) })
	if err := c.withdrawConflicts(r, yielded); err != nil {
		return nil, err
	}
	for _, conflict := range yielded {
		c.plan.Kept = append(c.plan.Kept, plan.Note{Path: r.name(conflict.Path), Reason: plan.Yielded})
	}
	return slices.DeleteFunc(conflicts, yields), nil
}

// yieldOpenFile takes a yielding file that is open for writing out of the edits. It reports false for any other hindrance.
func (c *change) yieldOpenFile(r *root, h plan.Hindrance) bool {
	steps := r.edits[h.Left.Path]
	if len(steps) == 0 || steps[0].Database != "" || !steps[0].Old.Leaf() && !steps[0].New.Leaf() || !c.yielding[r.name(h.Left.Path)] {
		return false
	}
	delete(r.edits, h.Left.Path)
	c.yielded = append(c.yielded, plan.Note{Path: r.name(h.Left.Path), Reason: plan.Yielded})
	return true
}
