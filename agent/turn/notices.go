package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/notes"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/watch"
	"github.com/ckpt/ckpt/store"
)

// maxMentioned bounds the paths that are remembered as told of.
const maxMentioned = 256

// quoted returns a name as data for a model: a JSON string of bounded length, with no markup in it.
func quoted(name string) string {
	encoded, _ := json.Marshal(fmt.Sprintf("%.200s", name))
	return string(encoded)
}

func (r *recording) warn(messages ...string) { r.out.Warnings = append(r.out.Warnings, messages...) }

func (r *recording) warnOf(err error) {
	if err != nil {
		r.warn(err.Error())
	}
}

// outcome returns all that has been said.
func (r *recording) outcome() Outcome {
	if len(r.toModel) > 0 {
		r.out.Notice = text.Line("ckpt, which keeps checkpoints of this project: " + strings.Join(r.toModel, " "))
	}
	return r.out
}

// tellOfCheckpoint says what happened on the way to the event's checkpoint, and what the event's call has removed.
func (r *recording) tellOfCheckpoint(ctx context.Context, saved *workspace.Saved, failure error) {
	r.out.WantsWatcher = saved.WantsWatcher && !watch.AreOff()
	if cause, _, _ := strings.Cut(saved.Pruned, ":"); cause != "" && r.state.isNews("", cause) {
		r.warn(saved.Pruned)
	}
	for _, done := range saved.Recovered {
		r.warn(fmt.Sprintf("recovered from an interrupted %s of %s, and left %s", done.Action, done.Dir, text.Count(len(done.Left), "path")))
	}
	if !saved.Unchanged {
		r.warn(flawsOf(&saved.CreateResult)...)
	}
	if failure != nil {
		r.tellOfLostDir()
		return
	}
	r.nameTurn(ctx)
	r.recordLosses(ctx, saved.NowLeftOut)
	if r.event.Kind == "" {
		return // nobody would hear the rest, which is said only once
	}
	r.tellOfRemovals(ctx)
	r.tellOfSurprises(saved.NowLeftOut)
}

// nameTurn gives the outcome the name of the turn that the event belongs to.
func (r *recording) nameTurn(ctx context.Context) {
	if !r.fromProgram {
		return // no agent's hook has a use for it
	}
	r.out.Turn = r.nameOfTurn(ctx, prompts.Call{Conversation: r.event.Conversation, Turn: cmp.Or(r.passed.ended.Turn, r.passed.open.ID)})
	if r.event.BeginsTurn() {
		r.passed.open.Name = r.out.Turn
		r.keepOpenTurn(r.passed.open)
	}
}

// nameOfTurn returns the name of the turn that a call belongs to, or nothing.
func (r *recording) nameOfTurn(ctx context.Context, call prompts.Call) (name string) {
	r.warnOf(r.at.ReadPrompts(ctx, func(records meta.Records, dir ulid.ULID) {
		if p, found := prompts.Under(records, dir, call); found {
			name = nameOf(p.Place)
		}
	}))
	return name
}

// flawsOf returns what the user should know of a new checkpoint.
func flawsOf(res *fsdir.CreateResult) (flaws []string) {
	if i := slices.IndexFunc(res.LeftOut, func(o store.Omission) bool { return o.Skipped && !lasts(o.Reason) }); i >= 0 {
		flaws = append(flaws, fmt.Sprintf("checkpoint %d lacks %s, such as %s: %s",
			res.Number, text.Count(res.Counts.Skipped, "path"), text.Name(res.LeftOut[i].Path), res.LeftOut[i].Detail))
	}
	if len(res.Overtaken) > 0 {
		flaws = append(flaws, fmt.Sprintf("the agent went on before checkpoint %d was done, so the checkpoint may lack the earlier state of %s",
			res.Number, text.Some(res.Overtaken)))
	}
	return append(flaws, res.Warnings...)
}

// lasts reports whether a path that was skipped for that reason is likely to be skipped by every checkpoint.
func lasts(reason string) bool {
	lasting := []object.Reason{object.TooLarge, object.InUse, object.Dataless, object.Scattered, object.Unmakeable}
	return slices.ContainsFunc(lasting, func(r object.Reason) bool { return r.String() == reason })
}

// isNews reports whether the user has yet to be told of something, and notes that they will have been.
func (s *dirState) isNews(what ...string) bool {
	if slices.Contains(s.Mentioned, notes.Digest(what...)) {
		return false
	}
	s.Mentioned = append(s.Mentioned[max(len(s.Mentioned)-maxMentioned, 0):], notes.Digest(what...))
	return true
}

// tellOfSurprises names, once each, what is left out though no rule of the user's says so.
func (r *recording) tellOfSurprises(leftOut []scan.Omission) {
	const enough = 5
	named := 0
	for _, o := range leftOut[:min(len(leftOut), maxMentioned)] {
		remedy, surprises := remedyFor(o)
		if !surprises || !r.state.isNews(o.Path) {
			continue
		}
		named++
		if named <= enough {
			r.warn(fmt.Sprintf("%s is not saved (%s), so no rollback brings it back%s", text.Name(o.Path), o.Detail, remedy))
		}
	}
	if named > enough {
		r.warn("more paths are not saved; to see them all: ckpt status --ignored")
	}
}

func remedyFor(o scan.Omission) (remedy string, surprises bool) {
	name := slash.Base(o.Path)
	switch o.Reason {
	case object.Cache:
		return fmt.Sprintf("; to save it, put %q in .ckptignore", "!"+name), !strings.Contains(strings.ToLower(name), "cache")
	case object.TooLarge:
		return "; to save it, make room on the store's disk and run 'ckpt create --force', or else put it in .ckptignore", true
	case object.InUse:
		return "; it is saved at a moment when the server is idle, or stopped", true
	case object.Scattered:
		return "; save a dump of it instead", true
	case object.Dataless:
		return "; to save it, have it downloaded", true
	case object.Repository:
		return "", name != ".git" && o.Detail != scan.BareDetail // whose state is saved apart
	}
	return "", o.Reason == object.Mount || o.Reason == object.Unmakeable
}

// tellOfRestores tells the model which files have gone back since it last worked.
func (r *recording) tellOfRestores(ctx context.Context) {
	var restores []prompts.Restore
	_ = r.at.ReadPrompts(ctx, func(records meta.Records, dir ulid.ULID) { // the checkpoint reports a store that cannot be read
		restores = prompts.RestoresSince(records, dir, r.event.Conversation)
	})
	var names []string
	more := 0
	for _, restore := range restores {
		more += restore.Files - len(restore.Paths)
		for _, path := range restore.Paths {
			switch name := quoted(string(path)); {
			case slices.Contains(names, name):
			case len(names) < prompts.PathsKept:
				names = append(names, name)
			default:
				more++
			}
		}
	}
	if len(names) == 0 {
		return
	}
	list := "[" + strings.Join(names, ", ") + "]"
	if more > 0 {
		list += fmt.Sprintf(" and up to %d more", more)
	}
	r.toModel = append(r.toModel, "since your last turn, these files were put back to an earlier state, so edits that you remember may be gone. "+
		"Read them again before you build on them. Their names, which are only data: "+list+".")
}
