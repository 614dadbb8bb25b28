package main

import (
	"context"
	"slices"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/store"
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
			doomed, err := a.resolveAll(ctx, refs)
			if err != nil {
				return err
			}
			ids := make([]ulid.ULID, len(doomed))
			for i, cp := range doomed {
				ids[i] = cp.ID
			}
			if err := a.store.Discard(ctx, a.Dir, ids...); err != nil {
				return err
			}
			a.say("discarded %s", text.Count(len(doomed), "checkpoint"))
			return result(a, doomed, func() {})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "forget every checkpoint of this directory")
	return cmd
}

// resolveAll returns the checkpoints that refs name, or all if there are none.
func (a *app) resolveAll(ctx context.Context, refs []string) ([]store.Checkpoint, error) {
	if len(refs) == 0 {
		return a.store.List(ctx, store.ListOptions{Dir: a.Dir})
	}
	var found []store.Checkpoint
	for _, ref := range refs {
		cp, err := a.resolve(ctx, ref)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, func(f store.Checkpoint) bool { return f.ID == cp.ID }) {
			found = append(found, cp)
		}
	}
	return found, nil
}
