package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

func turnLine(t turn.Turn) string {
	return fmt.Sprintf("%s, %s ago, %s: %s", t.Name, text.Age(time.Since(t.Sent)), t.Agent, t.Text)
}

// accountOf returns the turn of a REF, and what is its own.
func (a *app) accountOf(ctx context.Context, ref string) (turn.Turn, turn.Account, error) {
	t, err := a.turns().Get(ctx, ref)
	if err != nil {
		return t, turn.Account{}, err
	}
	a.warnOfOpenCalls(t)
	account, err := a.turns().Account(ctx, t)
	return t, account, err
}

// warnOfOpenCalls names a turn's calls that may still be changing things.
func (a *app) warnOfOpenCalls(t turn.Turn) {
	for _, subject := range turn.In(a.workspace).Unended(t) {
		a.warn(fmt.Sprintf("%q has not ended; it was interrupted, or may still be changing files", subject))
	}
}

// namesOf names a few of some paths, with each folder that git ignores in place of all that it holds.
func (a *app) namesOf(ctx context.Context, paths []string) string {
	folds := a.workspace.Folds(nil)
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = cmp.Or(folds.Holding(ctx, path), path)
	}
	return text.Some(slices.Compact(names))
}

// reportRest names all in a turn's diff that is not shown as the agent's.
func (a *app) reportRest(ctx context.Context, diff turn.Diff) {
	diff.Unknown = slices.DeleteFunc(slices.Clone(diff.Unknown), func(note fsdir.Note) bool { return slices.Contains(diff.Unsure, note) })
	a.reportUnknown(diff.CompareResult)
	if len(diff.Others) > 0 {
		a.say("changed by someone else: %s", a.namesOf(ctx, diff.Others))
	}
	for _, note := range diff.Unsure[:min(len(diff.Unsure), listed)] {
		a.say("unsure %s: %s", text.Name(note.Path), note.Reason)
	}
	if more := len(diff.Unsure) - listed; more > 0 {
		a.say("%d more are unsure; --json lists them", more)
	}
	if len(diff.Unsure) > 0 {
		a.say("hint: to see the unsure changes too: ckpt diff %s --unsure%s", diff.Turn, a.repeatedFlags())
	}
}

type turnJSON struct {
	turn.Turn
	Steps []turn.Step `json:"steps"`
	fsdir.CompareResult
	turn.Rest
}

func (a *app) showTurn(ctx context.Context, ref string) error {
	t, account, err := a.accountOf(ctx, ref)
	if err != nil {
		return err
	}
	opts := fsdir.CompareOptions{Git: true, Outside: true, Renames: a.forPeople()}
	found, err := turn.In(a.workspace).DiffAccount(ctx, account, turn.DiffOptions{CompareOptions: opts})
	if err != nil {
		return err
	}
	found.Turn = t.Name
	err = result(a, turnJSON{t, account.Steps, found.CompareResult, found.Rest}, func() {
		a.printField("turn", t.Name+", which is now "+t.Ref+pick(t.TakenBack, ", and has been taken back", ""))
		a.printField("sent", fmt.Sprintf("%s, %s ago", t.Sent.Local().Format(time.DateTime), text.Age(time.Since(t.Sent))))
		a.printField("agent", fmt.Sprintf("%s, in the conversation %s", t.Agent, t.Conversation))
		a.printField("prompt", t.Text)
		a.printField("before", "the checkpoint "+store.Checkpoint{ID: t.Checkpoint}.ShortID())
		for _, step := range account.Steps {
			a.printField("step", fmt.Sprintf("%d  %s", step.Number, step.Subject))
		}
		for _, change := range found.Git {
			a.printField("git state", gitLine(change))
		}
		if len(found.Changes) > 0 {
			a.print("")
		}
		a.printChanges(ctx, found.Changes, a.folds(nil, workspace.Ends(account.Checkpoints)...))
	})
	a.reportRest(ctx, found)
	return err
}

func (a *app) turnsOf(ctx context.Context, log *turn.Log, opts store.ListOptions) (found []turn.Listed, err error) {
	var warnings []string
	if a.search == "" {
		found, warnings, err = log.List(ctx, opts)
	} else {
		found, warnings, err = log.SearchTurns(ctx, turn.Search{Text: a.search}, opts)
	}
	a.warn(warnings...)
	return found, err
}

func (a *app) listTurns(ctx context.Context, opts store.ListOptions) error {
	found, err := a.turnsOf(ctx, a.turns(), opts)
	if err != nil {
		return err
	}
	others, err := turn.In(a.workspace).OtherWorktrees(ctx)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		latest, _, _ := turn.In(a.workspace).Recent(ctx, 0) // which has just been read
		a.say("%s", pick(len(latest) > 0, "no turn matches", "no turn is on record here"+pick(len(others) == 0, "; see 'ckpt hook --help'", "")))
	}
	err = result(a, found, func() { a.printTurns(found, false) })
	if len(others) > 0 {
		a.say("other worktrees of this repository have turns of their own: %s; to list those too: ckpt list --turns --all%s", text.Some(others), a.storeFlagAgain())
	}
	return err
}

// printTurns has a turn's directory in place of its REF, if the turns are of all directories.
func (a *app) printTurns(turns []turn.Listed, ofAll bool) {
	var ids []string
	for _, t := range turns {
		ids = append(ids, t.Conversation)
	}
	short := text.Prefixes(ids)
	var rows [][]string
	for _, t := range turns {
		files := "-"
		lines := "-"
		if n := t.Changed; n != nil {
			files = fmt.Sprint(n.Files) + pick(n.Built > 0, " + build output", "") + pick(n.Unknown > 0, fmt.Sprintf(" (%d?)", n.Unknown), "") + pick(n.Others > 0, fmt.Sprintf(" (%d other)", n.Others), "")
			lines = fmt.Sprintf("+%d -%d", n.Added, n.Removed)
		}
		rows = append(rows, []string{pick(ofAll, endOf(text.Name(t.Dir), a.room()/4), t.Ref), t.Name, text.Age(time.Since(t.Sent)), t.Agent, pick(t.FromHooks, short[t.Conversation], t.Conversation), files, lines, pick(t.TakenBack, "[taken back] ", "") + t.Text})
	}
	a.printWithin(a.room(), pick(ofAll, "DIRECTORY", "REF")+"\tTURN\tAGE\tAGENT\tCONVERSATION\tFILES\tLINES\tPROMPT", rows)
}
