package main

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/ckpt/ckpt/internal/base/text"
)

// printTable aligns rows under a header whose cells are separated by tabs. It
// prints nothing if there are no rows.
func (a *app) printTable(header string, rows [][]string) { a.printWithin(math.MaxInt, header, rows) }

// printWithin is printTable, with each line cut to a width.
func (a *app) printWithin(width int, header string, rows [][]string) {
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
		a.print("%s", ansi.Truncate(strings.TrimRight(line, " \n"), width, "…"))
	}
}

// room returns the width of the terminal that the result goes to. Anywhere else, or with --full, there is no end to it.
func (a *app) room() int {
	width, _, err := term.GetSize(int(a.stdout.Fd()))
	if err != nil || width == 0 || a.full {
		return math.MaxInt
	}
	return width
}

// endOf returns as much of the end of a text as fits a width.
func endOf(s string, width int) string {
	if over := ansi.StringWidth(s) - width; over > 0 {
		return ansi.TruncateLeft(s, over+1, "…")
	}
	return s
}
