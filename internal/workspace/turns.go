package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/store"
)

// The REFs that hooks make possible. With "~N" they count back through the same prompts.
const (
	// PromptRef is the state when the last prompt was sent.
	PromptRef = "@prompt"
	// TurnRef is what the agent's own tool calls changed for that prompt.
	TurnRef = "@turn"
)

// ErrNoState matches the error of a turn where a checkpoint is needed.
var ErrNoState = errors.New("a turn is no single state")

var errPromptDiscarded = errs.New(errs.ErrNotFound, "the checkpoint of that prompt was discarded")

// IsTurn reports whether a REF names a turn.
func IsTurn(ref string) bool {
	_, is := countBack(ref, TurnRef)
	return is
}

// countBack returns N for a REF that is name~N.
func countBack(ref, name string) (back int, is bool) {
	switch rest, has := strings.CutPrefix(ref, name); {
	case !has:
		return 0, false
	case rest == "" || rest == "~":
		return len(rest), true
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(ref, name+"~"), 10, 31)
	return int(n), err == nil
}

// Turn is what an agent does for one prompt.
type Turn struct {
	// Ref counts within the conversation, if the workspace follows one.
	Ref          string    `json:"ref"`
	Sent         time.Time `json:"sent"`
	Agent        string    `json:"agent"`
	Conversation string    `json:"conversation"`
	Text         string    `json:"text"`
	// Checkpoint is the state when the prompt was sent.
	Checkpoint ulid.ULID `json:"checkpoint"`

	prompt prompts.Prompt
	steps  []prompts.Step
	later  int
}

// Later counts the prompts that its conversation has had since.
func (t Turn) Later() int { return t.later }

// Place tells a turn from the directory's others, though its REF changes with each new prompt.
func (t Turn) Place() uint64 { return t.prompt.Place }

// Subjects returns those of the turn's calls that may have changed something.
func (t Turn) Subjects() (subjects []string) {
	for _, step := range t.steps {
		subjects = append(subjects, t.subjectOf(step))
	}
	return subjects
}

// Follow has the workspace count prompts and turns within the one conversation whose ID starts so.
// It returns the whole ID.
func (w *Workspace) Follow(ctx context.Context, prefix string) (string, error) {
	var fits []string
	err := w.readPrompts(ctx, func(r meta.Records, dir ulid.ULID) {
		for p := range prompts.Of(r, dir) {
			if strings.HasPrefix(p.Conversation, prefix) && !slices.Contains(fits, p.Conversation) {
				fits = append(fits, p.Conversation)
			}
		}
	})
	switch {
	case err != nil:
		return "", err
	case slices.Contains(fits, prefix):
		fits = []string{prefix}
	case len(fits) == 0:
		return "", errs.New(errs.ErrNotFound, "%s has no conversation %q", w.Dir, prefix)
	case len(fits) > 1:
		return "", errs.New(errs.ErrAmbiguous, "%q is ambiguous: it fits the conversations %s", prefix, text.Some(fits))
	}
	w.conversation = fits[0]
	return w.conversation, nil
}

func (w *Workspace) readPrompts(ctx context.Context, read func(r meta.Records, dir ulid.ULID)) error {
	return engine.Of(w.finder.Store).View(ctx, func(tx *meta.Tx) error {
		dir, _ := tx.DirOrNew(w.Dir)
		read(tx.Records(), dir.ID)
		return nil
	})
}

// turns returns those from the first-th last on, newest first. It also has those that are no longer
// on record. A limit of 0 is none.
func (w *Workspace) turns(ctx context.Context, first, limit int) (all []Turn, seen int, err error) {
	err = w.readPrompts(ctx, func(r meta.Records, dir ulid.ULID) {
		later := make(map[string]int)
		for p := range prompts.Of(r, dir) {
			if w.conversation != "" && p.Conversation != w.conversation {
				continue
			}
			if seen >= first {
				all = append(all, Turn{
					Ref: refBack(TurnRef, seen), Sent: p.Sent, Agent: p.Agent, Conversation: p.Conversation, Text: string(p.Text),
					Checkpoint: p.Checkpoint, prompt: p, steps: prompts.StepsOf(r, dir, p), later: later[p.Conversation],
				})
			}
			seen++
			later[p.Conversation]++
			if limit > 0 && len(all) == limit {
				return
			}
		}
	})
	return all, seen, err
}

func refBack(name string, back int) string {
	if back == 0 {
		return name
	}
	return fmt.Sprintf("%s~%d", name, back)
}

// Turns returns the last few turns, newest first, or all if limit is 0. more says that there may be older ones.
func (w *Workspace) Turns(ctx context.Context, limit int) (turns []Turn, more bool, err error) {
	all, _, err := w.turns(ctx, 0, limit)
	more = limit > 0 && len(all) == limit
	return slices.DeleteFunc(all, func(t Turn) bool { return t.Sent.IsZero() }), more, err
}

func (w *Workspace) nthLast(ctx context.Context, back int) (Turn, error) {
	found, seen, err := w.turns(ctx, back, 1)
	if err != nil {
		return Turn{}, err
	}
	if len(found) > 0 {
		return found[0], nil
	}
	where := w.Dir
	if w.conversation != "" {
		where = "that conversation"
	}
	return Turn{}, errs.New(errs.ErrNotFound, "hooks have marked %s in %s", text.Count(seen, "prompt"), where)
}

// Turn returns the one that a REF names.
func (w *Workspace) Turn(ctx context.Context, ref string) (Turn, error) {
	back, _ := countBack(ref, TurnRef)
	turn, err := w.nthLast(ctx, back)
	switch {
	case err != nil:
	case turn.prompt.Place == 0:
		err = errs.New(errs.ErrNotFound, "an older ckpt marked that prompt, and kept no record of its tool calls")
	case turn.Sent.IsZero():
		err = errPromptDiscarded
	default:
		return turn, nil
	}
	return Turn{}, &RefError{Ref: ref, Err: err}
}

// withOutsideSince returns the context for a call about a REF. If that is a prompt, it says which files beyond
// the directory tools have named since.
func (w *Workspace) withOutsideSince(ctx context.Context, ref string) (context.Context, error) {
	back, isPrompt := countBack(ref, PromptRef)
	if !isPrompt {
		return ctx, nil
	}
	turns, _, err := w.turns(ctx, 0, back+1)
	extra := &engine.Extra{Dir: w.Dir, FirstSaved: make(map[string]ulid.ULID)}
	for _, turn := range turns { // the oldest comes last, and stays
		for _, file := range turn.prompt.Outside {
			extra.FirstSaved[string(file.Path)] = file.Checkpoint
		}
	}
	return engine.WithExtra(ctx, extra), err
}

// Totals sums up a turn's changes.
type Totals struct {
	Files int `json:"files"`
	// Added and Removed count lines.
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Unknown counts the paths that it may have changed too.
	Unknown int `json:"unknown"`
}

// Totals counts what a turn has changed at some literal paths, or with none anywhere.
func (w *Workspace) Totals(ctx context.Context, turn Turn, paths []string) (Totals, error) {
	credit, err := w.Credit(ctx, turn)
	if err != nil {
		return Totals{}, err
	}
	opts := fsdir.CompareOptions{Steps: credit.Work().Steps, Paths: paths, Patch: io.Discard, Outside: len(paths) == 0}
	res, err := w.plain.Compare(ctx, w.Dir, ulid.ULID{}, opts)
	totals := Totals{Files: CountFiles(res.Changes), Unknown: len(res.Unknown) + len(w.among(credit.Unknown, paths, nil))}
	for _, change := range res.Changes {
		if change.Lines != nil {
			totals.Added += change.Lines.Added
			totals.Removed += change.Lines.Removed
		}
	}
	return totals, err
}

// ListedTurn is a turn with its totals.
type ListedTurn struct {
	Turn
	// Changed is null if some of its checkpoints were discarded.
	Changed *Totals `json:"changed"`
}

// ListTurns returns the turns, newest first, or those that have changed one of the options' paths.
func (w *Workspace) ListTurns(ctx context.Context, opts store.ListOptions) (found []ListedTurn, warnings []string, err error) {
	found = []ListedTurn{}
	paths, err := w.PathsToList(ctx, opts.Paths)
	if err != nil || paths.None {
		return found, paths.Warnings, err
	}
	turns, _, err := w.Turns(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, turn := range turns {
		if opts.Limit > 0 && len(found) == opts.Limit || turn.Sent.Before(opts.Since) {
			break
		}
		totals, err := w.Totals(ctx, turn, paths.Literal)
		switch {
		case errors.Is(err, store.ErrNotFound):
			found = append(found, ListedTurn{Turn: turn})
		case err != nil:
			return nil, nil, err
		case len(paths.Literal) == 0 || totals.Files+totals.Unknown > 0:
			found = append(found, ListedTurn{turn, &totals})
		}
	}
	return found, paths.Warnings, nil
}
