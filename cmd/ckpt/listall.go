package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// This file has the lists of every directory.

func (a *app) listAll(ctx context.Context, opts store.ListOptions) (err error) {
	var found []store.Checkpoint
	if a.search == "" {
		found, err = a.store.List(ctx, opts)
	} else {
		found, err = gather(ctx, a, opts, a.checkpointsOf, func(x, y store.Checkpoint) int { return y.Created.Compare(x.Created) })
	}
	if err != nil {
		return err
	}
	return a.reportList(found, opts, true)
}

func (a *app) listAllTurns(ctx context.Context, opts store.ListOptions) error {
	found, err := gather(ctx, a, opts, a.turnsOf, func(x, y turn.Listed) int { return y.Sent.Compare(x.Sent) })
	if err != nil {
		return err
	}
	if len(found) == 0 {
		a.say("%s", pick(a.search != "" || !opts.Since.IsZero(), "no turn matches", "no turn is on record; see 'ckpt hook --help'"))
	}
	return result(a, found, func() { a.printTurns(found, true) })
}

// gather makes one list of what list finds in each directory.
func gather[V any](ctx context.Context, a *app, opts store.ListOptions, list func(context.Context, *turn.Log, store.ListOptions) ([]V, error), order func(x, y V) int) ([]V, error) {
	dirs, err := a.store.Dirs(ctx)
	if err != nil {
		return nil, err
	}
	all := []V{}
	finder := workspace.Finder{Store: a.store, Handlers: a.handlers}
	for _, dir := range dirs {
		found, err := list(ctx, turn.In(finder.Known(dir)).Log, opts)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	slices.SortStableFunc(all, order)
	return all[:min(len(all), cmp.Or(opts.Limit, len(all)))], nil
}
