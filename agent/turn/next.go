package turn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/notes"
	"github.com/ckpt/ckpt/internal/storage/prompts"
)

// ErrNoTurnLeft means that no turn on record has a change which no revert has dealt with. It matches store.ErrNotFound.
var ErrNoTurnLeft = errs.New(errs.ErrNotFound, "no turn is left to take back")

// next returns the latest turn that has changed something, or may have, and that no revert has dealt with. It also returns
// the later turns that it has passed over, as far as no earlier revert has told of them.
func (l *Log) next(ctx context.Context, opts RevertOptions) (next Turn, passed []Turn, err error) {
	turns, _, err := l.find(ctx, 0, everyTurn)
	if err != nil {
		return Turn{}, nil, err
	}
	for _, t := range turns {
		if !t.hasWork() {
			passed = append(passed, t)
			continue
		}
		hasMore, err := l.hasMoreToRevert(ctx, t, opts)
		if hasMore || err != nil {
			// A prompt may have been queued while one of its calls ran.
			ranThen := func(later Turn) bool {
				return len(t.steps()) > 0 && t.steps()[len(t.steps())-1].Ended.After(later.Sent)
			}
			return t, slices.DeleteFunc(passed, ranThen), cmp.Or(err, l.refuseIfUnrecorded(t, turns))
		}
		if len(t.prompt.Reverts) > 0 {
			passed = nil // that turn's revert has told of them
		}
	}
	if opts.Select != nil && len(opts.Select.Paths) > 0 {
		return Turn{}, nil, fmt.Errorf("%w that has changed %s", ErrNoTurnLeft, text.Some(meta.Strings(l.relative(opts.Select.Paths))))
	}
	return Turn{}, nil, ErrNoTurnLeft
}

// hasWork reports whether a change or a loss is on record for any of the turn's calls.
func (t Turn) hasWork() bool { return len(t.steps())+len(t.prompt.Losses) > 0 }

// warningsOfPassed names the later turns that have no work on record, since the user may have meant one of those.
func (l *Log) warningsOfPassed(passed []Turn) (warnings []string) {
	var changed, idle []string
	for _, t := range passed {
		switch {
		case !t.prompt.End.IsZero() && t.prompt.End != t.Checkpoint:
			changed = append(changed, t.Name)
		case !l.isAsking(t) && !t.isDiscarded():
			idle = append(idle, t.Name)
		}
	}
	if len(changed) > 0 {
		warnings = append(warnings, fmt.Sprintf("files also changed later, in %s, but no tool call is on record for those changes, so they count as someone else's", text.Some(changed)))
	}
	if len(idle) > 0 {
		warnings = append(warnings, fmt.Sprintf("this is not the latest turn: the agent changed nothing that ckpt saves in %s", text.Some(idle)))
	}
	return warnings
}

// refuseIfUnrecorded returns an error if an event has been lost whole since a turn began, and no revert has been made since that loss.
// The turn is then not known to be the latest one.
func (l *Log) refuseIfUnrecorded(next Turn, all []Turn) error {
	lost := notes.Read[time.Time](l.notes.Path(l.dir, notes.Unrecorded))
	isDealtWith := func(t Turn) bool {
		return t.Sent.Before(lost) && slices.ContainsFunc(t.prompt.Reverts, func(r prompts.Revert) bool { return r.Made.After(lost) })
	}
	if !next.Sent.Before(lost) || slices.ContainsFunc(all, isDealtWith) {
		return nil
	}
	return fmt.Errorf("nothing was changed, since a hook failed %s ago, and the agent's work of that time is not on record; "+
		"'ckpt doctor' looks for the cause, and 'ckpt revert %s' takes back the last turn that is on record", text.Age(time.Since(lost)), next.Name)
}

// isAsking reports whether the turn is the one in which the user has asked for this revert.
func (l *Log) isAsking(t Turn) bool {
	return l.found.Conversation() != "" && slices.ContainsFunc(l.runningIn(t), func(call running) bool { return call.AsksWho })
}

func (l *Log) hasMoreToRevert(ctx context.Context, t Turn, opts RevertOptions) (bool, error) {
	asksForMore := opts.Unsure || opts.Outside || opts.Git || opts.Select != nil && len(opts.Select.Paths) > 0
	if len(t.wholeReverts()) > 0 && !asksForMore {
		return false, nil // with no need for the turn's checkpoints, which may be gone
	}
	account, err := l.Account(ctx, t)
	if err != nil {
		return false, err
	}
	if _, _, err := l.selectIn(ctx, l.workspace(), account, &opts); err != nil {
		return false, err
	}
	rest := t.remainder(account, opts)
	steps := rest.withUnsure
	if l.isAsking(t) { // what the user types, or a server logs, while the agent gets ready to revert is no reason to take this turn
		steps = stepsWithout(rest.Steps, func(_ *prompts.Step, path string) bool { return slices.Contains(rest.yielding, path) })
	}
	// A turn may have made a file and removed it again.
	net, err := l.found.Plain().Compare(ctx, l.dir, ulid.ULID{}, fsdir.CompareOptions{Steps: Account{Steps: steps}.Work().Steps, Outside: true})
	paths := slices.DeleteFunc(pathsOf(steps), func(path string) bool { return slash.Base(path) != ".git" })
	for _, change := range net.Changes {
		paths = append(paths, change.Path)
	}
	for _, note := range slices.Concat(rest.Lost, net.Unknown) {
		paths = append(paths, note.Path)
	}
	counts := l.found.Counter(opts.Select.Paths, opts.Select.Leave)
	isContainer := func(path string) bool {
		return slices.ContainsFunc(steps, func(step Step) bool { return step.containers[path] })
	}
	return slices.ContainsFunc(paths, func(path string) bool { return counts(path) && !isContainer(path) }), err
}

// remainder takes out of an account the changes that earlier reverts have dealt with, as far as the options go.
func (t Turn) remainder(account Account, opts RevertOptions) Account {
	unsure := make(map[string]bool)
	for _, note := range slices.Concat(account.Unsure, account.unsureGit) {
		unsure[note.Path] = true
	}
	hasPaths := opts.Select != nil && len(opts.Select.Paths) > 0
	isDealtWith := func(step *prompts.Step, path string) bool {
		return slices.ContainsFunc(t.prompt.Reverts, func(r prompts.Revert) bool {
			switch {
			case r.Undone, slices.Contains(t.workSince(r), step), len(r.Paths) > 0 && !covers(r.Paths, path), hasPaths && covers(r.Leave, path):
				return false
			case opts.Unsure && !r.Unsure && unsure[path], opts.Outside && !r.Outside && slash.IsAbs(path):
				return false
			}
			return !opts.Git || r.Git || slash.Base(path) != ".git"
		})
	}
	account.Steps = stepsWithout(account.Steps, isDealtWith)
	account.withUnsure = stepsWithout(account.withUnsure, isDealtWith)
	remaining := pathsOf(account.withUnsure)
	account.Unsure = slices.DeleteFunc(slices.Clone(account.Unsure), func(note fsdir.Note) bool {
		_, remains := slices.BinarySearch(remaining, note.Path)
		return !remains
	})
	account.Lost = slices.DeleteFunc(slices.Clone(account.Lost), func(note fsdir.Note) bool { return isDealtWith(nil, note.Path) })
	return account
}

// workSince returns the steps in which the agent has gone on with a turn after its revert. An earlier call that was cut
// off, or that runs in the background, does not count.
func (t Turn) workSince(r prompts.Revert) (steps []*prompts.Step) {
	isWork := func(call prompts.Call) bool {
		_, finished := t.endOf(&call)
		return !t.isOthers(call) && (finished && !call.Lingers || call.Began.After(r.Made) || call.Ended.After(r.Made))
	}
	for i := r.Steps; i < len(t.steps()); i++ {
		if slices.ContainsFunc(t.steps()[i].Calls, isWork) {
			steps = append(steps, &t.steps()[i])
		}
	}
	return steps
}

// stepsWithout drops some changes. A folder that came or went with its content stays among them, to go with the rest of that content.
func stepsWithout(steps []Step, isDropped func(*prompts.Step, string) bool) []Step {
	kept := []Step{}
	for _, step := range steps {
		step.Paths = slices.DeleteFunc(slices.Clone(step.Paths), func(path string) bool { return !step.containers[path] && isDropped(step.record, path) })
		if slices.ContainsFunc(step.Paths, func(path string) bool { return !step.containers[path] }) {
			kept = append(kept, step)
		}
	}
	return kept
}

func covers(folders []meta.Text, path string) bool {
	return slices.ContainsFunc(folders, func(folder meta.Text) bool { return isWithin(string(folder), path) })
}

// noteRevert records that a turn was taken back. safety is the safety checkpoint of the revert, by which an undo takes
// the note back. The options' paths are literal.
func (l *Log) noteRevert(ctx context.Context, t Turn, safety ulid.ULID, opts RevertOptions) error {
	note := prompts.Revert{Safety: safety, Made: time.Now().UTC(), Steps: len(t.steps()), Unsure: opts.Unsure, Outside: opts.Outside, Git: opts.Git}
	if opts.Select != nil {
		note.Paths = l.relative(opts.Select.Paths)
		note.Leave = l.relative(opts.Select.Leave)
	}
	return l.commit(ctx, func(dir ulid.ULID) []meta.Change {
		return []meta.Change{prompts.NoteRevert{Dir: dir, Place: t.Number(), Revert: note}}
	})
}

func (l *Log) relative(given []string) (paths []meta.Text) {
	for _, path := range given {
		paths = append(paths, meta.Text(l.found.Relative(path)))
	}
	return paths
}

// wholeReverts returns the reverts of all the turn's paths that stand.
func (t Turn) wholeReverts() []prompts.Revert {
	return slices.DeleteFunc(slices.Clone(t.prompt.Reverts), func(r prompts.Revert) bool { return r.Undone || len(r.Paths)+len(t.workSince(r)) > 0 })
}
