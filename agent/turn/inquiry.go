package turn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/agent/turn/internal/judge"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// This file finds out who made a change, given only its checkpoint and its path. The verdicts are the same that a revert goes by.

// Author is who made a change.
type Author string

// The authors.
const (
	// ByAgent is an agent, in a turn that is named.
	ByAgent Author = "agent"
	// ByOther is anybody while no call could have made the change: the user, a server, or an agent that has no hooks.
	ByOther Author = "other"
	// ByCkpt is a rollback, a revert, a merge or an undo.
	ByCkpt Author = "ckpt"
	// Unsure is for a change that may be an agent's.
	Unsure Author = "unsure"
	// Older is for a change from before the oldest turn on record.
	Older Author = "older"
)

// batchSize is how many checkpoints have their trees read together.
const batchSize = 512

// inquiry is one look at a directory's whole history.
type inquiry struct {
	*history
	folds *workspace.Folds
	// turns are from all conversations, oldest first.
	turns []*heardTurn
}

// heardTurn is a turn, and the verdicts on its changes once they are needed.
type heardTurn struct {
	Turn
	// reach is the last checkpoint that it has a verdict on. IDs are in the order of time.
	reach    ulid.ULID
	isHeard  bool
	isBroken bool // some of its checkpoints were discarded
	spans    []span
	verdicts []map[string]*judged
}

// inquire gives ask the directory's history as it is now.
func (l *Log) inquire(ctx context.Context, ask func(context.Context, *inquiry) error) error {
	return engine.Of(l.store).Do(ctx, func(ctx context.Context, session *engine.Session) error {
		q := &inquiry{history: l.historyIn(session)}
		err := session.DB.View(ctx, func(tx *meta.Tx) error {
			q.catalog = readCatalog(tx, l.dir)
			return nil
		})
		if err != nil {
			return err
		}
		q.folds = l.found.Folds(nil, q.catalog.dir.Head)
		turns, err := l.Within("").all(ctx)
		if err != nil {
			return err
		}
		for _, t := range slices.Backward(turns) {
			q.turns = append(q.turns, &heardTurn{Turn: t, reach: t.reach()})
		}
		return ask(ctx, q)
	})
}

// reach returns the latest checkpoint in the turn's record.
func (t Turn) reach() ulid.ULID {
	ids := []ulid.ULID{t.Checkpoint, t.prompt.End}
	for _, step := range t.steps() {
		ids = append(ids, step.To)
	}
	return slices.MaxFunc(ids, ulid.ULID.Compare)
}

// turnsAt returns the turns in whose course a checkpoint was made.
func (q *inquiry) turnsAt(cp *meta.Checkpoint) (found []*heardTurn) {
	for _, t := range q.turns {
		if cp.ID != t.Checkpoint && cp.ID.Compare(t.reach) <= 0 && !cp.Created.Before(t.Sent) {
			found = append(found, t)
		}
	}
	return found
}

// readAhead loads what some checkpoints have changed, in a few transactions for all. enter is as in object.Forest.Diff.
func (q *inquiry) readAhead(ctx context.Context, checkpoints []*meta.Checkpoint, enter func(path string) bool) error {
	roots := make([]object.Pair, len(checkpoints))
	for i, cp := range checkpoints {
		roots[i] = q.catalog.rootsOf(cp)
	}
	pairs, err := q.forest.DiffAll(ctx, roots, enter)
	if err != nil {
		return err
	}
	var files []object.ID
	for _, p := range pairs {
		for _, e := range []*object.Entry{p.Old, p.New} {
			if e.Type == object.File {
				files = append(files, e.ID)
			}
		}
	}
	return q.session.Locate(ctx, files)
}

// readTurnsAhead is readAhead for all that the hearings on some checkpoints will need.
func (q *inquiry) readTurnsAhead(ctx context.Context, checkpoints []*meta.Checkpoint) error {
	var needed []*meta.Checkpoint
	isNeeded := make(map[*heardTurn]bool)
	for _, cp := range checkpoints {
		for _, t := range q.turnsAt(cp) {
			if isNeeded[t] || t.isHeard {
				continue
			}
			isNeeded[t] = true
			first, hasFirst := q.catalog.index[t.Checkpoint]
			last, hasLast := q.catalog.index[t.reach]
			for i := first + 1; hasFirst && hasLast && i <= last; i++ {
				needed = append(needed, &q.catalog.all[i])
			}
		}
	}
	return q.readAhead(ctx, needed, nil)
}

func (q *inquiry) hear(ctx context.Context, t *heardTurn) error {
	if t.isHeard {
		return nil
	}
	t.isHeard = true
	h := &hearing{history: q.history, turn: t.Turn, folds: q.folds}
	spans, err := h.spansOf(ctx, t.Turn)
	t.isBroken = errors.Is(err, store.ErrNotFound)
	if t.isBroken {
		return nil
	}
	if err != nil {
		return err
	}
	h.spans = spans
	verdicts, err := h.hear(ctx)
	for i, inSpan := range verdicts {
		byPath := make(map[string]*judged, len(inSpan))
		for j := range inSpan {
			byPath[inSpan[j].Path] = &inSpan[j]
		}
		t.spans = append(t.spans, spans[i])
		t.verdicts = append(t.verdicts, byPath)
	}
	return err
}

// credit is one author's part in a change.
type credit struct {
	author Author
	// turn is nil unless the author is an agent, or may be. call is the title of the call that was running then.
	turn *Turn
	call string
	// reason says why the author is unsure.
	reason string
	// byLines is set if only some lines of a file are that author's.
	byLines *judged
}

// creditsFor returns who changed a path in the step that led to a checkpoint, with the best evidence first. The last credit is never by lines.
func (q *inquiry) creditsFor(ctx context.Context, cp *meta.Checkpoint, path string) ([]credit, error) {
	if isRestored, err := q.isRestored(ctx, cp, path); isRestored || err != nil {
		return []credit{{author: ByCkpt}}, err
	}
	if cp.ID == q.catalog.all[0].ID || len(q.turns) > 0 && (cp.ID == q.turns[0].Checkpoint || cp.Created.Before(q.turns[0].Sent)) {
		return []credit{{author: Older}}, nil
	}
	var byLines, whole, unsure []credit
	isCovered := false
	for _, t := range q.turnsAt(cp) {
		if err := q.hear(ctx, t); err != nil {
			return nil, err
		}
		if t.isBroken {
			unsure = append(unsure, credit{author: Unsure, turn: &t.Turn, reason: fmt.Sprintf("some checkpoints of %s were discarded", t.Name)})
		}
		for i, s := range t.spans {
			if cp.Number <= s.from.Number || cp.Number > s.to.Number || cp.Created.Before(s.step.Began) {
				continue
			}
			isCovered = true
			j := t.verdicts[i][path]
			if j == nil {
				continue
			}
			own := credit{author: ByAgent, turn: &t.Turn, call: t.subjectOf(s.step)}
			if j.Reason != "" {
				unsure = append(unsure, credit{author: Unsure, turn: own.turn, call: own.call, reason: j.Reason})
			}
			if j.Author == judge.Agent && j.undone != nil {
				own.byLines = j
				byLines = append(byLines, own)
			} else if j.Author == judge.Agent {
				whole = append(whole, own)
			}
		}
	}
	switch {
	case len(whole) > 0:
		return append(byLines, whole...), nil
	case len(unsure) > 0:
		return append(byLines, unsure...), nil
	}
	return append(byLines, q.creditWithoutVerdict(cp, isCovered)), nil
}

// creditWithoutVerdict is for a change that no turn has a claim to. isCovered says that some turn's record tells of that time.
func (q *inquiry) creditWithoutVerdict(cp *meta.Checkpoint, isCovered bool) credit {
	_, afterGap := q.catalog.before(cp)
	switch {
	case isCovered:
	case afterGap:
		return credit{author: Unsure, reason: "the checkpoints before it were discarded"}
	case cp.IsHooks() && cp.Labels["changes"] != "between":
		return credit{author: Unsure, reason: "it changed during a call whose turn is no longer on record"}
	}
	return credit{author: ByOther}
}

// isRestored reports whether a checkpoint has a path as ckpt itself has just put it.
func (q *inquiry) isRestored(ctx context.Context, cp *meta.Checkpoint, path string) (bool, error) {
	safety := q.catalog.safetyOf(cp)
	if safety == nil {
		return cp.IsResult(), nil
	}
	return q.differs(ctx, safety, cp, path)
}

// differs reports whether two checkpoints are known to differ at a path.
func (q *inquiry) differs(ctx context.Context, a, b *meta.Checkpoint, path string) (bool, error) {
	was, wasErr := q.forest.Find(ctx, a.Root.Entry(), path)
	is, err := q.forest.Find(ctx, b.Root.Entry(), path)
	if err != nil || wasErr != nil {
		return false, errors.Join(err, wasErr)
	}
	return object.Pair{Old: was, New: is}.Changed(), nil
}
