package fsdir

import (
	"context"
	"maps"

	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// startsOf returns the checkpoints from which a branch's changes are new. Only a fork that has been merged
// before can have several. What those merges passed over has never come, so it starts at the fork's source.
// That is worked out here and not recorded, since it may be every file that a build has made.
func (m *merging) startsOf(ctx context.Context, differ *plan.Differ, e *branchEnds) (meta.Starts, error) {
	fork, found := engine.ExtraFor(ctx, m.path).Forks[e.to.ID]
	if !found {
		return meta.StartAt(e.from.ID), nil
	}
	if fork.Source.IsZero() || fork.Source == fork.At(vfs.Root) {
		return fork.Starts, nil
	}
	source, err := m.record(ctx, fork.Source)
	if err != nil {
		return nil, err
	}
	passed, err := differ.Passed(ctx, source.Root.Entry(), e.from.Root.Entry())
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, note := range passed {
		paths = append(paths, note.Path)
	}
	paths, err = m.wholeDatabases(ctx, paths, e.from.Root.Entry())
	starts := maps.Clone(fork.Starts)
	for _, path := range paths {
		if fork.At(path) == e.from.ID {
			starts.Set(path, fork.Source)
		}
	}
	return starts, err
}

// mergedSoFar returns how far forks have come home once the change is made. A path that it has left
// stays where it was, so that the next merge tries it again.
func (c *change) mergedSoFar(ctx context.Context) (meta.Merged, error) {
	var before meta.Merged
	if c.head != nil {
		before = c.head.Merged
	}
	if c.intent.Merged == nil {
		return before, nil
	}
	var left []string
	for _, path := range c.intent.Leave {
		left = append(left, string(path))
	}
	for _, note := range c.left() {
		left = append(left, note.Path)
	}
	left, err := c.wholeDatabases(ctx, left)
	return c.intent.Merged.Except(left, before), err
}
