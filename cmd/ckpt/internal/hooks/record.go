package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/notes"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/workspace/agents"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/watch"
	"github.com/ckpt/ckpt/store"
)

// Recorder hands the messages of agents to package turn.
type Recorder struct{ workspace.Finder }

// handover is what becomes of a message in a process that the agent is waiting for.
type handover uint8

const (
	// done says that the event is on record, and the answer is ready.
	done handover = iota
	// tooSlow says that an earlier event has outlasted the agent's patience and is still being saved.
	// Nothing was recorded. A worker must do that, and the agent should not wait for it.
	tooSlow
	// tryElsewhere says that nothing was recorded, because the work is likely to take long or has failed.
	// The next process must try, and the agent should wait for it.
	tryElsewhere
)

// try records a message if that is quick and succeeds. unawaited may be nil.
func (r *Recorder) try(ctx context.Context, at *workspace.Workspace, m Message, unawaited func() bool) (Notices, handover) {
	if r.isOverdue(at.Dir) {
		return Notices{}, tooSlow
	}
	if m.Event.EndsTurn() && workspace.PruneIsDue(r.Store) || isFirst(ctx, at) {
		return Notices{}, tryElsewhere
	}
	said, err := r.relay(ctx, at, m, workspace.Delivery{Tentative: true, Unawaited: unawaited})
	if err != nil {
		return Notices{}, tryElsewhere
	}
	return r.conclude(at.Dir, m, said, nil), done
}

// finish records a message however long that takes, and tells of a failure. It is for the last process that gets the message.
func (r *Recorder) finish(ctx context.Context, m Message, unawaited func() bool) (said Notices, dir string) {
	at, err := r.locate(ctx, m)
	if at != nil {
		dir = at.Dir
	}
	if err == nil {
		said, err = r.relay(ctx, at, m, workspace.Delivery{Unawaited: unawaited})
	}
	return r.conclude(dir, m, said, err), dir
}

func (r *Recorder) relay(ctx context.Context, at *workspace.Workspace, m Message, opts workspace.Delivery) (Notices, error) {
	opts.Key = m.Key
	opts.Heard = m.Heard
	m.Event.Conversation = conversationOf(r.book(), m)
	if agent, _ := agents.Find(m.Event.Agent); agent.Orphans {
		adoptOrphan(r.book(), at.Dir, agent, &m.Event)
	}
	out, err := turn.In(at).Relay(ctx, m.Event, opts)
	if out.WantsWatcher {
		StartWatcher(r.Store, at.Dir)
	}
	said := Notices{User: out.Warnings, Model: out.Notice, Stop: out.Stop}
	if m.Event.Kind == turn.Calling && m.Event.More {
		said.User = append(said.User, "only the start of this patch could be read; a file outside the directory that it names later is not saved")
	}
	if m.Event.BeginsTurn() && scan.RefuseVast(afero.NewOsFs(), at.Dir) != nil {
		said.User = append(said.User, fmt.Sprintf("in %s, only the paths that a call names are saved; start the agent in a project's folder to have the whole project saved", at.Dir))
	}
	if err == nil {
		said.User = append(said.User, lostHooks(r.book(), at.Dir, m)...)
	}
	return said, err
}

// conclude notes that a hook has fired, and completes the answer with any failure, and with what earlier hooks could not tell.
func (r *Recorder) conclude(dir string, m Message, said Notices, err error) Notices {
	noteFired(r.book(), m.Event.Agent, dir, err)
	noteKind(r.book(), &m.Event)
	if m.Event.BeginsTurn() || m.Fault != "" {
		said.User = append(said.User, tellOfOldHooks(r.Store, m.Event.Agent, dir, m.Fault != "")...)
	}
	if err != nil {
		said.User = append(Failure(err).User, said.User...)
	}
	said.User = slices.Concat(takeUntold(r.book(), dir), said.User)
	return said
}

func (r *Recorder) book() notes.Book { return notes.Of(r.Store.Path()) }

// isOverdue reports whether an earlier event is still being saved, though the agent has long stopped waiting for it.
// If that is only because its watcher was stopped, the watcher is woken.
func (r *Recorder) isOverdue(dir string) bool {
	held, busy := r.book().Holding(dir)
	return busy && held > patience() && !watch.Wake(layout.Store(r.Store.Path()), dir)
}

// isFirst reports whether a checkpoint would have to read the whole directory.
func isFirst(ctx context.Context, at *workspace.Workspace) bool {
	_, err := at.Resolve(ctx, workspace.Head)
	return errors.Is(err, store.ErrNotFound)
}
