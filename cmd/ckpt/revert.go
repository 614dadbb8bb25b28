package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
)

func (a *app) revertCommand() *cobra.Command {
	var f mergeFlags
	cmd := &cobra.Command{
		Use:   "revert REF | A..B | @turn [[--] PATH...]",
		Short: "Take back one step or one turn, and keep all other work",
		Long: `Reverse what changed from REF's parent to REF, from A to B, or by an agent's own tool
calls for one prompt. All other work stays: a text file that has changed again is merged
by its lines. On a conflict, name it and change nothing. 'ckpt undo' takes it back.`,
		Example: `  ckpt revert @turn                # what the agent did for your last prompt
  ckpt revert @turn~1 src          # for the prompt before, and only in src
  ckpt revert 12 --dry-run --patch
  ckpt revert 9..12 --markers      # go on in spite of conflicts`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash > 1 {
				return usagef("only one REF may come before '--'")
			}
			return cmp.Or(cobra.MinimumNArgs(1)(cmd, args), f.check())
		},
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveDefault),
		RunE: a.onDir(func(ctx context.Context, args []string) error {
			return a.revert(ctx, args[0], args[1:], f)
		}),
	}
	a.addMergeFlags(cmd, &f, "go on even if the paths have changed again, and overwrite them")
	cmd.Flags().BoolVar(&f.Git, "git", false, "take back what it did to git's state too")
	a.addExcludeFlag(cmd)
	return cmd
}

func (a *app) revert(ctx context.Context, refs string, paths []string, f mergeFlags) error {
	return a.merging(ctx, f, paths, func(opts fsdir.MergeOptions) (merged, error) {
		what, res, err := a.workspace.Revert(ctx, refs, opts)
		since := fmt.Sprint("checkpoint ", what.To.Number)
		if what.Turn != nil {
			since = "the agent's edit"
			a.say("%s", turnLine(*what.Turn))
			a.warnOfOpenCalls(*what.Turn)
		}
		return merged{RollbackResult: res, command: "revert", name: "revert of " + what.String(), since: since}, err
	})
}
