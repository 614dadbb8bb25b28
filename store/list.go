package store

import (
	"context"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/renames"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
)

// Get returns the checkpoint with that ID, of whichever directory.
func (s *Store) Get(ctx context.Context, id ulid.ULID) (cp Checkpoint, err error) {
	err = s.engine().View(ctx, func(tx *meta.Tx) error {
		rec, err := tx.Require(id)
		if err != nil {
			return err
		}
		cp = describe(tx, rec)
		return nil
	})
	return cp, err
}

// ListOptions narrows [Store.List]. The zero value lists everything.
type ListOptions struct {
	Dir   string // only this directory's checkpoints
	Limit int    // at most this many, if above zero
	// Labels keeps those that have all of these.
	Labels map[string]string
	// Since keeps those made at or after this time.
	Since time.Time
	// Paths keeps those in which something at or below one of these paths,
	// relative to the directory, differs from the parent.
	Paths []string
	// Follow also keeps those that changed a file of Paths under a name that it had earlier.
	Follow bool
}

// List returns checkpoints, newest first.
func (s *Store) List(ctx context.Context, opts ListOptions) (all []Checkpoint, err error) {
	opts.Dir, err = s.identify(ctx, opts.Dir)
	if err != nil {
		return nil, err
	}
	var histories [][]Checkpoint
	err = s.engine().Do(ctx, func(ctx context.Context, session *engine.Session) error {
		roots := make(map[ulid.ULID]step)
		err := session.DB.View(ctx, func(tx *meta.Tx) error {
			for _, dir := range dirsAt(tx, opts.Dir) {
				histories = append(histories, opts.history(tx, dir, roots))
			}
			return nil
		})
		for i := 0; i < len(histories) && err == nil && len(opts.Paths) > 0; i++ {
			histories[i], err = opts.touching(ctx, session, histories[i], roots)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	all = interleave(histories)
	if opts.Limit > 0 {
		all = all[:min(len(all), opts.Limit)]
	}
	return all, nil
}

func (opts *ListOptions) history(tx *meta.Tx, dir meta.Dir, roots map[ulid.ULID]step) (history []Checkpoint) {
	d := newDescriber(tx, dir)
	for rec := range tx.History(dir.ID) {
		if !opts.accepts(rec.Labels, rec.Created) && (!opts.Follow || len(opts.Paths) == 0) { // any may hold a rename
			continue
		}
		history = append(history, d.describe(rec))
		if len(opts.Paths) > 0 {
			roots[rec.ID] = stepTo(tx, &rec)
		} else if len(history) == opts.Limit {
			break
		}
	}
	return history
}

// step is the top folders of a checkpoint's parent and of itself.
type step struct {
	before, after *object.Entry
	attributes    bool // both know of them
}

func stepTo(tx *meta.Tx, rec *meta.Checkpoint) step {
	parent, ok := tx.Checkpoint(rec.Parent)
	if !ok {
		return step{before: new(object.Entry), after: rec.Root.Entry()}
	}
	return step{parent.Root.Entry(), rec.Root.Entry(), parent.Attributes && rec.Attributes}
}

func (opts *ListOptions) accepts(labels map[string]string, created time.Time) bool {
	for key, want := range opts.Labels {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return !created.Before(opts.Since)
}

func (opts *ListOptions) touching(ctx context.Context, loader object.Loader, history []Checkpoint, roots map[ulid.ULID]step) (kept []Checkpoint, err error) {
	forest := object.NewForest(loader)
	in := scope.New(opts.Paths, nil)
	for _, cp := range history {
		made := roots[cp.ID]
		pairs, err := forest.Diff(ctx, made.before, made.after, func(path string) bool { return !in.At(path).Out() })
		if err != nil {
			return nil, err
		}
		touches := func(p object.Pair) bool { return p.Known(made.attributes).Changed() && in.At(p.Path).In() }
		adds := func(p object.Pair) bool { return touches(p) && !p.Old.Held() }
		if opts.Follow && made.before.Held() && slices.ContainsFunc(pairs, adds) {
			if err := followRenames(ctx, forest, loader, made, in); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(pairs, touches) && opts.accepts(cp.Labels, cp.Created) {
			kept = append(kept, cp)
			if len(kept) == opts.Limit {
				break
			}
		}
	}
	return kept, nil
}

// followRenames adds to a scope the names that its files had before a step.
func followRenames(ctx context.Context, forest *object.Forest, loader object.Loader, made step, in *scope.Scope) error {
	pairs, err := forest.Diff(ctx, made.before, made.after, nil)
	saved := renames.Stored(ctx, loader)
	var earlier []string
	for path, from := range renames.Find(pairs, saved, saved) {
		if in.At(path).In() {
			earlier = append(earlier, from.Path)
		}
	}
	for _, path := range earlier {
		in.Include(path)
	}
	return err
}

// dirsAt returns the directory at path, or every one if path is empty.
func dirsAt(tx *meta.Tx, path string) []meta.Dir {
	if path == "" {
		return tx.Dirs()
	}
	dir, _ := tx.DirOrNew(path)
	return []meta.Dir{dir}
}

// interleave merges histories by time. Within each, the numbers keep their
// order even where the clock went back.
func interleave(histories [][]Checkpoint) []Checkpoint {
	all := []Checkpoint{}
	for {
		newest := -1
		for i, history := range histories {
			if len(history) > 0 && (newest < 0 || history[0].Created.After(histories[newest][0].Created)) {
				newest = i
			}
		}
		if newest < 0 {
			return all
		}
		all = append(all, histories[newest][0])
		histories[newest] = histories[newest][1:]
	}
}
