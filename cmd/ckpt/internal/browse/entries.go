package browse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/agent/turn"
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

	record turn.Turn // if it is a turn
	step   turn.Step // if it is not
}

// account returns the entry's changes.
func (e *entry) account(ctx context.Context, w *workspace.Workspace) (turn.Account, error) {
	if e.isTurn() {
		return turn.In(w).Account(ctx, e.record)
	}
	if e.step.From.IsZero() {
		return turn.Account{}, fmt.Errorf("checkpoint %d has no parent to compare with; 'ckpt ls %d' lists its files", e.checkpoint, e.checkpoint)
	}
	return turn.Account{Steps: []turn.Step{e.step}, Checkpoints: []ulid.ULID{e.step.From, e.step.To}}, nil
}

// name returns the words for the entry in a checkpoint's message.
func (e *entry) name() string {
	if e.isTurn() {
		return "the turn: " + e.record.Text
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
	turns, more, err := turn.In(w).Recent(ctx, p.limit)
	if err != nil {
		return err
	}
	p.more = more
	for _, t := range turns {
		e := entry{key: key{turn: t.Number()}, ref: t.Name, text: t.Text, when: t.Sent, record: t}
		e.about = fmt.Sprintf("%s %.8s", t.Agent, t.Conversation)
		if t.TakenBack {
			e.text = "[taken back] " + e.text
		}
		e.words = wordsOf(append(t.Titles(), t.Name, t.Ref, t.Text, t.Agent, t.Conversation)...)
		p.entries = append(p.entries, e)
		if !slices.Contains(p.open, e.turn) {
			continue
		}
		account, err := turn.In(w).Account(ctx, t)
		if err != nil && !errors.Is(err, store.ErrNotFound) { // which the turn's own detail tells of
			return err
		}
		for _, step := range slices.Backward(account.Steps) {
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
		e.step = turn.Step{Step: fsdir.Step{From: cp.Parent, To: cp.ID}, Number: cp.Number}
		p.entries = append(p.entries, e)
	}
	return err
}
