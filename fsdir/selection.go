package fsdir

import (
	"context"
	"slices"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
)

// selection is the paths that a rollback is about.
type selection struct {
	only  []string   // as they were given; none is the whole directory
	named [][]string // the spellings of each
	leave []string
	scope *scope.Scope
}

func (op *operation) selectPaths(ctx context.Context, target *meta.Checkpoint, opts RollbackOptions) (s selection, err error) {
	root := target.Root.Entry()
	s.only, err = op.inside(opts.Paths...)
	if err != nil {
		return s, err
	}
	if slices.Contains(s.only, vfs.Root) {
		s.only = nil
	}
	for _, path := range s.only {
		spellings, err := op.spellings(ctx, []string{path}, root)
		if err != nil {
			return s, err
		}
		s.named = append(s.named, spellings)
	}
	included, err := op.wholeDatabases(ctx, slices.Concat(s.named...), root)
	if err != nil {
		return s, err
	}
	s.leave, err = op.pathsToLeave(ctx, target, opts.Leave)
	s.scope = scope.New(included, s.leave)
	return s, err
}

// pathsToLeave adds to those that were given what has been purged from the target.
func (op *operation) pathsToLeave(ctx context.Context, target *meta.Checkpoint, given []string) ([]string, error) {
	leave, err := op.leaving(given)
	if err != nil {
		return nil, err
	}
	if slices.Contains(leave, vfs.Root) {
		return nil, errs.New(errs.ErrInvalid, "to leave the whole directory is to roll nothing back")
	}
	for _, path := range target.Purged {
		leave = append(leave, string(path))
	}
	leave, err = op.spellings(ctx, leave, target.Root.Entry())
	if err != nil {
		return nil, err
	}
	return op.wholeDatabases(ctx, leave, target.Root.Entry())
}
