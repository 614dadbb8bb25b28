package fsdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/statcache"
	"github.com/ckpt/ckpt/internal/worktree/watch"
	"github.com/ckpt/ckpt/store"
)

type captureOptions struct {
	scope  *scope.Scope
	need   func(path string) (scan.Need, error)
	dry    bool // store nothing
	force  bool
	rehash bool
	// watched believes a watcher, if one runs, about the folders that are unchanged.
	watched bool
	// strict fails where a filter cannot say what it excludes, even if .gitignore files could stand in.
	strict bool
}

// capture is the directory's present state, written but not yet committed.
type capture struct {
	*scan.Snapshot
	op      *operation
	writer  *engine.Writer
	cache   *statcache.Cache
	partial bool
}

// capture scans the directory. The caller must close the result.
func (op *operation) capture(ctx context.Context, opts captureOptions) (*capture, error) {
	if !opts.force && opts.scope.In() {
		if err := scan.RefuseVast(op.fs, op.path); err != nil {
			return nil, op.captureError(err)
		}
	}
	c := &capture{op: op, writer: op.session.NewWriter(), cache: new(statcache.Cache), partial: opts.scope != nil}
	c.writer.Distrust = opts.rehash
	if !opts.rehash {
		c.cache = statcache.Open(op.session.Fs, op.session.Layout.Cache(op.dir.ID))
	}
	req := &scan.Request{
		Fs: op.fs, Dir: op.path, Store: op.session.Layout, Scope: opts.scope, Need: opts.need,
		Cache: c.cache, Forest: op.forest,
	}
	vouched, err := op.vouches(ctx, c.cache)
	if err != nil {
		c.close()
		return nil, err
	}
	// What a filter excludes can change with no event in the directory.
	if opts.watched && !op.filtered() {
		var since string
		if vouched {
			since = c.cache.Token()
		}
		req.Watch = watch.Ask(ctx, op.session.Layout, op.fs, op.path, since)
	}
	if op.filtered() {
		req.ExcludedFor = cmp.Or(op.filter.Reason, "its handler leaves it out")
		req.Excluded = func(folder string) ([]string, error) { return op.excluded(ctx, folder, opts.strict) }
	}
	if !opts.force {
		req.Limits = op.limits
		req.Seen = func(path string, file *object.Entry) bool { return op.seen(ctx, path, file) }
	}
	if !opts.dry {
		req.NewSink = func() scan.Sink { return c.writer.NewSink() }
		if !vouched {
			req.Confirm = func(files []*object.Entry) ([]bool, error) { return op.session.HoldsFiles(ctx, files) }
		}
	}

	c.Snapshot, err = scan.Run(ctx, req)
	if err != nil {
		c.close()
		return nil, op.captureError(err)
	}
	if healed := c.writer.Healed.Load(); healed > 0 {
		op.warn("%v: %s had rotted and had to be stored afresh; it needs a repair", errs.ErrDamaged, text.Count(int(healed), "object"))
	}
	for _, warning := range c.Warnings {
		op.warn("%s", warning)
	}
	return c, nil
}

// vouches reports whether the store certainly has all that the cache names. If not, the
// scan looks up each object. That is also the quicker way where a long history has left
// far more packs than the directory has files.
func (op *operation) vouches(ctx context.Context, cache *statcache.Cache) (bool, error) {
	const fewPacks = 256
	files := cache.Summary(vfs.Root).Counts.Files
	whole, err := op.session.CheckPacks(ctx, fewPacks+2*files)
	if errors.Is(err, errs.ErrDamaged) {
		op.warn("%v; it needs a repair", err)
		return false, nil
	}
	return whole && cache.Vouches(op.stamp()), err
}

func (op *operation) captureError(err error) error {
	switch {
	case errors.Is(err, ErrTooLarge):
		return fmt.Errorf("refusing to save %s: %w", op.path, err)
	case errors.Is(err, errs.ErrDamaged):
		return err
	case vfs.Gone(err) && !op.exists(op.path):
		return errs.New(errs.ErrNotFound, "the directory %s does not exist", op.path)
	}
	return fmt.Errorf("save %s: %w", op.path, err)
}

func (op *operation) seen(ctx context.Context, path string, file *object.Entry) bool {
	if op.head == nil {
		return false
	}
	held, err := op.forest.Find(ctx, op.head.Root.Entry(), path)
	return err == nil && held.Type == object.File && held.Size == file.Size && held.Mtime == file.Mtime
}

func (op *operation) stamp() statcache.Stamp {
	return statcache.Stamp{Generation: op.generation, Version: op.dir.Version}
}

func (c *capture) close() {
	c.writer.Close()
	c.cache.Close()
}

// sinceHead counts the files that differ from the head, and reports whether the
// capture holds, or fails to hold, anything that the head does not.
func (c *capture) sinceHead(ctx context.Context) (files int, differs bool, err error) {
	all := c.Counts.Files + c.Counts.Symlinks
	if c.op.head == nil {
		return all, true, nil
	}
	pairs, err := c.op.forest.Diff(ctx, c.op.head.Root.Entry(), &c.Root, nil)
	if errors.Is(err, errs.ErrDamaged) {
		// A damaged head is no reason to refuse a new checkpoint, which may be the only
		// sound one.
		c.op.warn("checkpoint %d cannot be read: %v", c.op.head.Number, err)
		return all, true, nil
	}
	for _, p := range pairs {
		if p.Old.Skipped() != p.New.Skipped() || (p.Old.Held() || p.New.Held()) && !p.Old.Same(p.New) {
			differs = true
		}
		if p.Changed() && (p.Old.Leaf() || p.New.Leaf()) {
			files++
		}
	}
	return files, differs, err
}

// describe adds the capture to an update as the directory's next checkpoint.
func (c *capture) describe(u *meta.Update, kind store.Kind, message string, changed int) *meta.Checkpoint {
	u.Dir.Last++
	u.Dir.Inode = cmp.Or(c.Inode, u.Dir.Inode)
	head := git.ReadHead(c.op.fs, c.op.path)
	rec := meta.Checkpoint{
		ID: meta.NewID(), Dir: u.Dir.ID, Number: u.Dir.Last, Parent: u.Dir.Head, Created: time.Now().UTC(),
		Kind: string(kind), Handler: c.op.name, Message: meta.Text(message), Root: meta.RootOf(&c.Root), Partial: c.partial,
		Counts: c.Counts, Branch: meta.Text(head.Branch), Commit: meta.Text(head.Commit),
	}
	rec.Counts.Changed = changed
	for _, o := range c.LeftOut {
		rec.LeftOut = append(rec.LeftOut, meta.Omission{
			Path: meta.Text(o.Path), Reason: o.Reason.String(), Detail: meta.Text(o.Detail), Skipped: o.Skipped(),
		})
	}
	if kind != store.Safety {
		u.Dir.Head = rec.ID
	}
	u.Add = append(u.Add, rec)
	return &u.Add[len(u.Add)-1]
}

// commit makes the capture's objects durable, with an update if there is one.
// Only then may the stat cache name them.
func (c *capture) commit(ctx context.Context, u *meta.Update, changes ...meta.Change) error {
	batch := meta.BatchOf(changes...)
	if u != nil {
		batch.Updates = []*meta.Update{u}
	}
	progress.Begin(ctx, "syncing", 0, 0)
	revision := make(chan *statcache.Revision, 1)
	go func() { revision <- c.Revision() }() // while the commit waits for the disk
	err := c.writer.Commit(ctx, batch)
	next := <-revision
	if err != nil {
		return err
	}
	if u != nil {
		c.op.dir = u.Dir
	}
	if !c.partial {
		next.Save(c.op.session.Fs, c.op.session.Layout.Cache(c.op.dir.ID), c.op.stamp())
	}
	return nil
}
