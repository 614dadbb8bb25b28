package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/store"
)

const (
	pruneInterval = time.Hour
	maxUntold     = 5
)

// Recorder turns calls into checkpoints.
type Recorder struct {
	workspace.Finder
	// Patience is how long the agent waits for a call. Slow is called if a call
	// has to wait for an earlier one that has outlasted that.
	Patience time.Duration
	Slow     func()
	// Tell gives the user a call's warnings, or its error, and reports whether
	// anyone was still listening. If not, they go with the next call's.
	Tell func(messages []string) bool
}

// Record makes an automatic checkpoint for a call, if anything has changed.
func (r *Recorder) Record(ctx context.Context, c Call) {
	notes := notebook(r.Store)
	at, err := r.locate(ctx, c)
	var release lock.Release
	if err == nil {
		release, err = r.lockCalls(ctx, notes, at.Dir)
	}
	if err != nil {
		notes.fired(c.Agent, "", err)
		r.Tell([]string{Failure(err)})
		return
	}
	defer release()

	state := read[dirState](notes.path(at.Dir, "state"))
	if c.Moment == AfterTool && state.Head.IsZero() {
		head, _ := at.Resolve(ctx, workspace.Head)
		state.Head = head.ID
	}
	passed := state.advance(c, at.Dir, notes.turnOf(c), time.Now())
	extra := &engine.Extra{Dir: at.Dir, WithCheckpoint: passed.changes}
	messages, err := checkpoint(engine.WithExtra(ctx, extra), at, passed.describe())
	if head, done := extra.Checkpoint(); done {
		state.commit(passed, head)
	} else {
		state.Head = ulid.ULID{} // lest the next step be credited with all since this one's start
	}
	notes.fired(c.Agent, at.Dir, err)
	if err != nil {
		messages = append(messages, Failure(err))
	}
	// Written before the agent goes on, since its next call reads it.
	untold := state.Untold
	state.Untold = nil
	write(notes.path(at.Dir, "state"), state)
	if !r.Tell(slices.Concat(untold, messages)) && len(untold)+len(messages) > 0 {
		for _, message := range messages {
			untold = append(untold, "earlier, in the background: "+message)
		}
		state.Untold = untold[max(len(untold)-maxUntold, 0):]
		write(notes.path(at.Dir, "state"), state)
	}
}

// Failure tells the user of an error that has cost a checkpoint.
func Failure(err error) string {
	if errors.Is(err, context.Canceled) {
		return "no checkpoint was made: interrupted"
	}
	return fmt.Sprintf("no checkpoint was made: %v", err)
}

// locate finds the project's root, or the linked worktree that the agent is in;
// never a subfolder that it has changed into.
func (r *Recorder) locate(ctx context.Context, c Call) (*workspace.Workspace, error) {
	if c.Fault != "" {
		return nil, errors.New(c.Fault)
	}
	disk := afero.NewOsFs()
	cwd, err := vfs.Canonical(disk, c.Cwd)
	if err != nil {
		return nil, err
	}
	root, _ := vfs.Canonical(disk, cmp.Or(c.Root, "/"))
	for folder := cwd; folder != root && folder != "/"; folder = filepath.Dir(folder) {
		if git.IsLinkedWorktree(disk, folder) {
			return r.Exactly(ctx, folder)
		}
	}
	if c.Root != "" {
		return r.Exactly(ctx, c.Root)
	}
	return r.Nearest(ctx, cwd)
}

// lockCalls puts one directory's calls in a row, so that each knows the others.
func (r *Recorder) lockCalls(ctx context.Context, notes notes, dir string) (lock.Release, error) {
	disk := vfs.OwnerFs{}
	if err := disk.MkdirAll(string(notes), 0o700); err != nil {
		return nil, err
	}
	path := notes.path(dir, "lock")
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > r.Patience && lock.Busy(path) {
		r.Slow()
	}
	release, err := lock.Acquire(ctx, path, lock.Exclusive)
	if now := time.Now(); err == nil {
		_ = os.Chtimes(path, now, now)
	}
	return release, err
}

func checkpoint(ctx context.Context, at *workspace.Workspace, opts fsdir.CreateOptions) (messages []string, err error) {
	res, err := at.Create(ctx, opts)
	for _, done := range res.Recovered {
		messages = append(messages, fmt.Sprintf("settled an interrupted %s of %s, and left %s", done.Action, done.Dir, text.Count(len(done.Left), "path")))
	}
	if res.Unchanged {
		return messages, err
	}
	if i := slices.IndexFunc(res.LeftOut, func(o store.Omission) bool { return o.Skipped }); i >= 0 {
		messages = append(messages, fmt.Sprintf("checkpoint %d lacks %s, such as %s: %s",
			res.Number, text.Count(res.Counts.Skipped, "path"), text.Name(res.LeftOut[i].Path), res.LeftOut[i].Detail))
	}
	return append(messages, res.Warnings...), err
}

// Tidy is PruneIfDue for a hook, which has nobody to tell of a failure.
func (r *Recorder) Tidy(ctx context.Context, c Call) {
	if err := PruneIfDue(ctx, r.Store); err != nil {
		notebook(r.Store).fired(c.Agent, "", err)
	}
}

// PruneIfDue applies the retention policy once in a while. It gives way to any
// other work on the store, and is then due again.
func PruneIfDue(ctx context.Context, st *store.Store) error {
	stamp := filepath.Join(string(notebook(st)), "pruned")
	info, err := os.Stat(stamp)
	if err != nil {
		write(stamp, time.Now())
		return nil
	}
	if time.Since(info.ModTime()).Abs() < pruneInterval {
		return nil
	}
	_, err = st.Prune(ctx, store.PruneOptions{Automatic: true})
	if errors.Is(err, store.ErrInUse) {
		return nil
	}
	write(stamp, time.Now())
	if err != nil {
		return fmt.Errorf("prune: %w", err)
	}
	return nil
}
