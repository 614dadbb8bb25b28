package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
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
	cmd.Flags().BoolVar(&opts.Force, "force", false, "go on even if the paths have changed again")
	return cmd
}

func (a *app) revert(ctx context.Context, arg string, opts fsdir.MergeOptions) (err error) {
	var recovered []fsdir.RollbackResult
	if !opts.DryRun {
		if recovered, err = a.recoverFirst(ctx); err != nil {
			return err
		}
	}
	from, to, err := a.resolveRange(ctx, arg)
	if err != nil {
		return err
	}
	opts.Within, opts.Message = a.within(), fmt.Sprintf("revert of %s%d", pick(from.ID == to.Parent, "", fmt.Sprint(from.Number, "..")), to.Number)
	defer a.watchHooks()()
	res, err := a.handler.Merge(ctx, a.Dir, []fsdir.Branch{{From: to.ID, To: from.ID}}, opts)
	a.reportRecovered(res.Recovered)
	if err != nil {
		return cmp.Or(a.reportConflict(err, "revert", fmt.Sprint("checkpoint ", to.Number)), err)
	}
	res.Recovered = append(recovered, res.Recovered...)
	return a.reportChange(res, opts.Message)
}

// resolveRange reads "A..B", where B defaults to the head, or "REF" as its parent and itself.
func (a *app) resolveRange(ctx context.Context, arg string) (from, to store.Checkpoint, err error) {
	first, last, isRange := strings.Cut(arg, "..")
	if !isRange {
		if to, err = a.resolve(ctx, arg); err == nil {
			from, err = a.store.Resolve(ctx, a.Dir, to.ID.String()+"~1")
			err = hintIf(err, store.ErrNotFound, fmt.Sprintf("to say what it changed from, write: ckpt revert REF..%d", to.Number))
		}
		return from, to, err
	}
	if from, err = a.resolve(ctx, first); err == nil {
		to, err = a.resolve(ctx, cmp.Or(last, headRef))
	}
	if err == nil && from.Number > to.Number {
		err = usagef("checkpoint %d is later than %d; in A..B, A is the earlier", from.Number, to.Number)
	}
	return from, to, err
}
