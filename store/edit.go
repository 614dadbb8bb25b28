package store

import (
	"context"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/storage/runs"
)

// edit commits the update of a directory's history that fill works out.
func (s *Store) edit(ctx context.Context, dir string, fill func(*meta.Tx, *meta.Update) error) error {
	dir, err := s.identify(ctx, dir)
	if err != nil {
		return err
	}
	return s.engine().Do(ctx, func(ctx context.Context, session *engine.Session) error {
		release, err := session.LockDir(ctx, dir)
		if err != nil {
			return err
		}
		defer release()
		var update *meta.Update
		err = session.DB.View(ctx, func(tx *meta.Tx) error {
			own, _ := tx.DirOrNew(dir)
			update = own.Next()
			return fill(tx, update)
		})
		if err != nil {
			return err
		}
		return session.Commit(ctx, meta.Batch{Updates: []*meta.Update{update}, Changes: forgetPrompts(update)})
	})
}

// forgetPrompts returns the changes that let prompts go with their checkpoints.
func forgetPrompts(updates ...*meta.Update) (changes []meta.Change) {
	for _, u := range updates {
		if len(u.Discard) > 0 {
			changes = append(changes, prompts.Forget{Dir: u.Dir.ID, Discarded: u.Discard})
		}
	}
	return changes
}

// own returns a checkpoint that must belong to dir.
func own(tx *meta.Tx, dir meta.Dir, id ulid.ULID) (meta.Checkpoint, error) {
	rec, err := tx.Require(id)
	if err != nil {
		return rec, err
	}
	if rec.Dir != dir.ID {
		return rec, &OtherDirError{describe(tx, rec)}
	}
	return rec, nil
}

// TagOptions adjusts [Store.Tag].
type TagOptions struct {
	// Force moves a tag that names another checkpoint.
	Force bool
}

// Tag names a checkpoint of dir. A name that is taken gives [ErrExists].
func (s *Store) Tag(ctx context.Context, dir, name string, id ulid.ULID, opts TagOptions) error {
	if err := meta.CheckTag(name); err != nil {
		return err
	}
	return s.edit(ctx, dir, func(tx *meta.Tx, u *meta.Update) error {
		u.Tag = map[string]ulid.ULID{name: id}
		if _, err := own(tx, u.Dir, id); err != nil || opts.Force {
			return err
		}
		return tx.CheckTagFree(u.Dir.ID, name, id)
	})
}

// Untag removes a tag of dir. The checkpoint stays.
func (s *Store) Untag(ctx context.Context, dir, name string) error {
	return s.edit(ctx, dir, func(tx *meta.Tx, u *meta.Update) error {
		if _, ok := tx.Tag(u.Dir.ID, name); !ok {
			return errs.New(errs.ErrNotFound, "%s has no tag %q", dir, name)
		}
		u.Untag = []string{name}
		return nil
	})
}

// Discard forgets checkpoints of dir, with their tags: all of them, or on an
// error none. If the head is among them, its parent, or else the closest earlier
// checkpoint, becomes the head. Discarding the safety checkpoint of the latest rollback leaves
// nothing to undo.
func (s *Store) Discard(ctx context.Context, dir string, ids ...ulid.ULID) error {
	if len(ids) == 0 {
		return nil
	}
	return s.edit(ctx, dir, func(tx *meta.Tx, u *meta.Update) error { return planDiscard(tx, u, ids) })
}

// pinnedCheckpoints returns those that unfinished operations need.
func pinnedCheckpoints(tx *meta.Tx) map[ulid.ULID]bool {
	pinned := make(map[ulid.ULID]bool)
	for _, in := range tx.Intents() {
		pinned[in.Target] = true
		pinned[in.Safety] = true
		for _, id := range in.Sources {
			pinned[id] = true
		}
	}
	for _, run := range runs.All(tx.Records()) {
		pinned[run.Checkpoint] = true
	}
	return pinned
}

// planDiscard fills in the update that discards ids.
func planDiscard(tx *meta.Tx, u *meta.Update, ids []ulid.ULID) error {
	pinned := pinnedCheckpoints(tx)
	tags := tx.Tags(u.Dir.ID)
	doomed := make(map[ulid.ULID]bool, len(ids))
	for _, id := range ids {
		rec, err := own(tx, u.Dir, id)
		if err != nil {
			return err
		}
		if pinned[id] {
			return errs.New(errs.ErrInUse, "an unfinished operation needs checkpoint %d", rec.Number)
		}
		if !doomed[id] {
			doomed[id] = true
			u.Discard = append(u.Discard, id)
			u.Untag = append(u.Untag, tags[id]...)
		}
	}
	if doomed[u.Dir.Head] {
		u.Dir.Head = nextHead(tx, u.Dir, doomed)
	}
	return nil
}

// nextHead follows the head's ancestors. Where they run out it takes the closest
// earlier checkpoint, or else the closest later one; but never a safety
// checkpoint, which holds what someone wanted rid of.
func nextHead(tx *meta.Tx, dir meta.Dir, doomed map[ulid.ULID]bool) (next ulid.ULID) {
	var oldest uint64
	// Pulled checkpoints may have parents in other directories, or even in a circle.
	rec, ok := tx.Checkpoint(dir.Head)
	for steps := 0; ok && rec.Dir == dir.ID && steps <= len(doomed); steps++ {
		oldest = rec.Number
		if !doomed[rec.ID] {
			return rec.ID
		}
		rec, ok = tx.Checkpoint(rec.Parent)
	}
	for rec := range tx.History(dir.ID) {
		if doomed[rec.ID] || Kind(rec.Kind) == Safety {
			continue
		}
		next = rec.ID
		if rec.Number < oldest {
			break
		}
	}
	return next
}
