package hooks

import (
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/workspace/agents"
	"github.com/ckpt/ckpt/store"
)

const (
	// callLife is how long a tool call without an end counts as running. One that
	// the user refuses never gets one.
	callLife = 30 * time.Minute
	// maxMarked is how many turns can be under way in one directory.
	maxMarked = 32
	// maxSeen is how many events may come between the two deliveries of one.
	maxSeen = 32
)

// dirState is what one directory's hooks remember between calls.
type dirState struct {
	Running []running `json:"calls,omitempty"`
	Untold  []string  `json:"untold,omitempty"`
	// Head is the directory's, as the last call left it, and Repositories are those of Head.
	Head         ulid.ULID   `json:"head,omitzero"`
	Repositories []meta.Text `json:"repositories,omitempty"`
	// Marked are the latest turns whose prompts are on record here.
	Marked []ulid.ULID `json:"turns,omitempty"`
	// Seen has the keys of the latest events.
	Seen []string `json:"seen,omitempty"`
	// Hooked are the agents that had hooks in the project at the last call.
	Hooked []string `json:"hooked,omitempty"`
	// Mentioned has a digest of each path that the user has been told is not saved.
	Mentioned []string `json:"mentioned,omitempty"`
}

// hasSeen notes an event, and reports whether another hook has had it before: the user's
// and the project's both fire, and one agent may run another's.
func (s *dirState) hasSeen(c Call) bool {
	if c.Key == "" {
		return false
	}
	seen := slices.Contains(s.Seen, c.Key)
	s.Seen = append(s.Seen[max(len(s.Seen)-maxSeen, 0):], c.Key)
	return seen
}

// running is a tool call that has begun and not ended.
type running struct {
	prompts.Call
	Began time.Time `json:"began"`
	// Removals are to be told at its end.
	Removals []removal `json:"removals,omitempty"`
	// InStep says that the directory has changed meanwhile.
	InStep bool `json:"in_step,omitempty"`
	// Helper and AsksWho are as in Call.
	Helper  string `json:"helper,omitempty"`
	AsksWho bool   `json:"asks_who,omitempty"`
	// Background marks a sub-agent's that was open when the agent ended its turn.
	Background bool `json:"background,omitempty"`
}

// outlasts reports whether it still counts as running after an event. A prompt with no end of a turn
// before it means that the user has stopped the agent, often by refusing this very call.
func (r *running) outlasts(c Call, now time.Time) bool {
	if now.Sub(r.Began) > callLife {
		return false
	}
	if r.Conversation != c.Conversation {
		return true
	}
	if r.Helper == c.Helper {
		agent, _ := agents.Find(c.Agent)
		hasFailed := agent.SerialEdits && r.Named && c.Moment == agents.BeforeTool
		if hasFailed || c.Moment == agents.EndOfTurn {
			return false
		}
	}
	return r.Background || !c.beginsTurn()
}

// interval is the time from one hook's call in a directory to the next.
type interval struct {
	end  Call
	from ulid.ULID // the head at its start
	// repositories are those of from.
	repositories []meta.Text
	// removals were saved earlier, during the call that it ends.
	removals []removal
	// calls were running in it. Of those, others go on.
	calls, others []running
	// begun is the call that its end begins, if any.
	begun prompts.Call
	// turn is to be marked at its end, unless it is zero. The agent may come to a directory in mid-turn.
	turn turn
}

// advance notes a call, and returns the interval that it ends.
func (s *dirState) advance(c Call, dir string, t turn, now time.Time) *interval {
	passed := &interval{end: c, from: s.Head, repositories: s.Repositories}
	if !slices.Contains(s.Marked, t.ID) {
		passed.turn = t
	}
	own := running{Call: c.record(dir), Began: now, Helper: c.Helper, AsksWho: c.AsksWho}
	if begun, found := s.take(c); found {
		own.ID = begun.ID
		own.Outlived = begun.Outlived
		own.InStep = begun.InStep
		passed.removals = begun.Removals
	}
	for _, r := range s.Running {
		if r.Helper != "" && r.Conversation == c.Conversation && c.endsTurn() {
			r.Background = true
		}
		if r.outlasts(c, now) {
			passed.others = append(passed.others, r)
		}
		passed.calls = append(passed.calls, r)
	}
	s.Running = slices.Clone(passed.others)
	switch c.Moment {
	case agents.BeforeTool:
		s.Running = append(s.Running, own)
		passed.begun = own.Call
	case agents.AfterTool:
		// An edit mostly fails because somebody else has changed its file.
		own.Ends = !c.Failed || !own.Named
		passed.calls = append(passed.calls, own)
	case agents.Prompt, agents.EndOfTurn:
	}
	return passed
}

// take removes the running call that an event is about. An end without an ID is that of the latest call
// like it, since an earlier one may have been refused.
func (s *dirState) take(c Call) (running, bool) {
	for i, r := range slices.Backward(s.Running) {
		alike := r.Conversation == c.Conversation && string(r.Subject) == c.Subject
		if r.ID == c.ID || c.ID == "" && c.Moment == agents.AfterTool && alike {
			s.Running = slices.Delete(s.Running, i, i+1)
			return r, true
		}
	}
	return running{}, false
}

// commit notes that an interval is on record.
func (s *dirState) commit(passed *interval, head ulid.ULID, repositories []string) {
	for i := range passed.others {
		r := &s.Running[i]
		r.InStep = r.InStep || head != passed.from
		if !passed.turn.ID.IsZero() && r.Conversation == passed.end.Conversation {
			r.Outlived++
		}
	}
	if !passed.turn.ID.IsZero() {
		s.Marked = append(s.Marked[max(len(s.Marked)-maxMarked, 0):], passed.turn.ID)
	}
	s.Head = head
	s.Repositories = nil
	for _, path := range repositories {
		s.Repositories = append(s.Repositories, meta.Text(path))
	}
}

// changes returns the records that go with the checkpoint at the interval's end. If nothing
// changed in it, and no turn begins, there are none.
func (i *interval) changes(dir, head ulid.ULID) (changes []meta.Change) {
	changed := head != i.from && !i.from.IsZero() && len(i.calls) > 0
	if changed {
		step := prompts.AddStep{Dir: dir, Step: prompts.Step{From: i.from, To: head}}
		for _, r := range i.calls {
			step.Calls = append(step.Calls, r.Call)
		}
		changes = append(changes, step)
	}
	for _, r := range i.calls {
		if r.Ends && r.InStep && !changed {
			changes = append(changes, prompts.End{Dir: dir, Call: r.Call})
		}
	}
	if !i.turn.ID.IsZero() {
		prompt := prompts.Prompt{Checkpoint: head, Conversation: i.end.Conversation, Agent: i.end.Agent, Sent: i.turn.Sent, Text: meta.Text(i.turn.Text)}
		changes = append(changes, prompts.Mark{Dir: dir, Prompt: prompt})
	}
	if len(i.begun.Outside()) > 0 {
		changes = append(changes, prompts.NoteOutside{Dir: dir, Call: i.begun, Checkpoint: head})
	}
	return changes
}

// outside returns the files beyond the directory that its calls, and the next, have named. None lies in the store.
func (i *interval) outside(store string) []string {
	paths := i.begun.Outside()
	for _, r := range i.calls {
		paths = append(paths, r.Outside()...)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		_, inStore := vfs.Inside(afero.NewOsFs(), store, path)
		return inStore
	})
}

// describe names the checkpoint of what has changed in the interval.
func (i *interval) describe() fsdir.CreateOptions {
	c := i.end
	opts := fsdir.CreateOptions{Automatic: true, IfChanged: true, Labels: map[string]string{
		"agent": c.Agent, "conversation": c.Conversation, "event": string(c.Moment),
	}}
	switch c.Moment {
	case agents.Prompt:
		opts.Message = "before the prompt: " + c.Subject
	case agents.BeforeTool:
		opts.Message = "before " + c.Subject
	case agents.AfterTool:
		opts.Message = c.Subject
		opts.Labels["tool"] = c.Tool
	case agents.EndOfTurn:
		opts.Message = "at the end of the turn"
	}
	switch {
	case len(i.others) > 0:
		opts.Labels["changes"] = "overlapping"
		opts.Message += fmt.Sprintf(" (overlapping with %s)", i.others[len(i.others)-1].Subject)
	case c.Moment != agents.AfterTool:
		opts.Labels["changes"] = "between"
		opts.Message = "between calls, " + opts.Message
	}
	return opts
}

// Unended returns the subjects of a turn's calls in a directory that have begun and not ended.
func Unended(st *store.Store, dir string, of workspace.Turn) (subjects []string) {
	for _, r := range read[dirState](notebook(st).path(dir, "state")).Running {
		if r.Conversation == of.Conversation && r.Outlived == of.Later() {
			subjects = append(subjects, string(r.Subject))
		}
	}
	return subjects
}

// Asker returns the conversation whose tool call is running a command with This in it.
func Asker(st *store.Store, dir string) (string, error) {
	var asking []string
	for _, r := range read[dirState](notebook(st).path(dir, "state")).Running {
		if r.AsksWho && !slices.Contains(asking, r.Conversation) {
			asking = append(asking, r.Conversation)
		}
	}
	switch len(asking) {
	case 0:
		return "", errs.New(errs.ErrNotFound, "no hook has seen an agent run this command in %s, so its conversation is not known", text.Name(dir))
	case 1:
		return asking[0], nil
	}
	return "", errs.New(errs.ErrInUse, "several conversations are running such a command at once: %s", text.Some(asking))
}
