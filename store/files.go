package store

import (
	"context"
	"io"
	"path"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/archive"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// Type is what a path stands for.
type Type string

// The types that a checkpoint holds.
const (
	TypeFile    Type = "file"
	TypeFolder  Type = "folder"
	TypeSymlink Type = "symlink"
)

// File is one path that a checkpoint holds.
type File struct {
	Path string `json:"path"`
	Type Type   `json:"type"`
	// Perm is the low twelve bits of a Unix mode.
	Perm     uint32    `json:"perm"`
	UID      uint32    `json:"uid"`
	GID      uint32    `json:"gid"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Target   string    `json:"target,omitempty"` // of a symlink
}

// reading is one path of one checkpoint, within a session.
type reading struct {
	*engine.Session
	forest *object.Forest
	path   string
	entry  *object.Entry
}

func (s *Store) read(ctx context.Context, id ulid.ULID, name string, fn func(context.Context, reading) error) error {
	return s.engine().Do(ctx, func(ctx context.Context, session *engine.Session) error {
		var rec meta.Checkpoint
		err := session.DB.View(ctx, func(tx *meta.Tx) (err error) {
			rec, err = tx.Require(id)
			return err
		})
		if err != nil {
			return err
		}
		r := reading{Session: session, forest: object.NewForest(session), path: path.Clean(name)}
		r.entry, err = r.forest.Find(ctx, rec.Root.Entry(), r.path)
		switch {
		case err != nil:
			return err
		case r.entry.Type == object.Omitted:
			return errs.New(errs.ErrNotFound, "checkpoint %d left out %s: %s", rec.Number, text.Name(r.path), r.entry.Detail)
		case !r.entry.Held():
			return errs.New(errs.ErrNotFound, "checkpoint %d has no %s", rec.Number, text.Name(r.path))
		}
		return fn(ctx, r)
	})
}

// Files returns what a folder of a checkpoint holds, or the one file or symlink
// at path. Here and in [Store.Cat], path is relative to the directory, which
// itself is ".".
func (s *Store) Files(ctx context.Context, id ulid.ULID, path string) ([]File, error) {
	files := []File{}
	add := func(path string, e *object.Entry) {
		if e.Held() {
			files = append(files, File{
				Path: path, Type: Type(e.Type.String()), Perm: e.Perm, UID: e.UID, GID: e.GID,
				Size: e.Size, Modified: time.Unix(0, e.Mtime).UTC(), Target: e.Target,
			})
		}
	}
	err := s.read(ctx, id, path, func(ctx context.Context, r reading) error {
		if r.entry.Leaf() {
			add(r.path, r.entry)
		}
		tree, err := r.forest.Children(ctx, r.entry)
		for i := range tree {
			add(vfs.Join(r.path, tree[i].Name), &tree[i])
		}
		return err
	})
	return files, err
}

// Cat writes a file of a checkpoint to w, or a symlink's target. Each part is
// checked before it is written. w may be slow: the store is not held meanwhile.
func (s *Store) Cat(ctx context.Context, id ulid.ULID, path string, w io.Writer) error {
	var e *object.Entry
	var content *engine.Reader
	err := s.read(ctx, id, path, func(ctx context.Context, r reading) (err error) {
		e = r.entry
		if !e.Leaf() {
			return errs.New(errs.ErrInvalid, "%s is a folder", text.Name(r.path))
		}
		content, err = r.detach(ctx, []object.Pair{{New: e}})
		return err
	})
	if err != nil {
		return err
	}
	defer content.ClosePacks()
	if e.Type == object.Symlink {
		_, err := io.WriteString(w, e.Target)
		return err
	}
	return (&object.Joiner{Loader: content}).Copy(ctx, w, e)
}

// Export writes a checkpoint to w as a tar archive in the POSIX format, with its
// modes, owners, times and hard links. Holes are written as zeros. w may be
// slow: the store is not held meanwhile.
func (s *Store) Export(ctx context.Context, id ulid.ULID, w io.Writer) error {
	var entries []object.Pair
	var content *engine.Reader
	err := s.read(ctx, id, vfs.Root, func(ctx context.Context, r reading) (err error) {
		entries, err = r.forest.Walk(ctx, r.entry)
		if err != nil {
			return err
		}
		content, err = r.detach(ctx, entries)
		return err
	})
	if err != nil {
		return err
	}
	defer content.ClosePacks()
	return archive.Write(ctx, w, entries, content)
}

// detach returns a reader of the files' content that outlives the session.
func (r reading) detach(ctx context.Context, entries []object.Pair) (*engine.Reader, error) {
	var ids []object.ID
	for _, p := range entries {
		if p.New.Type != object.File {
			continue
		}
		err := object.Pieces(ctx, r.Session, p.New, func(piece object.Piece) error {
			ids = append(ids, piece.ID)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return r.Detach(ctx, ids)
}
