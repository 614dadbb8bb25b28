package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/filter/glob"
	"github.com/ckpt/ckpt/store"
)

type diffFlags struct{ stat, nameStatus, exitCode, outside, binary, unsure bool }

func (a *app) diffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [REF [REF] | A..B | @turn] [-- PATH...]",
		Short: "Show changes as a patch",
		Long: `Show changes in git's patch format. The arguments choose what is compared:
  (none)          the head with the files on disk
  REF             a checkpoint with the files on disk
  REF REF, A..B   one checkpoint with another
  @turn           what the agent's own tool calls changed for one prompt

For a turn, diff also names the changes that are, or may be, someone else's.
Diff saves nothing, except the changes made so far by a tool call that has not ended.`,
		Example: `  ckpt diff
  ckpt diff @turn
  ckpt diff @prompt --stat --exclude '*.lock'
  ckpt diff 3..7 --binary -- src > changes.patch`,
		ValidArgsFunction: a.completeRefs(func(position int) bool { return position < 2 }, cobra.ShellCompDirectiveDefault),
		Args: func(cmd *cobra.Command, args []string) error {
			if refs, _ := diffArgs(cmd, args); len(refs) > 2 {
				return usagef("at most two REFs; paths go after '--'")
			}
			return nil
		},
	}
	cmd.RunE = a.onDir(func(ctx context.Context, args []string) error {
		refs, paths := diffArgs(cmd, args)
		return a.diff(ctx, refs, paths, f)
	})
	cmd.Flags().BoolVar(&f.stat, "stat", false, "only count each file's changed lines")
	cmd.Flags().BoolVar(&f.nameStatus, "name-status", false, "list only the paths, marked A (added), M (modified) or D (deleted);\non a terminal, also R (renamed)")
	cmd.Flags().BoolVar(&f.exitCode, "exit-code", false, "exit 1 if anything differs")
	cmd.Flags().BoolVar(&f.outside, "outside", false, "also show what the agent's tool calls changed outside the directory")
	cmd.Flags().BoolVar(&f.binary, "binary", false, "include binary files, so that 'git apply' can apply the whole patch")
	cmd.Flags().BoolVar(&f.unsure, "unsure", false, "also show a turn's changes that may be yours")
	cmd.MarkFlagsMutuallyExclusive("stat", "name-status", "binary")
	a.addExcludeFlag(cmd)
	a.addFullFlag(cmd)
	return cmd
}

// diffArgs needs no '--' after a turn or a range, which cannot be compared with anything.
func diffArgs(cmd *cobra.Command, args []string) (refs, paths []string) {
	refs, paths = splitAtDash(cmd, args)
	if len(refs) > 1 && (isRange(refs[0]) || workspace.IsTurn(refs[0]) && !strings.HasPrefix(refs[1], workspace.Head)) {
		return args[:1], args[1:]
	}
	return refs, paths
}

// isRange tells A..B from a path that leads upwards.
func isRange(arg string) bool {
	return strings.Contains(arg, "..") && !slices.Contains(strings.Split(arg, "/"), "..")
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// comparison is what the REFs of a diff stand for.
type comparison struct {
	run func(fsdir.CompareOptions) (turn.Diff, error)
	// checkpoints are those that it is likely to be about.
	checkpoints []ulid.ULID
	// explain may say why nothing differs.
	explain func()
}

func (a *app) comparisonOf(ctx context.Context, refs []string, unsure bool) (comparison, error) {
	c := comparison{explain: func() {}}
	if len(refs) == 0 {
		refs = []string{workspace.Head}
	}
	if len(refs) == 1 && isRange(refs[0]) {
		between, err := a.workspace.ResolveRange(ctx, refs[0])
		if err != nil {
			return c, err
		}
		refs = []string{between.From.ID.String(), between.To.ID.String()}
	}
	if len(refs) == 1 && workspace.IsTurn(refs[0]) {
		t, account, err := a.accountOf(ctx, refs[0])
		c.checkpoints = workspace.Ends(account.Checkpoints)
		c.run = func(opts fsdir.CompareOptions) (turn.Diff, error) {
			a.say("%s", turnLine(t))
			diff, err := turn.In(a.workspace).DiffAccount(ctx, account, turn.DiffOptions{CompareOptions: opts, Unsure: unsure})
			diff.Turn = t.Name
			return diff, err
		}
		c.explain = func() { a.say("hint: for what other turns changed: ckpt list --turns%s", a.repeatedFlags()) }
		return c, err
	}
	if unsure {
		return c, usagef("--unsure goes with a turn, such as @turn")
	}
	if isTerminal(a.stdout) {
		c.checkpoints, _ = a.workspace.IDs(ctx, refs...) // the comparison reports a wrong one
	}
	if len(refs) == 2 {
		c.run = func(opts fsdir.CompareOptions) (res turn.Diff, err error) {
			res.CompareResult, err = a.workspace.Compare(ctx, refs[0], refs[1], opts)
			return res, err
		}
		return c, nil
	}
	var from store.Checkpoint
	c.run = func(opts fsdir.CompareOptions) (res turn.Diff, err error) {
		from, res.CompareResult, err = a.workspace.CompareWithDisk(ctx, refs[0], opts)
		return res, err
	}
	c.explain = func() { a.suggestPrompt(ctx, from, "diff") }
	return c, nil
}

func (a *app) diff(ctx context.Context, refs, paths []string, f diffFlags) error {
	c, err := a.comparisonOf(ctx, refs, f.unsure)
	if err != nil {
		return err
	}
	opts := fsdir.CompareOptions{Paths: a.paths(paths), Outside: f.outside, Binary: f.binary, Renames: a.forPeople()}
	folds := a.folds(opts.Paths, c.checkpoints...)
	var spool *os.File // so that a slow reader does not keep the directory locked
	switch {
	case f.nameStatus:
	case f.stat:
		opts.Patch = folds.Filter(io.Discard)
	case !a.json:
		spool, err = sys.UnnamedFile()
		if err != nil {
			return err
		}
		defer spool.Close()
		opts.Patch = folds.Filter(spool)
	}
	res, err := c.run(opts)
	if failed, isRef := errors.AsType[*workspace.RefError](err); isRef && (a.onDisk(failed.Ref) || glob.Is(failed.Ref)) {
		return withHint(err, fmt.Sprintf("if it is a path, write: -- %s", text.ShellWord(failed.Ref)))
	}
	if err != nil {
		return hintIf(err, fsdir.ErrTooLarge, "leave the file out with --exclude, or copy it with 'ckpt export'")
	}
	rows := folds.Rows(ctx, res.Changes)
	switch {
	case a.json:
		err = printJSON(a.console, res)
	case f.nameStatus:
		a.printNameStatus(rows)
	case f.stat:
		a.printStat(rows)
	default:
		err = a.showPatch(spool, rows)
	}
	if opts.Patch != nil && !a.json {
		a.reportNotInPatch(rows)
	}
	a.reportRest(ctx, res)
	if len(res.Changes)+len(res.Outside)+len(res.Unsure) == 0 {
		c.explain()
	}
	if f.exitCode && len(res.Changes)+len(res.Outside)+len(res.Unsure) > 0 {
		a.exit = exitFailed
	}
	return err
}

func (a *app) printNameStatus(rows []workspace.Row) {
	for _, row := range withoutHolders(rows) {
		a.write([]byte(row.Letter() + "\t" + row.Name() + "\n"))
	}
}

func (a *app) printStat(rows []workspace.Row) {
	const widest = 40
	var files []fsdir.Change
	var added, removed, most, nameWidth int
	for _, c := range rows {
		if c.Folded != nil {
			a.print(" %s", c.Name())
		} else if c.Lines != nil {
			files = append(files, c.Change)
			added += c.Lines.Added
			removed += c.Lines.Removed
			most = max(most, c.Lines.Added+c.Lines.Removed)
			nameWidth = max(nameWidth, len([]rune(c.Name())))
		}
	}
	scale := max(most, 1)
	bar := func(sign string, n int) string { return strings.Repeat(sign, min(n, (n*widest+scale-1)/scale)) }
	for _, c := range files {
		count := fmt.Sprintf("%*d %s%s", len(fmt.Sprint(most)), c.Lines.Added+c.Lines.Removed, bar("+", c.Lines.Added), bar("-", c.Lines.Removed))
		a.print(" %-*s | %s", nameWidth, workspace.Row{Change: c}.Name(), pick(c.Lines.Binary, "Bin", strings.TrimRight(count, " ")))
	}
	if len(files) > 0 {
		a.print(" %s changed, %s(+), %s(-)", text.Count(len(files), "file"), text.Count(added, "insertion"), text.Count(removed, "deletion"))
	}
}

// reportNotInPatch names what git's format has no words for.
func (a *app) reportNotInPatch(rows []workspace.Row) {
	var unsaid []string
	for _, row := range withoutHolders(rows) {
		if row.Lines == nil && row.Folded == nil {
			unsaid = append(unsaid, row.Name())
		}
	}
	if n := len(unsaid); n > 0 {
		a.say("a patch cannot show the folders, modes, owners or attributes that also changed: %s%s",
			strings.Join(unsaid[:min(n, listed)], ", "), pick(n > listed, ", and more; see --name-status", ""))
	}
}
