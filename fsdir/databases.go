package fsdir

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/sqlite"
)

func (op *operation) isDatabase(path string) (is bool) {
	op.inFolder(path, func(parent vfs.Dir, name string) { is = sqlite.IsAt(parent, name) })
	return is
}

// wholeDatabases adds to paths all files of each database that one of them belongs to, on the
// disk or in a checkpoint.
func (op *operation) wholeDatabases(ctx context.Context, paths []string, roots ...*object.Entry) ([]string, error) {
	return sqlite.Complete(paths, func(path string) (bool, error) {
		if op.isDatabase(path) {
			return true, nil
		}
		for _, root := range roots {
			if is, err := sqlite.IsSaved(ctx, op.forest, op.session, root, path); is || err != nil {
				return is, err
			}
		}
		return false, nil
	})
}

// openDatabases returns a hindrance for each database of the plan that a process has open.
func (c *change) openDatabases() (all []plan.Hindrance) {
	files := make(map[string][]sys.FileID) // by database
	changes := make(map[string]bool)
	for i := range c.plan.Steps {
		step := &c.plan.Steps[i]
		if step.Database == "" {
			continue
		}
		// The log's index changes when a program merely reads, and is made anew from the log.
		onlyIndex := step.Path == step.Database+sqlite.Index && step.Old.Held() && step.New.Held()
		changes[step.Database] = changes[step.Database] || !step.Old.Same(&step.New) && !onlyIndex
		if st, there := c.entryAt(step.Path); there {
			files[step.Database] = append(files[step.Database], st.ID())
		}
	}
	if len(files) == 0 {
		return nil
	}
	holders := sys.Holders(slices.Concat(slices.Collect(maps.Values(files))...)...)
	for _, database := range slices.SortedFunc(maps.Keys(files), object.ComparePaths) {
		holder, open := c.holderOf(database, files[database], holders)
		if !open {
			continue
		}
		h := plan.Hindrance{Covers: func(s *plan.Step) bool { return s.Database == database }}
		if changes[database] {
			h.Left = plan.Note{Path: database, Reason: fmt.Sprintf("%s has this database open; stop that, and try again", holder)}
		}
		all = append(all, h)
	}
	return all
}

func (c *change) holderOf(database string, files []sys.FileID, holders map[sys.FileID][]sys.Holder) (holder sys.Holder, open bool) {
	for _, file := range files {
		if found := holders[file]; len(found) > 0 {
			return found[0], true
		}
	}
	c.inFolder(database, func(parent vfs.Dir, name string) { holder, open = sqlite.Probe(parent, name) })
	return holder, open
}
