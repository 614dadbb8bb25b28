// Package display shows a plan's progress. One goroutine owns the screen and
// all that is on it, and everything else reaches it as an event, so no frame is
// ever torn.
package display

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/internal/base/text"
)

// row is one step or sub-plan.
type row struct {
	path       []string
	state      agent.EventKind
	began, end time.Time
	latest     string // its last line of output, or its error
}

// tree is the state of a plan, as its events tell it.
type tree struct {
	rows   []*row
	byPath map[string]*row
}

func (t *tree) apply(e agent.Event) {
	if e.Kind == agent.Note {
		return
	}
	key := strings.Join(e.Step, "\x00")
	r := t.byPath[key]
	if r == nil {
		r = (&row{path: e.Step})
		if t.byPath == nil {
			t.byPath = make(map[string]*row)
		}
		t.rows = append(t.rows, r)
		t.byPath[key] = r
	}
	switch e.Kind {
	case agent.Output:
		if strings.TrimSpace(text.Output(e.Text)) != "" {
			r.latest = e.Text
		}
	case agent.Started:
		r.state = e.Kind
		r.began = e.Time
	default:
		r.state = e.Kind
		r.end = e.Time
		r.latest = e.Text
	}
}

type look struct {
	word, colour string
	urgency      int // when not all rows fit
}

var looks = map[agent.EventKind]look{
	agent.Failed:    {"failed", "31", 3},
	agent.Started:   {"running", "36", 2},
	agent.Queued:    {"queued", "2", 1},
	agent.Done:      {"done", "32", 0},
	agent.Skipped:   {"skipped", "2", 0},
	agent.Cancelled: {"cancelled", "33", 0},
}

const (
	stateWidth   = len("cancelled")
	maxNameWidth = 40
)

// Screen is the room that a frame has.
type Screen struct{ Width, Height int }

// frame returns at most screen.Height lines, none wider than the screen.
func (t *tree) frame(screen Screen, now time.Time, colour bool) []string {
	if screen.Height < 1 {
		return nil
	}
	rows := t.mostUrgent(screen.Height)
	names := make([]string, len(rows))
	nameWidth := 0
	for i, r := range rows {
		names[i] = fit(strings.Repeat("  ", len(r.path)-1)+text.Line(r.path[len(r.path)-1]), maxNameWidth)
		nameWidth = max(nameWidth, uniseg.StringWidth(names[i]))
	}
	var lines []string
	for i, r := range rows {
		l := looks[r.state]
		padding := strings.Repeat(" ", nameWidth-uniseg.StringWidth(names[i]))
		line := fmt.Sprintf("%-*s %s%s %7s  %s", stateWidth, l.word, names[i], padding, r.took(now), text.Output(r.latest))
		line = strings.TrimRight(fit(line, screen.Width), " ")
		if rest, ok := strings.CutPrefix(line, l.word); ok && colour {
			line = "\x1b[" + l.colour + "m" + l.word + "\x1b[0m" + rest
		}
		lines = append(lines, line)
	}
	if hidden := len(t.rows) - len(rows); hidden > 0 {
		lines = append(lines, fit(fmt.Sprintf("and %d more", hidden), screen.Width))
	}
	return lines
}

// mostUrgent returns the rows that fit, in the plan's order.
func (t *tree) mostUrgent(height int) []*row {
	if len(t.rows) <= height {
		return t.rows
	}
	ranked := slices.Clone(t.rows)
	slices.SortStableFunc(ranked, func(a, b *row) int { return looks[b.state].urgency - looks[a.state].urgency })
	ranked = ranked[:height-1]
	return slices.DeleteFunc(slices.Clone(t.rows), func(r *row) bool { return !slices.Contains(ranked, r) })
}

func (r *row) took(now time.Time) string {
	if r.began.IsZero() {
		return ""
	}
	if r.state != agent.Started {
		now = r.end
	}
	d := max(now.Sub(r.began), 0)
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// fit cuts a line to a number of columns, never inside a character.
func fit(line string, width int) string {
	for rest, state := line, -1; rest != ""; {
		cut := len(line) - len(rest)
		var columns int
		_, rest, columns, state = uniseg.FirstGraphemeClusterInString(rest, state)
		width -= columns
		if width < 0 {
			return line[:cut]
		}
	}
	return line
}
