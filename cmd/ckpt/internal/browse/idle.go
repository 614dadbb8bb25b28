package browse

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/internal/workspace"
)

// idleTurns are the turns that have changed no file, and are shown dimmed.
type idleTurns map[key]bool

// readIdle works them out for the page. It is a job of its own, so that the list need not wait for it.
func (m *model) readIdle() tea.Cmd {
	m.stopIdle()
	var turns []turn.Turn
	for _, e := range m.page.entries {
		if e.isTurn() {
			turns = append(turns, e.record)
		}
	}
	ctx, stop := context.WithCancel(m.jobs.ctx)
	m.stopIdle = stop
	return m.jobs.start(ctx, func(ctx context.Context, w *workspace.Workspace) tea.Msg {
		found, err := turn.In(w).Idle(ctx, turns)
		if err != nil {
			return nil // each turn's detail tells of it
		}
		idle := make(idleTurns)
		for _, t := range found {
			idle[key{turn: t.Number()}] = true
		}
		return idle
	})
}
