package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/text"
	"github.com/ckpt/ckpt/store"
)

func (a *app) listCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List checkpoints, newest first",
		Long:  "List the directory's checkpoints, newest first. @ marks the head.",
		Example: `  ckpt list
  ckpt list --all --json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onStore(func(ctx context.Context, _ []string) error {
			if !all {
				if err := a.locate(ctx); err != nil {
					return err
				}
				a.nameDir()
				a.warnIfUnfinished()
			}
			found, err := a.store.List(ctx, store.ListOptions{Dir: a.Dir})
			if err != nil {
				return err
			}
			if len(found) == 0 {
				a.say("there are no checkpoints%s; make one with 'ckpt create'", pick(all, "", " of this directory"))
			}
			return result(a, found, func() { a.printCheckpoints(found, all) })
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the checkpoints of every directory")
	return cmd
}

func (a *app) printCheckpoints(checkpoints []store.Checkpoint, withDir bool) {
	var rows [][]string
	for _, cp := range checkpoints {
		message := subject(cp.Message)
		if len(cp.Tags) > 0 {
			message = fmt.Sprintf("[%s] %s", strings.Join(cp.Tags, " "), message)
		}
		if cp.Partial {
			message += " (some paths)"
		}
		if cp.Damaged {
			message = "(damaged) " + message
		}
		row := []string{
			pick(cp.Head, "@ ", "  ") + fmt.Sprint(cp.Number), cp.ShortID(), age(time.Since(cp.Created)),
			string(cp.Kind), fmt.Sprint(cp.Counts.Changed),
		}
		if withDir {
			row = append(row, text.Name(cp.Dir))
		}
		rows = append(rows, append(row, message))
	}
	a.printTable("  #\tID\tAGE\tKIND\tCHANGED\t"+pick(withDir, "DIRECTORY\t", "")+"MESSAGE", rows)
}

// printTable aligns rows under a header whose cells are separated by tabs. It
// prints nothing if there are no rows.
func (a *app) printTable(header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, header)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Line(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // a strings.Builder takes anything
	for line := range strings.Lines(table.String()) {
		a.print("%s", strings.TrimRight(line, " \n"))
	}
}

func age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}
