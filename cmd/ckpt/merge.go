package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/platform/sys"
)

func (a *app) mergeCommand() *cobra.Command {
	var f mergeFlags
	cmd := &cobra.Command{
		Use:   "merge FORK_DIR...",
		Short: "Apply the changes made in forks to this directory",
		Long: `Apply the changes made in forks to this directory. For each fork, ckpt takes the changes
since the fork was made or last merged. 'ckpt undo' takes the whole merge back.

A text file that was edited in more than one copy is merged line by line. If there is a
conflict, ckpt names the conflicting paths and changes nothing.`,
		Example: `  ckpt merge ../attempt --dry-run --patch   # what that attempt did
  ckpt merge ../docs ../tests`,
		Args: func(cmd *cobra.Command, dirs []string) error {
			if slices.Contains(dirs, "") {
				return usagef("a FORK_DIR is empty")
			}
			return cmp.Or(cobra.MinimumNArgs(1)(cmd, dirs), f.check())
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: a.onDir(func(ctx context.Context, dirs []string) error {
			return a.merging(ctx, f, nil, func(opts fsdir.MergeOptions) (merged, error) {
				res, err := a.workspace.Merge(ctx, dirs, opts)
				return merged{RollbackResult: res, name: "merge", since: "the fork was made", again: a.again(dirs, nil)}, err
			})
		}),
	}
	a.addMergeFlags(cmd, &f, "overwrite files with the forks' versions, even if the files changed\nhere too or are open for writing")
	return cmd
}

// mergeFlags are those that merge and revert share.
type mergeFlags struct {
	fsdir.MergeOptions
	patch bool
	leave []string
}

func (a *app) addMergeFlags(cmd *cobra.Command, f *mergeFlags, force string) {
	cmd.Flags().BoolVar(&f.DryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().BoolVarP(&f.patch, "patch", "p", false, "with --dry-run, show the changes as a patch")
	cmd.Flags().BoolVar(&f.Markers, "markers", false, "on a conflict, write git's conflict markers and exit 3")
	cmd.Flags().BoolVar(&f.Force, "force", false, force)
	cmd.Flags().StringArrayVar(&f.leave, "leave", nil, "neither change `PATH` nor save it in the checkpoint that is made first; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("markers", "force")
	a.addFullFlag(cmd)
}

func (f *mergeFlags) check() error {
	if f.patch && !f.DryRun {
		return usagef("--patch goes with --dry-run")
	}
	return nil
}

// merged is the result of a merge or a revert, with the words for its report.
type merged struct {
	fsdir.RollbackResult
	// ofTurn is the whole result, if a turn was reverted.
	ofTurn      *turn.Reverted
	name, since string
	again       commandLine
}

// merging runs a merge or a revert, and reports it. On a conflict, its patch is of what was to be merged.
func (a *app) merging(ctx context.Context, f mergeFlags, paths []string, run func(fsdir.MergeOptions) (merged, error)) error {
	opts := f.MergeOptions
	opts.Lines = true
	opts.Within = a.within()
	asked := a.paths(paths)
	opts.Select = &fsdir.Selection{Paths: asked, Leave: a.paths(f.leave)}
	folds := a.folds(asked)
	var spool *os.File
	switch {
	case f.patch && a.json:
		opts.Patch = io.Discard
	case f.patch:
		var err error
		spool, err = sys.UnnamedFile()
		if err != nil {
			return err
		}
		defer spool.Close()
		opts.Patch = folds.Filter(spool)
	}
	defer a.watchHooks()()
	res, err := run(opts)
	a.reportRecovered(res.Recovered)
	if _, conflicts := errors.AsType[*fsdir.ConflictError](err); conflicts && spool != nil {
		err = cmp.Or(a.showPatch(spool, nil), err)
	}
	if err != nil {
		return cmp.Or(a.reportConflict(err, res.since, res.again), err)
	}
	if res.ofTurn != nil && spool == nil {
		err = result(a, res.ofTurn, a.changesPrinter(ctx, res.RollbackResult, asked))
		a.sumUp(res.RollbackResult, res.name)
		return err
	}
	if spool == nil {
		return a.reportChange(ctx, res.RollbackResult, res.name, asked...)
	}
	rows := folds.Rows(ctx, res.Changes)
	err = a.showPatch(spool, rows)
	a.reportNotInPatch(rows)
	a.sumUp(res.RollbackResult, res.name)
	return err
}
