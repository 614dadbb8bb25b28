package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/text"
)

func (a *app) recoverCommand() *cobra.Command {
	var opts fsdir.RecoverOptions
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Finish what a crash cut off, in every directory",
		Long: `Finish or drop the interrupted rollbacks of every directory, and remove what
dead processes left in the store. Running ones are not disturbed, so it is safe
at any time. A file that was edited since the crash keeps its edit, and is named.`,
		Example: `  ckpt recover --dry-run
  ckpt recover`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onStore(func(ctx context.Context, _ []string) error {
			res, err := a.handler.RecoverAll(ctx, opts)
			a.reportRecovered(res.Rollbacks)
			a.warn(res.Warnings...)
			if n := len(res.Leftovers); n > 0 {
				a.say("%s %s, %s", pick(opts.DryRun, "would remove", "removed"), text.Count(n, "leftover file"), text.Bytes(res.Freed))
			} else if err == nil && len(res.Rollbacks)+len(res.Warnings) == 0 {
				a.say("nothing to recover")
			}
			return cmp.Or(err, result(a, res, func() {}))
		}),
	}
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show what would be done, and change nothing")
	return cmd
}
