package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/meta"
	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/pack"
	"github.com/ckpt/ckpt/internal/vfs"
)

// PackTarget is the size at which a pack is closed and the next one begun.
const PackTarget = 64 << 20

// Writer gathers new objects into packs, and commits them. Batches may feed it
// from many goroutines.
type Writer struct {
	s *Session

	mu      sync.Mutex
	claimed map[object.ID]struct{}
	file    afero.File // of the last of packs, while that is open
	pack    *pack.Writer
	packs   []meta.Pack
	items   []meta.Indexed
}

// NewWriter returns a writer, which the caller must close.
func (s *Session) NewWriter() *Writer {
	return &Writer{s: s, claimed: make(map[object.ID]struct{})}
}

// claim reports whether the caller is the first to offer this object.
func (w *Writer) claim(id object.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, taken := w.claimed[id]
	w.claimed[id] = struct{}{}
	return !taken
}

// AddFrame writes an object that is already coded.
func (w *Writer) AddFrame(id object.ID, frame []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return writeError(w.addFrame(id, frame))
}

func writeError(err error) error {
	if err != nil {
		return fmt.Errorf("write to the store: %w", err)
	}
	return nil
}

func (w *Writer) addFrame(id object.ID, frame []byte) error {
	if err := w.beginPack(); err != nil {
		return err
	}
	if err := w.pack.Add(id, frame); err != nil || w.pack.Size() < PackTarget {
		return err
	}
	return w.endPack(nil)
}

func (w *Writer) beginPack() error {
	if w.file != nil {
		return nil
	}
	if err := vfs.MkdirAll(w.s.Fs, w.s.Layout.Packs(), 0o700); err != nil {
		return err
	}
	id := meta.NewID()
	file, err := w.s.Fs.OpenFile(w.s.Layout.Pack(id)+vfs.TempSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	w.file, w.pack, w.packs = file, pack.NewWriter(file), append(w.packs, meta.Pack{ID: id})
	return nil
}

func (w *Writer) endPack(records [][]byte) error {
	items, err := w.pack.Finish(records)
	if err == nil {
		err = w.file.Sync()
	}
	last := &w.packs[len(w.packs)-1]
	last.Size = w.pack.Size()
	for _, item := range items {
		at := meta.Location{Pack: last.ID, Offset: item.Offset, Length: item.Length}
		w.items = append(w.items, meta.Indexed{ID: item.ID, Location: at})
	}
	err = errors.Join(err, w.file.Close())
	w.file, w.pack = nil, nil
	return err
}

// Commit makes the objects and the update durable and visible, together with
// what also does. Either of the two may be nil. The order is the store's one
// invariant: packs are synced, named, and their names synced, before the
// transaction that points to them.
func (w *Writer) Commit(ctx context.Context, update *meta.Update, also func(*meta.Tx)) error {
	var updates []*meta.Update
	if update != nil {
		updates = append(updates, update)
	}
	if len(updates) == 0 && len(w.packs) == 0 && also == nil {
		return nil
	}
	return w.CommitRecords(ctx, updates, func(tx *meta.Tx) {
		if update != nil {
			tx.Apply(update)
		}
		if also != nil {
			also(tx)
		}
	})
}

// CommitRecords is Commit for records that are copies of what the database
// already holds: it writes them to the last pack, but applies only change.
func (w *Writer) CommitRecords(ctx context.Context, records []*meta.Update, change func(*meta.Tx)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.publish(records); err != nil {
		return writeError(err)
	}
	// From here on the packs are no longer ours to remove, since a commit that
	// fails may still have taken effect. Nor is it worth stopping any more.
	packs, items := w.packs, w.items
	w.packs, w.items = nil, nil
	w.s.forget(items)
	return w.s.DB.Update(context.WithoutCancel(ctx), func(tx *meta.Tx) error {
		for _, p := range packs {
			tx.PutPack(p)
		}
		tx.Index(items)
		change(tx)
		return nil
	})
}

func (w *Writer) publish(updates []*meta.Update) error {
	records := make([][]byte, len(updates))
	for i, update := range updates {
		var err error
		if records[i], err = json.Marshal(update); err != nil {
			return err
		}
		if err := w.beginPack(); err != nil {
			return err
		}
	}
	if w.file != nil {
		if err := w.endPack(records); err != nil {
			return err
		}
	}
	if len(w.packs) == 0 {
		return nil
	}
	for _, p := range w.packs {
		path := w.s.Layout.Pack(p.ID)
		if err := w.s.Fs.Rename(path+vfs.TempSuffix, path); err != nil {
			return err
		}
	}
	return vfs.Sync(w.s.Fs, w.s.Layout.Packs())
}

// Close removes whatever was written and not handed to a transaction.
func (w *Writer) Close() {
	if w.file != nil {
		_ = w.file.Close()
	}
	for _, p := range w.packs {
		_ = w.s.Fs.Remove(w.s.Layout.Pack(p.ID) + vfs.TempSuffix)
		_ = w.s.Fs.Remove(w.s.Layout.Pack(p.ID))
	}
}

// Update commits an update that brings no objects.
func (s *Session) Update(ctx context.Context, update *meta.Update, also func(*meta.Tx)) error {
	w := s.NewWriter()
	defer w.Close()
	return w.Commit(ctx, update, also)
}
