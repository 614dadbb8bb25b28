package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

type diffFlags struct{ stat, nameStatus, exitCode bool }

func (a *app) diffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [REF [REF]] [-- PATH...]",
		Short: "Show changes as a patch",
		Long: `Show what changed from one checkpoint to another, in git's patch format. With one
REF it compares that with the disk, and with none the head. It stores nothing.`,
		Example: `  ckpt diff
  ckpt diff @prompt --stat
  ckpt diff 3 7 -- src > changes.patch`,
		ValidArgsFunction: a.completeRefs(func(position int) bool { return position < 2 }, cobra.ShellCompDirectiveDefault),
		Args: func(cmd *cobra.Command, args []string) error {
			if refs, _ := splitAtDash(cmd, args); len(refs) > 2 {
				return usagef("at most two REFs; paths go after '--'")
			}
			return nil
		},
	}
	cmd.RunE = a.onDir(func(ctx context.Context, args []string) error {
		refs, paths := splitAtDash(cmd, args)
		return a.diff(ctx, refs, paths, f)
	})
	cmd.Flags().BoolVar(&f.stat, "stat", false, "only count each file's changed lines")
	cmd.Flags().BoolVar(&f.nameStatus, "name-status", false, "only list the paths, each with A, M or D")
	cmd.Flags().BoolVar(&f.exitCode, "exit-code", false, "exit 1 if anything differs")
	cmd.MarkFlagsMutuallyExclusive("stat", "name-status")
	return cmd
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

func (a *app) diff(ctx context.Context, refs, paths []string, f diffFlags) (err error) {
	opts := fsdir.CompareOptions{Paths: a.paths(paths)}
	var spool *os.File // so that a slow reader does not keep the directory locked
	switch {
	case f.nameStatus:
	case f.stat:
		opts.Patch = io.Discard
	case !a.json:
		spool, err = unnamedFile()
		if err != nil {
			return err
		}
		defer spool.Close()
		opts.Patch = spool
	}
	var from store.Checkpoint
	var res fsdir.CompareResult
	if len(refs) == 2 {
		res, err = a.workspace.Compare(ctx, refs[0], refs[1], opts)
	} else {
		from, res, err = a.workspace.CompareWithDisk(ctx, slices.Concat(refs, []string{workspace.Head})[0], opts)
	}
	if failed, isRef := errors.AsType[*workspace.RefError](err); isRef && a.onDisk(failed.Ref) {
		return withHint(err, fmt.Sprintf("if it is a path, write '-- %s'", text.ShellWord(failed.Ref)))
	}
	if err != nil {
		return err
	}
	switch {
	case a.json:
		err = printJSON(a.console, res)
	case f.nameStatus:
		printChanges(res.Changes, a.printNameStatus)
	case f.stat:
		a.printStat(res.Changes)
	default:
		err = a.showPatch(spool)
	}
	if opts.Patch != nil && !a.json {
		a.reportNotInPatch(res.Changes)
	}
	a.reportUnknown(res)
	if len(res.Changes) == 0 && len(refs) < 2 {
		a.suggestPrompt(ctx, from, "diff")
	}
	if f.exitCode && len(res.Changes) > 0 {
		a.exit = exitFailed
	}
	return err
}

func unnamedFile() (*os.File, error) {
	f, err := os.CreateTemp("", "ckpt-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}

var statusLetters = map[fsdir.Status]string{fsdir.Added: "A", fsdir.Modified: "M", fsdir.Removed: "D"}

func (a *app) printNameStatus(change fsdir.Change) {
	a.write([]byte(statusLetters[change.Status] + "\t" + changedPath(change) + "\n"))
}

func (a *app) printStat(changes []fsdir.Change) {
	const widest = 40
	var files []fsdir.Change
	var added, removed, most, nameWidth int
	for _, c := range changes {
		if c.Lines != nil {
			files = append(files, c)
			added += c.Lines.Added
			removed += c.Lines.Removed
			most = max(most, c.Lines.Added+c.Lines.Removed)
			nameWidth = max(nameWidth, len([]rune(text.Name(c.Path))))
		}
	}
	scale := max(most, 1)
	bar := func(sign string, n int) string { return strings.Repeat(sign, min(n, (n*widest+scale-1)/scale)) }
	for _, c := range files {
		count := fmt.Sprintf("%*d %s%s", len(fmt.Sprint(most)), c.Lines.Added+c.Lines.Removed, bar("+", c.Lines.Added), bar("-", c.Lines.Removed))
		a.print(" %-*s | %s", nameWidth, text.Name(c.Path), pick(c.Lines.Binary, "Bin", strings.TrimRight(count, " ")))
	}
	if len(files) > 0 {
		a.print(" %s changed, %s(+), %s(-)", text.Count(len(files), "file"), text.Count(added, "insertion"), text.Count(removed, "deletion"))
	}
}

// reportNotInPatch names what git's format has no words for.
func (a *app) reportNotInPatch(changes []fsdir.Change) {
	var unsaid []string
	printChanges(changes, func(change fsdir.Change) {
		if change.Lines == nil {
			unsaid = append(unsaid, changedPath(change))
		}
	})
	if n := len(unsaid); n > 0 {
		a.say("a patch cannot show the folders, modes, owners or attributes that also changed: %s%s",
			strings.Join(unsaid[:min(n, listed)], ", "), pick(n > listed, ", and more; see --name-status", ""))
	}
}
