package display

import (
	"fmt"
	"io"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/internal/base/text"
)

const (
	frameInterval = 200 * time.Millisecond

	// It erases from the second column, because tmux takes that from the top
	// corner for a clearing of the screen, and saves each frame in its history.
	eraseBelow = "\r\x1b[K \x1b[J\r"
	// With wrapping off, a terminal that counts a character wider than we do
	// cuts the line, and the frame keeps its height.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// Live is a tree of steps on a terminal.
type Live struct {
	Out    io.Writer
	Size   func() Screen // asked for each frame, so it follows a resize
	Colour bool
}

// Show draws a plan until its events end, and leaves the final state on screen.
//
// Each frame is one write. It sets no mode that it does not reset, and leaves
// the cursor at the frame's top. So whatever a resize does to the old frame, or
// a signal to this process, the next output starts in the right place.
func (l Live) Show(events iter.Seq[agent.Event]) {
	incoming := make(chan agent.Event, 256)
	go func() {
		defer close(incoming)
		for e := range events {
			incoming <- e
		}
	}()
	tick := time.NewTicker(frameInterval)
	defer tick.Stop()
	var t tree
	var notes []string // scroll away above the frame
	for {
		select {
		case <-tick.C:
			l.draw(&t, notes, false)
			notes = nil
		case e, more := <-incoming:
			if !more {
				l.draw(&t, notes, true)
				return
			}
			t.apply(e)
			if e.Kind == agent.Note {
				notes = append(notes, Line(e))
			}
		}
	}
}

func (l Live) draw(t *tree, notes []string, final bool) {
	screen := l.Size()
	// The last column and row stay free: using them makes some terminals scroll.
	screen = Screen{Width: max(screen.Width-1, 1), Height: screen.Height - 1}
	if final {
		screen.Height = math.MaxInt
	}
	var out strings.Builder
	out.WriteString(eraseBelow)
	for _, note := range notes {
		out.WriteString(note + "\n")
	}
	lines := t.frame(screen, time.Now(), l.Colour)
	out.WriteString(wrapOff)
	for _, line := range lines {
		out.WriteString(line + "\n")
	}
	out.WriteString(wrapOn)
	if !final && len(lines) > 0 {
		fmt.Fprintf(&out, "\x1b[%dA", len(lines))
	}
	_, _ = io.WriteString(l.Out, out.String())
}

// Line returns an event as one line of plain text, or nothing if it is not worth one.
func Line(e agent.Event) string {
	step := text.Line(strings.Join(e.Step, "/"))
	switch {
	case e.Kind == agent.Queued:
		return ""
	case e.Kind == agent.Output:
		return step + " | " + text.Output(e.Text)
	case len(e.Step) == 0:
		return text.Line(e.Text)
	case e.Kind == agent.Note:
		return step + ": " + text.Line(e.Text)
	case e.Kind == agent.Failed:
		return step + ": failed: " + text.Line(e.Text)
	}
	return step + ": " + string(e.Kind)
}
