package turn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/agent/turn/internal/judge"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// Account has every change in a turn: the agent's, someone else's, or unsure. What ckpt itself has changed is in none of them.
type Account struct {
	// Steps have the agent's changes, oldest first.
	Steps []Step
	// Unsure are the paths whose changes may be the agent's, each with what was running.
	Unsure []fsdir.Note
	// Others are the paths that someone else has changed, wholly or in some lines.
	Others []string
	// Lost are the paths that no revert can bring back, since no checkpoint holds them as they were.
	Lost []fsdir.Note
	// Checkpoints are the checkpoints before and after each of the turn's calls, oldest first.
	Checkpoints []ulid.ULID

	// first and last are the lowest and the highest number among the checkpoints that it was worked out from.
	first, last uint64
	// withUnsure is Steps with the unsure changes too.
	withUnsure []Step
	// unsureGit are the repositories whose changes may be the agent's. They matter only where git's state is asked for.
	unsureGit []fsdir.Note
	// yielding are the paths that stay on a conflict, and do not stop the revert.
	yielding []string
	// removed has the paths whose last change was a removal.
	removed map[string]bool
}

// Step is the turn's part of what changed from one checkpoint to another.
type Step struct {
	fsdir.Step `json:"-"`
	// Number and Made describe the checkpoint at its end.
	Number  uint64    `json:"number"`
	Made    time.Time `json:"made"`
	Subject string    `json:"subject"`

	// record is the recorded step that it is a part of.
	record *prompts.Step
	// containers are the folders that came or went with their content.
	containers map[string]bool
}

// withUnsureAsOwn returns the account as it is if all unsure changes are the agent's.
func (a Account) withUnsureAsOwn() Account {
	a.Steps = a.withUnsure
	a.Unsure = nil
	a.unsureGit = nil
	return a
}

// Work returns the agent's changes, for a comparison or a revert. Its steps are never nil. A path
// that also has unsure changes is no conflict: it stays until those are settled.
func (a Account) Work() fsdir.Work {
	work := fsdir.Work{Steps: make([]fsdir.Step, len(a.Steps)), Yielding: slices.Clone(a.yielding)}
	for i, step := range a.Steps {
		work.Steps[i] = step.Step
	}
	for _, note := range a.Unsure {
		work.Yielding = append(work.Yielding, note.Path)
	}
	return work
}

// outsidePaths returns the paths outside the directory that the agent has changed, but for its own files in the system's temporary folder.
func (a Account) outsidePaths() []string {
	changed := pathsOf(a.Steps)
	return slices.DeleteFunc(slices.Clone(changed), func(path string) bool { return !slash.IsAbs(path) || a.isScratch(path, changed) })
}

// pathsOf returns each path that counts in some steps once.
func pathsOf(steps []Step) (paths []string) {
	for _, step := range steps {
		paths = append(paths, step.Paths...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Account works out whose each of a turn's changes was.
func (l *Log) Account(ctx context.Context, t Turn) (account Account, err error) {
	err = engine.Of(l.store).Do(ctx, func(ctx context.Context, session *engine.Session) error {
		h := &hearing{history: l.historyIn(session), turn: t}
		account, err = h.account(ctx, l.workspace())
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		err = &workspace.RefError{Ref: t.Name, Err: errs.New(errs.ErrNotFound, "some checkpoints of %s were discarded, so its changes are not known", t.Name)}
	}
	return account, err
}

func (h *hearing) account(ctx context.Context, w *workspace.Workspace) (Account, error) {
	b := &tally{Account: Account{Steps: []Step{}, withUnsure: []Step{}}, dir: h.dir, turn: h.turn, unsure: make(notesByPath), lost: make(notesByPath)}
	b.removed = make(map[string]bool)
	start, err := h.checkpoint(ctx, h.turn.Checkpoint)
	if err != nil {
		return b.Account, err
	}
	b.noteOvertaken(start)
	h.spans, err = h.spansOf(ctx, h.turn)
	if err != nil {
		return b.Account, err
	}
	b.first, b.last = start.Number, start.Number
	for _, s := range h.spans {
		b.first = min(b.first, s.from.Number, s.to.Number)
		b.last = max(b.last, s.from.Number, s.to.Number)
		if len(s.step.Calls) > 0 {
			b.Checkpoints = append(b.Checkpoints, s.from.ID, s.to.ID)
		}
	}
	h.folds = w.Folds(nil, workspace.Ends(b.Checkpoints)...)
	verdicts, err := h.hear(ctx)
	for i, inSpan := range verdicts {
		b.enter(&h.spans[i], inSpan)
	}
	account := b.close()
	for i := range account.Lost {
		h.pointToEarlierCopy(ctx, &account.Lost[i], start)
	}
	return account, err
}

// pointToEarlierCopy corrects the note on a path that came to be left out during the turn, and that the prompt's checkpoint still holds.
func (h *hearing) pointToEarlierCopy(ctx context.Context, lost *fsdir.Note, start *meta.Checkpoint) {
	if slash.IsAbs(lost.Path) || lost.Path == vfs.Root || !strings.Contains(lost.Reason, notHeld) {
		return
	}
	if earlier, err := h.forest.Find(ctx, start.Root.Entry(), lost.Path); err == nil && earlier.Held() {
		lost.Reason = strings.Replace(lost.Reason, notHeld, "it was no longer saved by then", 1)
		lost.Reason += fmt.Sprintf("; a rollback of that path to checkpoint %d restores it as it was at the prompt", start.Number)
	}
}

// tally is an account while its spans are entered.
type tally struct {
	Account
	dir          string
	turn         Turn
	unsure, lost notesByPath
}

// notesByPath has the first reason that was given for each path.
type notesByPath map[string]string

func (n notesByPath) add(path, reason string) {
	if n[path] == "" {
		n[path] = reason
	}
}

func (n notesByPath) sorted() (notes []fsdir.Note) {
	for _, path := range slices.SortedFunc(maps.Keys(n), object.ComparePaths) {
		notes = append(notes, fsdir.Note{Path: path, Reason: n[path]})
	}
	return notes
}

func (b *tally) close() Account {
	for _, loss := range b.turn.prompt.Losses {
		b.lost.add(string(loss.Path), loss.Reason)
	}
	b.Unsure = b.unsure.sorted()
	b.Lost = b.lost.sorted()
	slices.SortFunc(b.Others, object.ComparePaths)
	b.Others = slices.Compact(b.Others)
	return b.Account
}

// enter adds the changes of one span. A folder that came or went with its content goes with that content.
func (b *tally) enter(s *span, verdicts []judged) {
	isOver := b.turn.isOverBy(s.step)
	if len(s.step.Calls) > 0 && !isOver {
		b.noteOvertaken(s.from)
	}
	verdicts = b.withoutUnsaved(s, verdicts)
	own := Step{Step: fsdir.Step{From: s.from.ID, To: s.to.ID}, Number: s.to.Number, Made: s.to.Created, Subject: b.turn.subjectOf(s.step), record: s.step}
	own.containers = make(map[string]bool)
	all := own
	holds := make(map[string]judge.Author) // for each folder with changes in it, the most that a revert takes of them
	for _, j := range slices.Backward(verdicts) {
		content, hasContent := holds[j.Path]
		goesWithContent := hasContent && (j.Old.Type == object.Absent || j.isRemoval())
		if goesWithContent {
			j.Author = content
			own.containers[j.Path] = true
		}
		folder, _ := vfs.Split(j.Path)
		holds[folder] = max(holds[folder], j.Author)
		if j.Author >= judge.Unsure {
			all.add(j.Path, j.undoneWithUnsure())
			b.removed[j.Path] = j.isRemoval()
		}
		if j.Author == judge.Agent {
			own.add(j.Path, j.undone)
		}
		if j.Author >= judge.Unsure && j.yields {
			b.yielding = append(b.yielding, j.Path)
		}
		if !goesWithContent && (!isOver || j.Reason != "") {
			b.name(&j)
		}
	}
	if len(own.Paths) > 0 {
		b.Steps = append(b.Steps, own)
	}
	if len(all.Paths) > 0 {
		b.withUnsure = append(b.withUnsure, all)
	}
}

// add makes a path count. If only some of its lines count, undone is the file without those.
func (s *Step) add(path string, undone []byte) {
	s.Paths = append(s.Paths, path)
	if undone == nil {
		return
	}
	if s.Before == nil {
		s.Before = make(map[string][]byte)
	}
	s.Before[path] = undone
}

// undoneWithUnsure is nil if the file's other lines are unsure, so that they count too.
func (j *judged) undoneWithUnsure() []byte {
	if j.Reason != "" {
		return nil
	}
	return j.undone
}

// name lists a change that is not wholly the agent's.
func (b *tally) name(j *judged) {
	switch {
	case j.isRepository() && j.Author == judge.Unsure:
		b.unsureGit = append(b.unsureGit, fsdir.Note{Path: j.Path, Reason: j.Reason})
	case j.isRepository():
	case j.Reason != "":
		b.unsure.add(j.Path, j.Reason)
	case j.Author == judge.Other, j.undone != nil:
		b.Others = append(b.Others, j.Path)
	}
}

// subjectOf names a step for the turn's calls in it. If any of them is known to have run, it leaves out the others.
func (t Turn) subjectOf(step *prompts.Step) string {
	own := slices.DeleteFunc(slices.Clone(step.Calls), t.isOthers)
	hasEnded := func(call prompts.Call) bool { return !slices.Contains(t.prompt.Unended, call.ID) }
	anyHasEnded := slices.ContainsFunc(own, hasEnded)
	var subjects []string
	for _, call := range slices.Backward(own) {
		if hasEnded(call) || !anyHasEnded {
			subjects = append(subjects, string(call.Subject))
		}
	}
	return strings.Join(slices.Compact(subjects), "; ")
}

const notHeld = "no checkpoint holds it"

func lossOf(what string, e *object.Entry) string {
	return fmt.Sprintf("the turn %s it, and %s: %s", what, notHeld, e.Detail)
}
