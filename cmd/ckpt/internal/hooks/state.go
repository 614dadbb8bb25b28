package hooks

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

const (
	// callLife is how long a tool call without an end counts as running. One that
	// the user refuses never gets one.
	callLife = 30 * time.Minute
	// maxMarked is how many turns can be under way in one directory.
	maxMarked = 32
)

// dirState is what one directory's hooks remember between calls.
type dirState struct {
	Running []running `json:"calls,omitempty"`
	Untold  []string  `json:"untold,omitempty"`
	// Head is the directory's, as the last call left it.
	Head ulid.ULID `json:"head,omitzero"`
	// Marked are the latest turns whose prompts are on record here.
	Marked []ulid.ULID `json:"turns,omitempty"`
}

// running is a tool call that has begun and not ended.
type running struct {
	prompts.Call
	Began time.Time `json:"began"`
	// InStep says that the directory has changed meanwhile.
	InStep bool `json:"in_step,omitempty"`
	// Relayed marks a sub-agent's.
	Relayed bool `json:"relayed,omitempty"`
	// Background marks one of those that was open when the agent ended its turn.
	Background bool `json:"background,omitempty"`
}

// outlasts reports whether it still counts as running after an event. A prompt with no end of a turn
// before it means that the user has stopped the agent, often by refusing this very call.
func (r *running) outlasts(c Call, now time.Time) bool {
	turnIsOver := r.Conversation == c.Conversation && (c.Moment == Prompt && !c.Relayed || c.Moment == EndOfTurn)
	return (r.Background || !turnIsOver) && now.Sub(r.Began) <= callLife
}

// interval is the time from one hook's call in a directory to the next.
type interval struct {
	end  Call
	from ulid.ULID // the head at its start
	// calls were running in it. Of those, others go on.
	calls, others []running
	// turn is to be marked at its end, unless it is zero. The agent may come to a directory in mid-turn.
	turn turn
}

// advance notes a call, and returns the interval that it ends.
func (s *dirState) advance(c Call, dir string, t turn, now time.Time) *interval {
	passed := &interval{end: c, from: s.Head}
	if !slices.Contains(s.Marked, t.ID) {
		passed.turn = t
	}
	own := running{Call: c.record(dir), Began: now, Relayed: c.Relayed}
	if begun, found := s.take(c); found {
		own.ID = begun.ID
		own.Outlived = begun.Outlived
		own.InStep = begun.InStep
	}
	for _, r := range s.Running {
		if r.Relayed && r.Conversation == c.Conversation && c.Moment == EndOfTurn {
			r.Background = true
		}
		if r.outlasts(c, now) {
			passed.others = append(passed.others, r)
		}
		passed.calls = append(passed.calls, r)
	}
	s.Running = slices.Clone(passed.others)
	switch c.Moment {
	case BeforeTool:
		s.Running = append(s.Running, own)
	case AfterTool:
		// An edit mostly fails because somebody else has changed its file.
		own.Ends = !c.Failed || !own.Named
		passed.calls = append(passed.calls, own)
	case Prompt, EndOfTurn:
	}
	return passed
}

// take removes the running call that an event is about. An end without an ID is that of the latest call
// like it, since an earlier one may have been refused.
func (s *dirState) take(c Call) (running, bool) {
	for i, r := range slices.Backward(s.Running) {
		alike := r.Conversation == c.Conversation && string(r.Subject) == c.Subject
		if r.ID == c.ID || c.ID == "" && c.Moment == AfterTool && alike {
			s.Running = slices.Delete(s.Running, i, i+1)
			return r, true
		}
	}
	return running{}, false
}

// commit notes that an interval is on record.
func (s *dirState) commit(passed *interval, head ulid.ULID) {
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
	return changes
}

// describe names the checkpoint of what has changed in the interval.
func (i *interval) describe() fsdir.CreateOptions {
	c := i.end
	opts := fsdir.CreateOptions{Automatic: true, IfChanged: true, Labels: map[string]string{
		"agent": c.Agent, "conversation": c.Conversation, "event": string(c.Moment),
	}}
	switch c.Moment {
	case Prompt:
		opts.Message = "before the prompt: " + c.Subject
	case BeforeTool:
		opts.Message = "before " + c.Subject
	case AfterTool:
		opts.Message = c.Subject
		opts.Labels["tool"] = c.Tool
	case EndOfTurn:
		opts.Message = "at the end of the turn"
	}
	switch {
	case len(i.others) > 0:
		opts.Labels["changes"] = "overlapping"
		opts.Message += fmt.Sprintf(" (overlapping with %s)", i.others[len(i.others)-1].Subject)
	case c.Moment != AfterTool:
		opts.Labels["changes"] = "between"
		opts.Message = "between calls, " + opts.Message
	}
	return opts
}

// record returns a tool's call as a directory's steps have it. A file that is a symlink counts
// with the one that it leads to.
func (c Call) record(dir string) prompts.Call {
	disk := afero.NewOsFs()
	rec := prompts.Call{ID: cmp.Or(c.ID, meta.NewID().String()), Conversation: c.Conversation, Subject: meta.Text(c.Subject), Named: len(c.Files) > 0}
	for _, file := range c.Files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(c.Cwd, file)
		}
		folder, _ := vfs.Canonical(disk, filepath.Dir(file))
		target, _ := vfs.Canonical(disk, file)
		for _, path := range slices.Compact([]string{filepath.Join(folder, filepath.Base(file)), target}) {
			if rel, inside := vfs.Inside(disk, dir, path); inside {
				rec.Files = append(rec.Files, meta.Text(vfs.Respell(disk, dir, rel)))
			}
		}
	}
	return rec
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
