package main

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/store"
)

// listed is how many lines of one kind are shown where the rest is only noise.
const listed = 20

// reportChange prints what a rollback or an undo did. what names it, and asked are the paths that it was given.
func (a *app) reportChange(ctx context.Context, res fsdir.RollbackResult, what string, asked ...string) error {
	err := result(a, res, a.changesPrinter(ctx, res, asked))
	a.sumUp(res, what)
	return err
}

func (a *app) changesPrinter(ctx context.Context, res fsdir.RollbackResult, asked []string) func() {
	return func() {
		rows := a.folds(asked, res.Safety, res.Target).Rows(ctx, res.Changes)
		if a.inAgent {
			rows = sourcesFirst(withoutHolders(rows))
		}
		shown := rows
		if !a.full && (a.inAgent || !res.DryRun && isTerminal(a.stdout)) {
			shown = shown[:min(len(shown), listed)]
		}
		for _, row := range shown {
			a.printRow(row)
		}
		if more := len(rows) - len(shown); more > 0 {
			a.print("and %d more", more)
		}
	}
}

// sourcesFirst puts the files that go back before those that are removed. The folders that git ignores come next, and then the files of crowded folders.
func sourcesFirst(rows []workspace.Row) []workspace.Row {
	crowd := make(map[string]int)
	for _, row := range rows {
		crowd[path.Dir(row.Path)]++
	}
	rank := func(row workspace.Row) int {
		if len(row.Folded) > 0 {
			return 2
		}
		if crowd[path.Dir(row.Path)] > listed {
			return 3
		}
		if row.Status == fsdir.Removed {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(rows, func(a, b workspace.Row) int { return rank(a) - rank(b) })
	return rows
}

// byFolderIfMany has one note stand for all those in a folder that has many.
func byFolderIfMany(notes []fsdir.Note) (few []fsdir.Note) {
	var paths []string
	for _, note := range notes {
		paths = append(paths, note.Path)
	}
	for _, name := range text.ByFolder(paths, listed/2) {
		i := slices.IndexFunc(paths, func(path string) bool {
			return path == name || strings.HasSuffix(name, "/") && strings.HasPrefix(path, name)
		})
		few = append(few, fsdir.Note{Path: name, Reason: pick(paths[i] == name, "", "many paths in this folder; for the first path: ") + notes[i].Reason})
	}
	return few
}

// sumUp is the part of a report that is not the result.
func (a *app) sumUp(res fsdir.RollbackResult, what string) {
	a.reportGit(res.Git)
	a.reportNotes(res)
	isUnchanged := len(res.Changes)+len(res.Git) == 0
	switch {
	case isUnchanged && len(res.Left) > 0:
		a.say("%s: nothing could be changed", what)
	case isUnchanged && res.Action == "revert" && len(res.Kept)+len(res.Warnings) > 0:
		a.say("%s: nothing was changed", what)
	case isUnchanged:
		a.say("%s: nothing to change", what)
	case res.DryRun:
		a.say("%s, dry run: %s; nothing was changed", what, tally(res))
	default:
		a.say("%s: %s", what, tally(res))
		if !isRescue(res) {
			a.say("to take that back: %s", strings.TrimSpace("ckpt undo"+a.repeatedFlags()+" "+a.agentsFlag()))
		}
	}
}

// isRescue reports whether all that was done is to bring back what was gone. An undo would only remove that again.
func isRescue(res fsdir.RollbackResult) bool {
	isGoingBack := res.Action == "rollback" || res.Action == "revert"
	replaces := func(c fsdir.Change) bool { return c.Status != fsdir.Added || !isGoingBack }
	return !slices.ContainsFunc(res.Changes, replaces) && !slices.ContainsFunc(res.Git, func(g fsdir.GitChange) bool { return !g.Whole })
}

func pick(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

// repeatedFlags returns the global flags that a follow-up command needs too.
func (a *app) repeatedFlags() (flags string) {
	if a.dirFlag != "" {
		flags += " --dir " + text.ShellWord(a.dirFlag)
	}
	return flags + a.storeFlagAgain()
}

// agentsFlag keeps the report of a follow-up command short, if a model is to run that.
func (a *app) agentsFlag() string { return pick(a.inAgent, "--conversation="+workspace.This, "") }

func (a *app) storeFlagAgain() string {
	return pick(a.storeFlag == "", "", " --store "+text.ShellWord(a.storeFlag))
}

func tally(res fsdir.RollbackResult) string {
	counts := make(map[fsdir.Status]int)
	for _, change := range res.Changes {
		if change.Path != "." || res.Action != "fork" {
			counts[change.Status]++
		}
	}
	var parts []string
	for _, status := range []fsdir.Status{fsdir.Added, fsdir.Modified, fsdir.Renamed, fsdir.Removed} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	if len(res.Git) > 0 {
		parts = append(parts, "git's state restored")
	}
	if len(res.Conflicts) > 0 {
		parts = append(parts, fmt.Sprintf("%d with conflict markers", len(res.Conflicts)))
	}
	if len(res.Left) > 0 {
		parts = append(parts, fmt.Sprintf("%d left", len(res.Left)))
	}
	return cmp.Or(strings.Join(parts, ", "), "no change")
}

func (a *app) reportGit(changes []fsdir.GitChange) {
	for _, change := range changes {
		a.say("git: %s", gitLine(change))
	}
}

func gitLine(change fsdir.GitChange) string {
	return pick(change.Path == ".", "", "in "+text.Name(change.Path)+": ") + change.Summary
}

// reportNotes names every path that was left, unless a model reads it, and some of those kept by rule.
func (a *app) reportNotes(res fsdir.RollbackResult) {
	var kept, yielded []fsdir.Note
	for _, note := range res.Kept {
		if note.Reason == plan.Yielded {
			yielded = append(yielded, note)
		} else {
			kept = append(kept, note)
		}
	}
	if len(yielded) > 0 {
		names := text.SomeOf(yielded, func(note fsdir.Note) string { return text.Name(note.Path) })
		a.say("kept %s that changed again since the turn: %s", text.Count(len(yielded), "path"), names)
	}
	for _, note := range kept[:min(len(kept), listed)] {
		a.say("kept %s: %s", text.Name(note.Path), note.Reason)
	}
	if more := len(kept) - listed; more > 0 {
		a.say("kept %d more; --json lists them", more)
	}
	if a.inAgent && !a.full {
		res.Left = byFolderIfMany(res.Left)
	}
	for i, note := range res.Left {
		a.partial = true
		if a.inAgent && !a.full && i == 2*listed {
			a.say("left %d more, which may be the user's too; --full lists them", len(res.Left)-i)
			break
		}
		a.say("left %s: %s", text.Name(note.Path), note.Reason)
	}
	for _, note := range res.Conflicts {
		a.partial = true
		a.say("conflict in %s: %s", text.Name(note.Path), note.Reason)
	}
	a.warn(res.Warnings...)
}

func (a *app) reportRecovered(results []fsdir.RollbackResult) {
	for _, res := range results {
		a.reportGit(res.Git)
		a.reportNotes(res)
		if res.Dropped {
			a.say("%s an interrupted %s of %s, which had left no change there", pick(res.DryRun, "would drop", "dropped"), res.Action, text.Name(res.Dir))
		} else {
			a.say("%s an interrupted %s of %s: %s", pick(res.DryRun, "would finish", "finished"), res.Action, text.Name(res.Dir), tally(res))
		}
	}
}

func leftOutLine(o store.Omission) string {
	return fmt.Sprintf("left out %s: %s", text.Name(o.Path), o.Detail)
}

// bareRepositoriesIn returns the repositories that some checkpoints hold as git's state, though they are not named .git.
func bareRepositoriesIn(checkpoints ...store.Checkpoint) (paths []string) {
	for _, cp := range checkpoints {
		for _, o := range cp.LeftOut {
			if o.Detail == scan.BareDetail {
				paths = append(paths, o.Path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// leftOutLineOf also says if the path is a repository whose state the checkpoint holds.
func leftOutLineOf(cp store.Checkpoint, o store.Omission) string {
	folder, name := vfs.Split(o.Path)
	apart := name == ".git" && slices.Contains(cp.Repositories, folder) || o.Detail == scan.BareDetail
	return leftOutLine(o) + pick(apart, "; its state is saved apart", "")
}
