package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
)

func (a *app) revertCommand() *cobra.Command {
	var opts fsdir.MergeOptions
	cmd := &cobra.Command{
		Use:   "revert REF | A..B",
		Short: "Take back one step, and keep later work",
		Long: `Reverse what changed from REF's parent to REF, or from A to B, and keep all later
work on other paths. If one of its paths has changed again, name them and change
nothing. 'ckpt undo' takes it back.`,
		Example: `  ckpt revert 12 --dry-run
  ckpt revert 12
  ckpt revert @prompt~1..@prompt   # the turn before the last`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveNoFileComp),
		RunE:              a.onDir(func(ctx context.Context, args []string) error { return a.revert(ctx, args[0], opts) }),
	}
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().BoolVar(&opts.Git, "git", false, "take back what it did to git's state too")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "go on even if the paths have changed again")
	return cmd
}

func (a *app) revert(ctx context.Context, refs string, opts fsdir.MergeOptions) error {
	opts.Within = a.within()
	defer a.watchHooks()()
	steps, res, err := a.workspace.Revert(ctx, refs, opts)
	a.reportRecovered(res.Recovered)
	if err != nil {
		return cmp.Or(a.reportConflict(err, "revert", fmt.Sprint("checkpoint ", steps.To.Number)), err)
	}
	return a.reportChange(res, "revert of "+steps.String())
}
