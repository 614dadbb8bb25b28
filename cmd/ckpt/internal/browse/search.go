package browse

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// A search finds an entry by its own words at once, and by its changes as soon as a job has looked through those.

// typingPause is how long the job waits for more of the text.
const typingPause = 150 * time.Millisecond

// hits are the turns or the checkpoints whose code or file names have the text of a search.
type hits struct {
	serial int // of the request
	keys   map[key]bool
	err    error
}

func (m *model) searchFor(words string) tea.Cmd {
	m.search = words
	m.hits = nil
	return tea.Batch(m.filter(), m.readHits())
}

func (m *model) readHits() tea.Cmd {
	m.stopSearch()
	m.searches++
	search := turn.Search{Text: strings.TrimSpace(m.search), Loose: true}
	if search.Text == "" {
		m.hits = new(hits)
		return nil
	}
	serial := m.searches
	inTurns := m.query.turns
	ctx, stop := context.WithCancel(m.jobs.ctx)
	m.stopSearch = stop
	return m.jobs.start(ctx, func(ctx context.Context, w *workspace.Workspace) tea.Msg {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(typingPause):
		}
		found := &hits{serial: serial, keys: make(map[key]bool)}
		found.err = found.read(ctx, turn.In(w).Log, search, inTurns)
		return found
	})
}

func (h *hits) read(ctx context.Context, log *turn.Log, search turn.Search, inTurns bool) error {
	if inTurns {
		turns, _, err := log.SearchTurns(ctx, search, store.ListOptions{})
		for _, t := range turns {
			h.keys[key{turn: t.Number()}] = true
		}
		return err
	}
	checkpoints, _, err := log.SearchCheckpoints(ctx, search, store.ListOptions{})
	for _, cp := range checkpoints {
		h.keys[key{checkpoint: cp.Number}] = true
	}
	return err
}

func (m *model) takeHits(found *hits) tea.Cmd {
	if found.serial != m.searches {
		return nil
	}
	if found.err != nil {
		m.mode = browsing
		m.status = "the code could not be searched: " + found.err.Error()
	}
	m.hits = found
	return m.filter()
}

func wordsOf(texts ...string) string { return strings.ToLower(strings.Join(texts, "\n")) }

// matching returns the entries that have all the words of the search, or are among its hits. A step goes with its turn.
func (m *model) matching() []entry {
	words := strings.Fields(strings.ToLower(m.search))
	return slices.DeleteFunc(slices.Clone(m.page.entries), func(e entry) bool {
		isHit := m.hits != nil && (m.hits.keys[e.key] || m.hits.keys[key{turn: e.turn}])
		return !isHit && slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.words, word) })
	})
}
