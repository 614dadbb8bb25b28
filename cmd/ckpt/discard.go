package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/base/text"
)

func (a *app) discardCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "discard REF... | --all",
		Short: "Forget checkpoints",
		Long:  "Forget checkpoints, with their tags. This cannot be undone. The directory is not touched.\nRun 'ckpt gc' to free their space.",
		Example: `  ckpt discard 3 4
  ckpt discard --all`,
		Args: func(_ *cobra.Command, refs []string) error {
			if all == (len(refs) > 0) {
				return usagef("give either one or more REFs, or --all")
			}
			return nil
		},
		ValidArgsFunction: a.completeRefs(func(int) bool { return true }, cobra.ShellCompDirectiveNoFileComp),
		RunE: a.onDir(func(ctx context.Context, refs []string) error {
			doomed, err := a.workspace.Discard(ctx, refs...)
			if err != nil {
				return err
			}
			a.say("discarded %s", text.Count(len(doomed), "checkpoint"))
			return result(a, doomed, func() {})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "forget every checkpoint of this directory")
	return cmd
}
