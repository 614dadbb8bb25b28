package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
)

const outsideUsage = "also restore what the agent's tool calls changed outside the directory"

// turnFlags are the flags that go only with a turn.
type turnFlags struct{ unsure, anyBranch bool }

var errNoTurn = usagef("--unsure and --any-branch go with a turn")

func (a *app) revertCommand() *cobra.Command {
	var f mergeFlags
	var ofTurn turnFlags
	cmd := &cobra.Command{
		Use:   "revert [TURN | REF | A..B] [[--] PATH...]",
		Short: "Take back an agent's last turn, and keep all other work",
		Long: `Take back the latest turn in which an agent changed something. Run it again to go one
turn further back. Your own changes stay. 'ckpt undo' takes a revert back.

If ckpt cannot tell whether you or the agent made a change, it asks. Without a terminal,
it leaves the change in place and exits 3.

To take back something else, name it:
  TURN   what the agent changed in a turn, such as @t7
  REF    what changed between a checkpoint and its parent
  A..B   what changed from checkpoint A to checkpoint B

A text file that was edited again later is merged line by line. If there is a conflict,
ckpt names the conflicting paths and changes nothing.`,
		Example: `  ckpt revert                      # take back the agent's last turn
  ckpt revert -- notes.txt         # take back the agent's last change to notes.txt
  ckpt revert @t7                  # take back turn @t7; see 'ckpt list --turns'
  ckpt revert --unsure -- src      # in src, also take back changes that may be yours
  ckpt revert 12 --dry-run --patch
  ckpt revert 9..12 --markers      # write conflict markers instead of stopping`,
		Args: func(cmd *cobra.Command, _ []string) error {
			if dash := cmd.ArgsLenAtDash(); dash > 1 {
				return usagef("only one REF may come before '--'")
			}
			return f.check()
		},
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveDefault),
	}
	cmd.RunE = a.onDir(func(ctx context.Context, args []string) error {
		dash := cmd.ArgsLenAtDash()
		switch {
		case dash == 0 || len(args) == 0:
			return a.revertTurn(ctx, "", args, f, ofTurn)
		case workspace.IsTurn(args[0]):
			return a.revertTurn(ctx, args[0], args[1:], f, ofTurn)
		}
		err := a.revertRange(ctx, args[0], args[1:], f, ofTurn)
		if dash < 0 && (namesNothing(err) || errors.Is(err, errNoTurn)) && mayBePath(args[0]) {
			return withHint(err, fmt.Sprintf("see 'ckpt list'; if %s is a path, write: %s", text.Name(args[0]), a.again(nil, args)))
		}
		return err
	})
	a.addMergeFlags(cmd, &f, "overwrite paths even if they changed later or are open for writing")
	cmd.Flags().BoolVar(&ofTurn.unsure, "unsure", false, "also take back a turn's changes that may be yours")
	cmd.Flags().BoolVar(&ofTurn.anyBranch, "any-branch", false, "take back a turn even if it was made on another git branch")
	cmd.Flags().BoolVar(&f.Git, "git", false, "also take back the changes to git's state, such as commits")
	cmd.Flags().BoolVar(&f.Outside, "outside", false, outsideUsage)
	a.addExcludeFlag(cmd)
	return cmd
}

// mayBePath is false for what looks like a REF.
func mayBePath(arg string) bool {
	return strings.Trim(arg, "0123456789") != "" && !strings.HasPrefix(arg, workspace.Head) && !isRange(arg)
}

func (a *app) revertRange(ctx context.Context, refs string, paths []string, f mergeFlags, ofTurn turnFlags) error {
	if ofTurn != (turnFlags{}) {
		return errNoTurn
	}
	return a.merging(ctx, f, paths, func(opts fsdir.MergeOptions) (merged, error) {
		what, res, err := a.workspace.RevertRange(ctx, refs, opts)
		return merged{RollbackResult: res, name: "revert of " + what.String(), since: fmt.Sprint("checkpoint ", what.To.Number), again: a.again([]string{refs}, paths)}, err
	})
}
