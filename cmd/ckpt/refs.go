package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/migrations"
	"github.com/ckpt/ckpt/store"
)

const (
	headRef       = "@"
	promptRef     = "@prompt"
	refsCompleted = 50
)

func (a *app) resolve(ctx context.Context, ref string) (store.Checkpoint, error) {
	cp, err := a.store.Resolve(ctx, a.Dir, ref)
	if ref == headRef {
		return cp, hintIf(err, store.ErrNotFound, "make one with 'ckpt create', or see 'ckpt list --all'")
	}
	if strings.HasPrefix(ref, promptRef) {
		return cp, hintIf(err, store.ErrNotFound, "see 'ckpt list', or 'ckpt hook --help'")
	}
	return cp, hintIf(err, store.ErrNotFound, "see 'ckpt list'")
}

// resolveAnywhere also accepts the id of another directory's checkpoint.
func (a *app) resolveAnywhere(ctx context.Context, ref string) (store.Checkpoint, error) {
	cp, err := a.resolve(ctx, ref)
	if other, ok := errors.AsType[*store.OtherDirError](err); ok {
		return other.Checkpoint, nil
	}
	return cp, err
}

// suggestPrompt is for a command that has found nothing since a checkpoint. With
// hooks that is the usual case, since they save the damage too.
func (a *app) suggestPrompt(ctx context.Context, since store.Checkpoint, command string) {
	if prompt, err := a.store.Resolve(ctx, a.Dir, promptRef); err == nil && since.Head && prompt.ID != since.ID {
		a.say("hint: hooks save every change as it is made; for all since your last prompt: ckpt %s %s%s", command, promptRef, a.repeatedFlags())
	}
}

// completeRefs offers REFs for the arguments that isRef accepts, by position,
// and leaves the others to the shell with the directive given.
func (a *app) completeRefs(isRef func(position int) bool, otherwise cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if !isRef(len(args)) {
			return nil, otherwise
		}
		var refs []cobra.Completion
		offer := func(ref string, cp store.Checkpoint) {
			if strings.HasPrefix(ref, typed) {
				refs = append(refs, cobra.CompletionWithDesc(ref, text.Line(subject(cp.Message))))
			}
		}
		all := a.checkpointsToComplete(cmd.Context())
		if len(all) > 0 {
			if cp, err := a.store.Resolve(cmd.Context(), a.Dir, promptRef); err == nil {
				offer(promptRef, cp)
			}
		}
		for i, cp := range all {
			if cp.Head {
				offer(headRef, cp)
			}
			for _, tag := range cp.Tags {
				offer(tag, cp)
			}
			if typed != "" || i < refsCompleted {
				offer(fmt.Sprint(cp.Number), cp)
			}
			if typed != "" {
				offer(cp.ShortID(), cp)
			}
		}
		return refs, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// checkpointsToComplete is silent, and neither makes nor upgrades a store.
func (a *app) checkpointsToComplete(ctx context.Context) []store.Checkpoint {
	path, _ := a.storePath()
	if version, _ := migrations.Version(path); version != migrations.Current() || a.open(ctx) != nil || a.locate(ctx) != nil {
		return nil
	}
	all, _ := a.store.List(ctx, store.ListOptions{Dir: a.Dir})
	return all
}

func firstArg(position int) bool { return position == 0 }

// subject returns a message's first line.
func subject(message string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return strings.TrimSpace(first)
}
