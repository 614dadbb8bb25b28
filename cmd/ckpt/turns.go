package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

func turnLine(turn workspace.Turn) string {
	return fmt.Sprintf("%s, %s ago, %s: %s", turn.Ref, text.Age(time.Since(turn.Sent)), turn.Agent, turn.Text)
}

// creditTurn returns the turn of a REF, and what is its own.
func (a *app) creditTurn(ctx context.Context, ref string) (workspace.Turn, workspace.Credit, error) {
	turn, err := a.workspace.Turn(ctx, ref)
	if err != nil {
		return turn, workspace.Credit{}, err
	}
	a.warnOfOpenCalls(turn)
	credit, err := a.workspace.Credit(ctx, turn)
	return turn, credit, err
}

// warnOfOpenCalls names a turn's calls that may still be changing things.
func (a *app) warnOfOpenCalls(turn workspace.Turn) {
	for _, subject := range hooks.Unended(a.store, a.Dir, turn) {
		a.warn(fmt.Sprintf("%q has not ended, so what it changes is no part of the turn yet; 'ckpt status' shows what no checkpoint has", subject))
	}
}

type turnJSON struct {
	workspace.Turn
	Steps []workspace.Step `json:"steps"`
	fsdir.CompareResult
}

func (a *app) showTurn(ctx context.Context, ref string) error {
	turn, credit, err := a.creditTurn(ctx, ref)
	if err != nil {
		return err
	}
	found, err := a.workspace.CompareTurn(ctx, credit, fsdir.CompareOptions{Git: true, Outside: true, Renames: a.forPeople()})
	if err != nil {
		return err
	}
	err = result(a, turnJSON{turn, credit.Steps, found}, func() {
		a.printField("turn", turn.Ref)
		a.printField("sent", fmt.Sprintf("%s, %s ago", turn.Sent.Local().Format(time.DateTime), text.Age(time.Since(turn.Sent))))
		a.printField("agent", fmt.Sprintf("%s, in the conversation %s", turn.Agent, turn.Conversation))
		a.printField("prompt", turn.Text)
		for _, step := range credit.Steps {
			a.printField("step", fmt.Sprintf("%d  %s", step.Number, step.Subject))
		}
		for _, change := range found.Git {
			a.printField("git state", gitLine(change))
		}
		if len(found.Changes) > 0 {
			a.print("")
		}
		a.printChanges(ctx, found.Changes, a.folds(nil, credit.Ends()...))
	})
	a.reportUnknown(found)
	return err
}

func (a *app) listTurns(ctx context.Context, opts store.ListOptions) error {
	found, warnings, err := a.workspace.ListTurns(ctx, opts)
	if err != nil {
		return err
	}
	a.warn(warnings...)
	if len(found) == 0 {
		latest, _, _ := a.workspace.Turns(ctx, 1) // which has just been read
		a.say("%s", pick(len(latest) > 0, "no turn matches", "no turn is on record here; see 'ckpt hook --help'"))
	}
	return result(a, found, func() { a.printTurns(found) })
}

func (a *app) printTurns(turns []workspace.ListedTurn) {
	var ids []string
	for _, turn := range turns {
		ids = append(ids, turn.Conversation)
	}
	short := text.Prefixes(ids)
	var rows [][]string
	for _, turn := range turns {
		files := "-"
		lines := "-"
		if n := turn.Changed; n != nil {
			files = fmt.Sprint(n.Files) + pick(n.Unknown > 0, fmt.Sprintf(" (%d?)", n.Unknown), "")
			lines = fmt.Sprintf("+%d -%d", n.Added, n.Removed)
		}
		rows = append(rows, []string{turn.Ref, text.Age(time.Since(turn.Sent)), turn.Agent, short[turn.Conversation], files, lines, turn.Text})
	}
	a.printWithin(a.room(), "REF\tAGE\tAGENT\tCONVERSATION\tFILES\tLINES\tPROMPT", rows)
}
