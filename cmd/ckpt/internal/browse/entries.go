package browse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// pageSize is how many entries are read at first. More follow as the cursor nears their end.
const pageSize = 200

// key names an entry for good: a turn, a step of one, or a checkpoint.
type key struct{ turn, checkpoint uint64 }

func (k key) isTurn() bool { return k.checkpoint == 0 }
func (k key) isStep() bool { return k.turn != 0 && k.checkpoint != 0 }

// entry is one line of the list.
type entry struct {
	key
	ref, text string
	about     string // who made it
	when      time.Time
	words     string // that a search looks through, in lower case

	record workspace.Turn // if it is a turn
	step   workspace.Step // if it is not
}

// credit returns the entry's changes.
func (e *entry) credit(ctx context.Context, w *workspace.Workspace) (workspace.Credit, error) {
	if e.isTurn() {
		return w.Credit(ctx, e.record)
	}
	if e.step.From.IsZero() {
		return workspace.Credit{}, fmt.Errorf("checkpoint %d has no parent to compare with; 'ckpt ls %d' lists its files", e.checkpoint, e.checkpoint)
	}
	return workspace.CreditOf(e.step), nil
}

// name is the entry's in a message, where a turn's REF would soon be wrong.
func (e *entry) name() string {
	if e.isTurn() {
		return "the turn: " + e.text
	}
	return e.ref
}

// query says which entries to read.
type query struct {
	turns bool
	limit int      // 0 is all
	open  []uint64 // the turns whose steps are listed
}

// page is the answer to a query, newest first.
type page struct {
	query
	serial  int // of the request
	moment  workspace.Moment
	entries []entry
	more    bool
	err     error
}

func firstPage(ctx context.Context, w *workspace.Workspace) page {
	p := readPage(ctx, w, query{turns: true, limit: pageSize})
	if p.err != nil || len(p.entries) > 0 {
		return p
	}
	return readPage(ctx, w, query{limit: pageSize})
}

func readPage(ctx context.Context, w *workspace.Workspace, q query) page {
	p := page{query: q}
	// The moment comes first, so that a change meanwhile leads to another reading.
	p.moment, p.err = w.Now(ctx)
	switch {
	case p.err != nil:
	case q.turns:
		p.err = p.readTurns(ctx, w)
	default:
		p.err = p.readCheckpoints(ctx, w)
	}
	return p
}

func (p *page) readTurns(ctx context.Context, w *workspace.Workspace) error {
	turns, more, err := w.Turns(ctx, p.limit)
	if err != nil {
		return err
	}
	p.more = more
	for _, turn := range turns {
		e := entry{key: key{turn: turn.Place()}, ref: turn.Ref, text: turn.Text, when: turn.Sent, record: turn}
		e.about = fmt.Sprintf("%s %.8s", turn.Agent, turn.Conversation)
		e.words = wordsOf(append(turn.Subjects(), turn.Ref, turn.Text, turn.Agent, turn.Conversation)...)
		p.entries = append(p.entries, e)
		if !slices.Contains(p.open, e.turn) {
			continue
		}
		credit, err := w.Credit(ctx, turn)
		if err != nil && !errors.Is(err, store.ErrNotFound) { // which the turn's own detail tells of
			return err
		}
		for _, step := range slices.Backward(credit.Steps) {
			p.entries = append(p.entries, entry{
				key: key{e.turn, step.Number}, ref: fmt.Sprint(step.Number), text: step.Subject, about: e.about, when: step.Made, words: e.words, step: step,
			})
		}
	}
	return nil
}

func (p *page) readCheckpoints(ctx context.Context, w *workspace.Workspace) error {
	all, _, err := w.List(ctx, store.ListOptions{Limit: p.limit})
	p.more = p.limit > 0 && len(all) == p.limit
	for _, cp := range all {
		e := entry{key: key{checkpoint: cp.Number}, ref: fmt.Sprint(cp.Number), about: string(cp.Kind), when: cp.Created}
		e.text, _, _ = strings.Cut(strings.TrimSpace(cp.Message), "\n")
		if len(cp.Tags) > 0 {
			e.text = fmt.Sprintf("[%s] %s", strings.Join(cp.Tags, " "), e.text)
		}
		e.words = wordsOf(e.ref, e.text, e.about, cp.Message, cp.ShortID(), cp.Labels["agent"], cp.Labels["conversation"])
		e.step = workspace.Step{Step: fsdir.Step{From: cp.Parent, To: cp.ID}, Number: cp.Number}
		p.entries = append(p.entries, e)
	}
	return err
}

func wordsOf(texts ...string) string { return strings.ToLower(strings.Join(texts, "\n")) }

// matching returns the entries that have all the words of a search.
func (p *page) matching(search string) []entry {
	words := strings.Fields(strings.ToLower(search))
	return slices.DeleteFunc(slices.Clone(p.entries), func(e entry) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.words, word) })
	})
}
