package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/migrations"
	"github.com/ckpt/ckpt/store"
)

const refsCompleted = 50

// checkConversation refuses a --conversation that would have no effect, lest it be taken for a filter.
func checkConversation(cmd *cobra.Command, args []string) error {
	counts := func(arg string) bool {
		return strings.Contains(arg, workspace.PromptRef) || strings.Contains(arg, workspace.TurnName)
	}
	lists := cmd.CommandPath() == "ckpt list" || cmd.CommandPath() == "ckpt browse"
	revertsNext := cmd.CommandPath() == "ckpt revert" && (len(args) == 0 || cmd.ArgsLenAtDash() == 0)
	isFromAgent := cmd.Flag("conversation").Value.String() == workspace.This && cmd.CommandPath() == "ckpt undo"
	if cmd.Flag("conversation").Changed && !isFromAgent && !lists && !revertsNext && !slices.ContainsFunc(args, counts) {
		return usagef("--conversation goes with @prompt or @turn")
	}
	return nil
}

// refHint says what to do about a REF that names nothing.
func refHint(e *workspace.RefError) string {
	switch {
	case e.Child != nil:
		return fmt.Sprintf("to name the checkpoint to compare with, write: ckpt revert REF..%d", e.Child.Number)
	case e.Ref == workspace.Head:
		return "make one with 'ckpt create', or see 'ckpt list --all'"
	case strings.HasPrefix(e.Ref, workspace.TurnName):
		return "see 'ckpt list --turns', or 'ckpt hook status'"
	case strings.HasPrefix(e.Ref, workspace.PromptRef):
		return "see 'ckpt list', or 'ckpt hook status'"
	}
	return "see 'ckpt list'"
}

// suggestPrompt is for a command that has found nothing since a checkpoint. With
// hooks that is the usual case, since they save the damage too.
func (a *app) suggestPrompt(ctx context.Context, since store.Checkpoint, command string) {
	if prompt, err := a.store.Resolve(ctx, a.Dir, workspace.PromptRef); err == nil && since.Head && prompt.ID != since.ID {
		a.say("hint: hooks save every change as it is made; for all changes since your last prompt: ckpt %s %s%s", command, workspace.PromptRef, a.repeatedFlags())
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
			if cp, err := a.store.Resolve(cmd.Context(), a.Dir, workspace.PromptRef); err == nil {
				offer(workspace.PromptRef, cp)
				if slices.Contains([]string{"diff", "show", "revert"}, cmd.Name()) {
					offer(workspace.TurnRef, store.Checkpoint{Message: "what the agent did for the last prompt"})
				}
			}
		}
		for i, cp := range all {
			if cp.Head {
				offer(workspace.Head, cp)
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
	if version, _ := migrations.Version(path); version != migrations.Current() || a.open() != nil || a.locate(ctx) != nil {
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
