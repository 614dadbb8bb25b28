package turn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent/turn/internal/judge"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/notes"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/watch"
)

// Record saves the directory if it has changed, and notes an event. It never fills the store's disk: if need
// be it prunes, and then leaves out the largest new files, and the outcome warns of that. At the end of a turn
// it applies the store's retention policy, at most once an hour.
//
// An event that makes no sense, such as the end of a call that never began, is an error. An event that fails
// leaves no trace, and may be sent again.
func (l *Log) Record(ctx context.Context, e Event) (Outcome, error) {
	if err := e.check(); err != nil {
		return Outcome{}, err
	}
	r := l.newRecording(e, workspace.Delivery{Tentative: true})
	r.fromProgram = true
	if e.Kind != Prompted {
		if err := r.at.Reclaim(ctx, e.Conversation); err != nil {
			return Outcome{}, err
		}
	}
	err := r.run(ctx)
	if err == nil && e.Kind == Done {
		r.out.Changes, err = r.changesOfCall(ctx)
	}
	if err == nil && e.EndsTurn() {
		r.warnOf(workspace.PruneIfDue(ctx, l.store))
	}
	return r.outcome(), err
}

// Relay is Record for the hooks of an agent that is not the program's own. Such an agent's events may be lost,
// come twice or come late, its calls may have no IDs, and it may move to another directory in mid-turn. So no order of
// events is an error. Relay neither lists a call's changes nor applies the retention policy, which would keep the agent waiting.
func (l front) Relay(ctx context.Context, e Event, opts workspace.Delivery) (Outcome, error) {
	r := l.newRecording(e, opts)
	err := r.run(ctx)
	return r.outcome(), err
}

// catchUp puts on record what the calls that are open, or whose checkpoints have failed, have done so far.
func (l *Log) catchUp(ctx context.Context) error {
	if state := l.readState(); !state.isBehind() {
		return nil
	}
	if err := engine.Of(l.store).Do(ctx, func(_ context.Context, session *engine.Session) error { return session.DB.Writable() }); err != nil {
		return err
	}
	return l.newRecording(Event{}, workspace.Delivery{Tentative: true}).run(ctx)
}

func (l *Log) readState() dirState { return notes.Read[dirState](l.notes.Path(l.dir, notes.State)) }

// recording is one event on its way to the record.
type recording struct {
	*Log
	event Event
	opts  workspace.Delivery
	// fromProgram says that the event is a program's own, and not relayed.
	fromProgram bool

	at    *workspace.Workspace
	state dirState
	// passed is the interval that the event ends, and saved the checkpoint at that end.
	passed *interval
	saved  fsdir.CreateResult

	out     Outcome
	toModel []string
}

func (l *Log) newRecording(e Event, opts workspace.Delivery) *recording {
	if opts.Heard.IsZero() {
		opts.Heard = time.Now()
	}
	return &recording{Log: l, event: e, opts: opts, at: l.workspace()}
}

func (r *recording) run(ctx context.Context) error {
	if _, busy := r.notes.Holding(r.dir); busy {
		watch.Wake(layout.Store(r.store.Path()), r.dir) // a watcher that is stopped may be the holder
	}
	release, err := r.notes.Queue(ctx, r.dir)
	if err != nil && !r.opts.Tentative {
		notes.Write(r.notes.Path(r.dir, notes.Unrecorded), r.opts.Heard)
	}
	if err != nil {
		return err
	}
	defer release()

	r.takeState(ctx)
	if r.state.hasSeen(r.opts.Key) {
		return nil
	}
	open := r.turnOfEvent()
	if err := r.checkOrder(open); err != nil {
		return err
	}
	committed, err := r.checkpoint(ctx, open)
	if !committed && r.opts.Tentative {
		return err
	}
	if r.event.EndsTurn() {
		r.closeOpenTurn()
	}
	// The state is written before the agent goes on, since its next event reads it.
	notes.Write(r.notes.Path(r.dir, notes.State), r.state)
	if committed && !r.saved.Unchanged {
		r.warnOf(workspace.MergePacksIfDue(ctx, r.store, r.saved.Number))
	}
	if committed && r.event.EndsTurn() {
		r.keepLatestTotals(ctx)
	}
	return err
}

// takeState reads the state. It takes that over from the directory's former path if it has none at its present one.
func (r *recording) takeState(ctx context.Context) {
	path := r.notes.Path(r.dir, notes.State)
	if !vfs.Exists(afero.NewOsFs(), path) {
		former, _ := r.at.Former(ctx) // the checkpoint reports a store that cannot be read
		for _, was := range slices.Backward(former) {
			if vfs.Owner.Rename(r.notes.Path(was, notes.State), path) == nil {
				r.warn(fmt.Sprintf("the history of %s has followed the project to %s", text.Name(was), text.Name(r.dir)))
				break
			}
		}
	}
	r.state = notes.Read[dirState](path)
}

// checkpoint saves the directory at the end of the interval that the event ends, and brings the state up to date.
func (r *recording) checkpoint(ctx context.Context, open openTurn) (committed bool, err error) {
	if r.state.Head.IsZero() {
		head, _ := r.at.Resolve(ctx, workspace.Head)
		r.state.Head = head.ID
		r.state.HeadAt = head.Created
	}
	if r.event.BeginsTurn() {
		r.tellOfRestores(ctx)
	}
	r.passed = r.state.advance(&r.event, r.dir, r.store.Path(), open, r.opts.Heard)
	opts := r.passed.describe()
	opts.Attach = &engine.Attachment{Dir: r.dir, WithCheckpoint: r.records}
	opts.OnlyOutside = placeOf(r.dir).isVast
	r.passed.outside(ctx, &opts)
	opts.Watcher = r.watcherTrust()
	if opts.Watcher != watch.Never {
		opts.Hasty = true
		opts.Expected = r.expectedPaths(ctx)
	}
	if r.opts.Unawaited != nil {
		opts.AsOf = r.opts.Heard
		opts.Unawaited = r.opts.Unawaited
	}
	saved, err := r.at.SaveUnattended(ctx, opts)
	r.saved = saved.CreateResult

	head, committed := opts.Attach.Checkpoint()
	if err == nil && !committed { // a handler has not passed the attachment on
		head = saved.ID
		err = r.commit(ctx, func(dir ulid.ULID) []meta.Change { return r.records(dir, head) })
		committed = err == nil
	}
	if committed {
		r.state.commit(r.passed, head, &r.saved, time.Now())
	} else {
		r.state.fail(r.passed)
	}
	if r.event.Kind == Calling && !r.event.isUnguarded() {
		r.stopForWhatIsUnsaved(ctx)
		r.out.Stop = cmp.Or(stopForWhatIsVital(&r.passed.begun.effects, r.store.Path()), r.out.Stop)
	}
	r.tellOfCheckpoint(context.WithoutCancel(ctx), &saved, err) // what is on record must be told
	return committed, err
}

// records returns what goes with the event's checkpoint. It is asked once the scan is over, and so knows whether that was in time.
func (r *recording) records(dir, head ulid.ULID) []meta.Change {
	r.passed.late = r.opts.Unawaited != nil && r.opts.Unawaited()
	return r.passed.changes(dir, head)
}

// watcherTrust has a turn begin and end with a full scan, which bounds what a watcher can miss. An event that
// comes late gets a full scan too, since only that sees when each file has changed.
func (r *recording) watcherTrust() watch.Trust {
	switch {
	case !r.event.isAboutCall(), r.opts.Unawaited != nil && r.opts.Unawaited():
		return watch.Never
	case watch.AreOff():
		return watch.IfChosen
	}
	return watch.ForAStep
}

// changesOfCall returns what changed from the beginning of the call that is done to its end, in the files that it may write.
func (r *recording) changesOfCall(ctx context.Context) ([]fsdir.Change, error) {
	call := r.passed.ended
	res, err := r.at.Plain().Compare(ctx, r.dir, call.From, fsdir.CompareOptions{To: r.saved.ID, Outside: true})
	return slices.DeleteFunc(res.Changes, func(change fsdir.Change) bool {
		holdsNamed := func(named meta.Text) bool { return isWithin(change.Path, string(named)) }
		isNamed := (&judge.Call{Call: &call.Call}).Names(change.Path) || slices.ContainsFunc(slices.Concat(call.Files, call.Writes, call.Trees), holdsNamed)
		return (call.Named || slash.IsAbs(change.Path)) && !isNamed
	}), err
}

func isWithin(folder, path string) bool {
	_, within := vfs.Within(folder, path)
	return within && slash.IsAbs(folder) == slash.IsAbs(path)
}
