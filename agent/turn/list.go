package turn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
)

// Turn is what an agent does for one prompt.
type Turn struct {
	// Name, such as "@t7", is the turn's for good.
	Name string `json:"turn"`
	// Ref, such as "@turn~1", counts back from the log's last turn, and so shifts with each prompt.
	Ref          string    `json:"ref"`
	Sent         time.Time `json:"sent"`
	Agent        string    `json:"agent"`
	Conversation string    `json:"conversation"`
	Text         string    `json:"text"`
	// Checkpoint is the state when the prompt was sent.
	Checkpoint ulid.ULID `json:"checkpoint"`
	// TakenBack says that a revert has taken back the turn, but for what it had to leave, and that no undo has followed.
	TakenBack bool `json:"taken_back"`
	// FromHooks says that a coding agent's hooks have recorded the turn, and not a program that sends its own events.
	FromHooks bool `json:"-"`

	prompt    prompts.Prompt
	readSteps func() []prompts.Step
	// later counts the prompts that its conversation has had since.
	later int
}

func (t Turn) steps() []prompts.Step {
	if t.readSteps == nil {
		return nil
	}
	return t.readSteps()
}

// nameOf returns the name of a directory's n-th turn. A prompt of format 1 has no number, and so no name.
func nameOf(n uint64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(workspace.TurnName, n)
}

// Number counts the directory's turns from 1.
func (t Turn) Number() uint64 { return t.prompt.Place }

// Titles returns the titles of the turn's calls that may have changed something.
func (t Turn) Titles() (titles []string) {
	for _, step := range t.steps() {
		titles = append(titles, t.subjectOf(&step))
	}
	return titles
}

// find returns the turns that wanted accepts, newest first, up to a limit unless that is 0. wanted is told how far
// back each lies. Turns whose checkpoints were discarded are among them. seen counts the turns that were looked at.
func (l *Log) find(ctx context.Context, limit int, wanted func(back int, p *prompts.Prompt) bool) (found []Turn, seen int, err error) {
	w := l.workspace()
	err = w.ReadPrompts(ctx, func(r meta.Records, dir ulid.ULID) {
		later := make(map[string]int)
		for p := range prompts.Of(r, dir) {
			if !w.Counts(&p) {
				continue
			}
			if wanted(seen, &p) {
				t := Turn{
					Name: nameOf(p.Place), Ref: refBack(seen), Sent: p.Sent, Agent: p.Agent, Conversation: p.Conversation, Text: string(p.Text),
					Checkpoint: p.Checkpoint, FromHooks: !p.Exact, prompt: p, readSteps: prompts.StepsLater(r, dir, p), later: later[p.Conversation],
				}
				t.TakenBack = slices.ContainsFunc(t.wholeReverts(), func(r prompts.Revert) bool { return !r.Safety.IsZero() })
				found = append(found, t)
			}
			seen++
			later[p.Conversation]++
			if limit > 0 && len(found) == limit {
				return
			}
		}
	})
	return found, seen, err
}

func everyTurn(int, *prompts.Prompt) bool { return true }

func refBack(back int) string {
	if back == 0 {
		return workspace.TurnRef
	}
	return fmt.Sprintf("%s~%d", workspace.TurnRef, back)
}

// all returns every turn that still has its checkpoint, newest first.
func (l *Log) all(ctx context.Context) ([]Turn, error) {
	turns, _, err := l.find(ctx, 0, everyTurn)
	return slices.DeleteFunc(turns, Turn.isDiscarded), err
}

func (t Turn) isDiscarded() bool { return t.Sent.IsZero() }

// Get returns the turn that a REF names: "@t7" is a directory's seventh, "@turn" its last, and "@turn~N" an earlier one.
// If a call is still open or was cut off, it first saves what that has done so far.
func (l *Log) Get(ctx context.Context, ref string) (Turn, error) {
	_ = l.catchUp(ctx) // reading must work on a store that cannot be written; the command tells what is missing then
	return l.get(ctx, ref)
}

func (l *Log) get(ctx context.Context, ref string) (Turn, error) {
	number, isName := workspace.TurnNumber(ref)
	wantedBack, countsBack := workspace.CountBack(ref, workspace.TurnRef)
	if !isName && !countsBack {
		return Turn{}, errs.New(errs.ErrInvalid, "%q names no turn; write a name such as @t7, @turn or @turn~1", ref)
	}
	found, seen, err := l.find(ctx, 1, func(back int, p *prompts.Prompt) bool {
		return isName && nameOf(p.Place) != "" && p.Place == number || countsBack && back == wantedBack
	})
	switch {
	case err != nil:
	case len(found) == 0 && isName && seen > 0:
		err = errs.New(errs.ErrNotFound, "%s has no turn %s on record", cmp.Or(l.found.Conversation(), l.dir), ref)
	case len(found) == 0:
		err = l.found.TooFewPrompts(seen)
	case found[0].Name == "":
		err = errs.New(errs.ErrNotFound, "an older ckpt marked that prompt, and kept no record of its tool calls")
	case found[0].isDiscarded():
		err = workspace.ErrPromptDiscarded
	default:
		return found[0], nil
	}
	return Turn{}, &workspace.RefError{Ref: ref, Err: err}
}
