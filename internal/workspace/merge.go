package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// OtherHomeError says that a fork came from another directory.
type OtherHomeError struct{ Fork, Home string }

func (e *OtherHomeError) Error() string {
	return fmt.Sprintf("%s is a fork of %s, not of this directory", text.Name(e.Fork), text.Name(e.Home))
}

// returning is a fork on its way home.
type returning struct {
	meta.Fork
	// work is its checkpoint that is to be merged.
	work     store.Checkpoint
	warnings []string
}

// Merge brings home what has changed in some forks since they were made, or last merged. It sets
// opts.Message. Each fork gets a checkpoint of its own first, even in a dry run.
func (w *Workspace) Merge(ctx context.Context, dirs []string, opts fsdir.MergeOptions) (fsdir.RollbackResult, error) {
	var forks []*returning
	var names []string
	for _, dir := range dirs {
		// Before our own lock is taken: a fork may lie in the directory.
		fork, err := w.saveFork(ctx, dir)
		if err != nil {
			return fsdir.RollbackResult{}, err
		}
		if !slices.ContainsFunc(forks, func(earlier *returning) bool { return earlier.ID == fork.ID }) {
			forks = append(forks, fork)
			names = append(names, filepath.Base(string(fork.Path)))
		}
	}
	opts.Message = fmt.Sprintf("merge of %.200s", text.Some(names))
	return w.change(ctx, opts.DryRun, func(ctx context.Context, handler resolver.Handler) (fsdir.RollbackResult, error) {
		branches, extra, err := w.branchesOf(ctx, forks)
		if err != nil {
			return fsdir.RollbackResult{}, err
		}
		var ends []ulid.ULID
		for _, branch := range branches {
			ends = append(ends, branch.From, branch.To)
		}
		warnings, err := w.selectIn(ctx, &opts, ends)
		if err != nil {
			return fsdir.RollbackResult{}, err
		}
		for _, fork := range forks {
			warnings = append(warnings, fork.warnings...)
			opts.Select.Leave = append(opts.Select.Leave, meta.Strings(fork.Lacks)...)
		}
		res, err := handler.Merge(engine.WithExtra(ctx, extra), w.Dir, branches, opts)
		res.Warnings = append(warnings, res.Warnings...)
		return res, err
	})
}

func (w *Workspace) saveFork(ctx context.Context, dir string) (*returning, error) {
	at, err := w.finder.Exactly(ctx, dir)
	if err != nil {
		return nil, err
	}
	record, err := w.findFork(ctx, at.Dir)
	if err != nil {
		return nil, err
	}
	source, err := w.finder.Store.Get(ctx, record.Source)
	if err != nil && !errors.Is(err, store.ErrNotFound) { // an earlier merge may make up for it
		return nil, err
	}
	hasSource := err == nil
	if hasSource && source.Dir != w.Dir && w.finder.HideOtherDirs {
		return nil, errs.New(errs.ErrNotFound, "%s is no fork of this directory", text.Name(at.Dir))
	}
	if hasSource && source.Dir != w.Dir {
		return nil, &OtherHomeError{Fork: at.Dir, Home: source.Dir}
	}
	saved, err := at.Create(ctx, fsdir.CreateOptions{Message: "to be merged", Automatic: true, IfChanged: true})
	if err != nil {
		return nil, fmt.Errorf("save the fork %s: %w", text.Name(at.Dir), err)
	}
	// No later merge could bring such a path either, since nothing would be known of its start.
	if i := slices.IndexFunc(saved.LeftOut, func(o store.Omission) bool { return o.Skipped }); i >= 0 {
		return nil, fmt.Errorf("%s in the fork %s could not be saved: %s; mend that, or name it in the fork's .ckptignore",
			text.Name(saved.LeftOut[i].Path), text.Name(at.Dir), saved.LeftOut[i].Detail)
	}
	fork := &returning{Fork: record, work: saved.Checkpoint, warnings: saved.Warnings}
	if hasSource && saved.Commit != "" && saved.Commit != source.Commit {
		fork.warnings = append(fork.warnings, fmt.Sprintf("%s has commits of its own; their files are merged, and 'git fetch' from there brings the commits", text.Name(at.Dir)))
	}
	return fork, nil
}

// findFork returns the record of the fork at a path. It follows one that has been renamed.
func (w *Workspace) findFork(ctx context.Context, path string) (meta.Fork, error) {
	disk := afero.NewOsFs()
	if _, err := disk.Stat(path); err != nil {
		return meta.Fork{}, err
	}
	e := engine.Of(w.finder.Store)
	var forks []meta.Fork
	err := e.View(ctx, func(tx *meta.Tx) error {
		forks = tx.Forks()
		return nil
	})
	if err != nil {
		return meta.Fork{}, err
	}
	identity := vfs.Identity(disk, path)
	for _, fork := range forks {
		if string(fork.Path) == path && (fork.Identity == identity || fork.Identity == "" || identity == "") {
			return fork, nil
		}
	}
	for _, fork := range forks {
		if identity != "" && fork.Identity == identity && vfs.Identity(disk, string(fork.Path)) != identity {
			former := meta.DropFork(fork.Path)
			fork.Path = meta.Text(path)
			return fork, e.Commit(ctx, former, meta.PutFork(fork))
		}
	}
	return meta.Fork{}, errs.New(errs.ErrNotFound, "%s is not a directory that 'ckpt fork' made with this store", text.Name(path))
}

// branchesOf returns what is new in each fork. extra says the same by path, and how far all forks are
// merged once that is.
func (w *Workspace) branchesOf(ctx context.Context, forks []*returning) (branches []fsdir.Branch, extra *engine.Extra, err error) {
	extra = &engine.Extra{Dir: w.Dir, Merged: make(meta.Merged), Forks: make(map[ulid.ULID]engine.ForkStarts)}
	err = engine.Of(w.finder.Store).View(ctx, func(tx *meta.Tx) error {
		dir, _ := tx.DirOrNew(w.Dir)
		head, _ := tx.Checkpoint(dir.Head)
		merged := tx.Merged(&head)
		for _, fork := range tx.Forks() {
			extra.Merged[fork.ID] = merged[fork.ID]
		}
		for _, fork := range forks {
			starts, err := fork.starts(tx, merged[fork.ID])
			if err != nil {
				return err
			}
			branches = append(branches, fsdir.Branch{From: starts.At(vfs.Root), To: fork.work.ID})
			extra.Forks[fork.work.ID] = starts
			extra.Merged[fork.ID] = meta.StartAt(fork.work.ID)
		}
		return nil
	})
	return branches, extra, err
}

// starts returns the checkpoints from which the fork's changes are new, given those on record.
func (fork *returning) starts(tx *meta.Tx, recorded meta.Starts) (engine.ForkStarts, error) {
	name := text.Name(string(fork.Path))
	if maps.Equal(recorded, meta.StartAt(fork.work.ID)) {
		fork.warnings = append(fork.warnings, name+" has not changed since it was merged; only an undo, or a whole rollback to before that, makes its changes new again")
	}
	source, _ := tx.Checkpoint(fork.Source)
	starts := engine.ForkStarts{Starts: meta.StartAt(ulid.ULID{}), Fork: fork.ID}
	maps.Copy(starts.Starts, recorded)
	discarded := false
	for path, id := range starts.Starts {
		if _, found := tx.Checkpoint(id); found {
			continue
		}
		if source.ID.IsZero() {
			return starts, errs.New(errs.ErrNotFound, "the checkpoint that %s was forked from has been discarded, so its changes are not known; copy them by hand", name)
		}
		discarded = discarded || !id.IsZero()
		starts.Starts[path] = source.ID
	}
	if discarded {
		fork.warnings = append(fork.warnings, fmt.Sprintf("a checkpoint of %s that was merged has been discarded, so what came before it may count as new", name))
	}
	return starts, nil
}
