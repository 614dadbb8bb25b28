package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/resolver"
)

// RevertOptions adjusts [Log.Revert]. Of the merge's options, Message and Lines do not count. Force implies AnyBranch.
type RevertOptions struct {
	fsdir.MergeOptions
	// Unsure takes back the unsure changes too.
	Unsure bool
	// AnyBranch goes on although another of git's branches has been checked out since the turn.
	AnyBranch bool
}

// Reverted says what a revert did. The unsure and the lost paths are among the result's Left, as
// are the files outside the directory unless they were asked for.
type Reverted struct {
	fsdir.RollbackResult
	// Name is the turn's name.
	Name string `json:"turn,omitempty"`
	Turn Turn   `json:"-"`
	Rest
	// Outside are the files and folders outside the directory that the agent has changed, and that were not asked for.
	Outside []string `json:"outside,omitempty"`
	// Lost are the paths that the turn has changed, and that no checkpoint holds as they were.
	Lost []fsdir.Note `json:"lost,omitempty"`
}

// BranchError refuses the revert of a turn that was made on another of git's branches than the one that is checked out.
type BranchError struct {
	// Then and Now are the two branches. Each is a commit if no branch was checked out.
	Then, Now string
}

func (e *BranchError) Error() string {
	return fmt.Sprintf("that turn was made on the branch %s, and %s is checked out now, so nothing was changed", text.Name(e.Then), text.Name(e.Now))
}

// Revert takes back the agent's changes in a turn, and keeps all other work. It is as safe as a rollback, and
// [fsdir.Handler.Undo] takes it back.
//
// With no REF it takes the latest turn that has changed something, or may have, and that no revert has dealt with. If the options have
// paths, only changes to those count. With Unsure, Outside or Git, a turn counts again if its revert was without that.
//
// It works on a turn that is still open or was cut off, and brings back a directory that the turn has removed.
func (l *Log) Revert(ctx context.Context, ref string, opts RevertOptions) (done Reverted, err error) {
	if l.isGone() && opts.DryRun {
		return done, errs.New(errs.ErrNotFound, "%s is gone, so a dry run has nothing to compare with; the revert itself brings the directory back", text.Name(l.dir))
	}
	if err := l.prepare(ctx); err != nil {
		return done, err
	}
	r := &reverting{Log: l, w: l.workspace(), opts: opts}
	res, err := r.w.Change(ctx, opts.DryRun, func(ctx context.Context, handler resolver.Handler) (fsdir.RollbackResult, error) {
		if err := r.choose(ctx, ref); err != nil {
			return fsdir.RollbackResult{}, err
		}
		return r.run(ctx, handler)
	})
	r.done.RollbackResult = res
	return r.done, err
}

// isGone reports whether a call has removed the whole directory.
func (l *Log) isGone() bool {
	state := l.readState()
	return !vfs.Exists(afero.NewOsFs(), l.dir) && state.isBehind()
}

// prepare puts on record all that a turn has done so far. If the directory is gone, it makes an empty one, and the
// removal of all else becomes a change like any other.
func (l *Log) prepare(ctx context.Context) error {
	if l.isGone() {
		if err := l.makeDir(ctx); err != nil {
			return err
		}
	}
	err := l.catchUp(ctx)
	if err != nil && !errors.Is(err, layout.ErrReadOnly) { // which the revert itself reports, and a dry run can do without
		return fmt.Errorf("nothing was changed, since the agent's latest calls could not be put on record: %w", err)
	}
	return nil
}

func (l *Log) makeDir(ctx context.Context) error {
	mode, err := l.found.TopMode(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.dir, 0o777); err != nil {
		return err
	}
	return os.Chmod(l.dir, mode)
}

// reverting is one revert on its way.
type reverting struct {
	*Log
	w    *workspace.Workspace
	opts RevertOptions
	// account has the changes that are to be taken back as the agent's.
	account Account
	// renamed has the present path of each of the turn's files that has been renamed since.
	renamed  map[string]string
	warnings []string
	done     Reverted
}

// choose finds the turn and its account. With no REF, only the changes that no revert has dealt with count. With a REF
// all changes count, since they may have come back. A path that was dealt with then stays if it conflicts.
func (r *reverting) choose(ctx context.Context, ref string) (err error) {
	t := &r.done.Turn
	var passed []Turn
	if ref == "" {
		*t, passed, err = r.next(ctx, r.opts)
	} else {
		*t, err = r.get(ctx, ref)
	}
	if err != nil {
		return err
	}
	r.done.Name = t.Name
	r.account, err = r.Account(ctx, *t)
	if err != nil {
		return err
	}
	r.renamed, r.warnings, err = r.selectIn(ctx, r.w, r.account, &r.opts)
	if err != nil {
		return err
	}
	r.warnings = append(r.warnings, r.warningsOfPassed(passed)...)
	rest := t.remainder(r.account, r.opts)
	if ref == "" {
		r.account = rest
	}
	remaining := pathsOf(rest.withUnsure)
	for _, path := range pathsOf(r.account.withUnsure) {
		if _, remains := slices.BinarySearch(remaining, path); !remains {
			r.account.yielding = append(r.account.yielding, path)
		}
	}
	if r.opts.Unsure {
		r.account = r.account.withUnsureAsOwn()
	}
	return nil
}

func (r *reverting) run(ctx context.Context, handler resolver.Handler) (res fsdir.RollbackResult, err error) {
	if err := r.checkBranch(ctx); err != nil {
		return res, err
	}
	work := r.account.Work()
	work.Renamed = r.renamed
	r.opts.Message = "revert of the turn: " + r.done.Turn.Text
	res, err = r.w.RevertBy(ctx, handler, []fsdir.Work{work}, r.opts.MergeOptions)
	res.Warnings = append(r.warnings, res.Warnings...)
	if slices.ContainsFunc(r.done.Turn.wholeReverts(), func(earlier prompts.Revert) bool { return earlier.Git }) {
		res.GitStays = nil
	}
	if err != nil {
		return res, err
	}
	// If all that it tried has failed, the turn stays the next one. Unsure and lost paths are not among those yet.
	if isDealtWith := len(res.Changes)+len(res.Git) > 0 || len(res.Left) == 0; isDealtWith && !r.opts.DryRun {
		err = r.noteRevert(context.WithoutCancel(ctx), r.done.Turn, res.Safety, r.opts)
	}
	r.nameTheRest(&res)
	return res, err
}

// nameTheRest adds to the result all that the turn may have done and that stays.
func (r *reverting) nameTheRest(res *fsdir.RollbackResult) {
	selected := r.opts.Select
	if r.opts.Git {
		r.account.Unsure = append(r.account.Unsure, r.account.unsureGit...)
	}
	r.done.Rest = r.restOf(r.account, selected)
	outside := r.account.outsidePaths()
	var kept []fsdir.Note
	for _, note := range res.Kept {
		switch {
		case !r.opts.Outside && slices.ContainsFunc(outside, func(path string) bool { return isWithin(note.Path, path) }):
			r.done.Outside = append(r.done.Outside, note.Path)
			res.Left = append(res.Left, note)
		case note.Reason == plan.Yielded && slices.ContainsFunc(r.done.Unsure, func(unsure fsdir.Note) bool { return unsure.Path == note.Path }):
			res.Left = append(res.Left, fsdir.Note{Path: note.Path, Reason: "the agent's own change to it cannot be taken back without also taking back a change that may be yours"})
		default:
			kept = append(kept, note)
		}
	}
	res.Kept = kept
	r.done.Lost = r.w.Among(r.account.Lost, selected.Paths, selected.Leave)
	res.Left = slices.Concat(res.Left, r.done.Lost, r.done.Unsure)
}

// checkBranch goes by the branch at the turn's last change, since the turn itself may have changed branches.
func (r *reverting) checkBranch(ctx context.Context) error {
	steps := r.account.withUnsure
	if len(steps) == 0 || r.opts.Force || r.opts.AnyBranch {
		return nil
	}
	last, err := r.store.Get(ctx, steps[len(steps)-1].To)
	now := git.ReadHead(afero.NewOsFs(), r.dir)
	then := cmp.Or(last.Branch, last.Commit)
	if err != nil || then == "" || now == (git.Head{}) || last.Branch == now.Branch {
		return err
	}
	return &BranchError{Then: then, Now: cmp.Or(now.Branch, now.Commit)}
}
