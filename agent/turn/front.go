package turn

import (
	"context"
	"slices"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/git"
)

// front is a log with the further calls that ckpt's own command, hooks and servers need. Those calls are no part of the public API.
type front struct{ *Log }

// In is for ckpt's own packages, which have found the directory already. A program uses [Open].
func In(w *workspace.Workspace) front { return front{logOf(w)} } //nolint:revive // the type is hidden so that its calls are not public

// Recent returns the last few turns, newest first, or all if limit is 0. more says that there may be older ones.
// Unlike List, it does not work out what they changed.
func (l front) Recent(ctx context.Context, limit int) (turns []Turn, more bool, err error) {
	all, _, err := l.find(ctx, limit, everyTurn)
	more = limit > 0 && len(all) == limit
	return slices.DeleteFunc(all, Turn.isDiscarded), more, err
}

// Idle returns the turns, among those given, that are known to have changed no file. Unlike List, it does not first save what an open call has done.
func (l front) Idle(ctx context.Context, turns []Turn) (idle []Turn, err error) {
	listed, err := l.withTotals(ctx, turns, nil, 0)
	for _, t := range listed {
		if t.Changed != nil && t.Changed.isEmpty() {
			idle = append(idle, t.Turn)
		}
	}
	return idle, err
}

// DiffAccount is Diff for a turn whose account has been read already.
func (l front) DiffAccount(ctx context.Context, account Account, opts DiffOptions) (Diff, error) {
	return l.diffAccount(ctx, account, opts)
}

// NoteRevert records that a whole turn was taken back together with other work, in the revert that has made this safety checkpoint.
func (l front) NoteRevert(ctx context.Context, t Turn, safety ulid.ULID) error {
	return l.noteRevert(ctx, t, safety, RevertOptions{})
}

// OtherWorktrees returns the other worktrees of the directory's git repository that have turns on record.
func (l front) OtherWorktrees(ctx context.Context) (roots []string, err error) {
	roots = realDisk{}.Worktrees(l.dir)
	if place, err := git.Locate(afero.NewOsFs(), l.dir); err == nil && place.Worktree != "" {
		roots = append([]string{slash.Dir(place.Folder)}, roots...)
	}
	if len(roots) == 0 {
		return nil, nil
	}
	err = engine.Of(l.store).View(ctx, func(tx *meta.Tx) error {
		roots = slices.DeleteFunc(roots, func(root string) bool {
			dir, _ := tx.DirOrNew(canonical(root))
			_, hasTurns := prompts.Latest(tx.Records(), dir.ID)
			return root == "" || string(dir.Path) == l.dir || !hasTurns
		})
		return nil
	})
	return roots, err
}
