package fsdir

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/archive"
	"github.com/ckpt/ckpt/internal/engine"
	"github.com/ckpt/ckpt/internal/meta"
	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/scan"
	"github.com/ckpt/ckpt/internal/vfs"
	"github.com/ckpt/ckpt/store"
)

// ImportOptions adjusts [Handler.Import].
type ImportOptions struct {
	Message string
	// Force lifts [ErrTooLarge], for which all of an archive's content counts as new.
	Force bool
}

// Import makes a checkpoint of dir from a tar archive, plain or compressed with
// gzip or zstd. It touches no file, and does not move the head. Version control's
// folders and devices are left out.
//
// An archive that is cut short, or has an entry that would lead out of the
// directory, gives [store.ErrInvalid], and nothing is stored.
func (h *Handler) Import(ctx context.Context, dir string, r io.Reader, opts ImportOptions) (cp store.Checkpoint, err error) {
	if err := meta.CheckDescription(opts.Message, nil); err != nil {
		return cp, err
	}
	path, err := h.identify(dir)
	if err != nil {
		return cp, err
	}
	// r may be slow, or an export from this store. So the store is entered only
	// once r has begun, and the directory is locked only at the end.
	begun := bufio.NewReader(r)
	if _, err := begun.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return cp, err
	}
	err = h.engine.Do(ctx, func(ctx context.Context, session *engine.Session) error {
		c := &capture{writer: session.NewWriter()}
		defer c.writer.Close()
		if c.Snapshot, err = h.readArchive(ctx, session, c.writer, begun, h.emptyRoot(path), opts); err != nil {
			return fmt.Errorf("the archive is refused: %w", err)
		}
		return h.locked(ctx, session, path, func(op *operation) error {
			c.op = op
			update := op.dir.Next()
			rec := c.describe(update, store.Manual, opts.Message, c.Counts.Files+c.Counts.Symlinks)
			rec.Parent, rec.Branch, rec.Commit, update.Dir.Head = ulid.ULID{}, "", "", op.dir.Head
			if err := c.writer.Commit(ctx, update, nil); err != nil {
				return err
			}
			cp, err = h.store.Get(context.WithoutCancel(ctx), rec.ID)
			return err
		})
	})
	return cp, err
}

// emptyRoot is the top folder of an archive that has no entry for one.
func (h *Handler) emptyRoot(path string) object.Entry {
	root := object.Entry{Type: object.Folder, Perm: 0o755, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), Mtime: time.Now().UnixNano()}
	if info, err := h.fs.Stat(path); err == nil {
		root.Perm = vfs.PermOf(info.Mode())
	}
	return root
}

func (h *Handler) readArchive(ctx context.Context, session *engine.Session, w *engine.Writer, r io.Reader, root object.Entry, opts ImportOptions) (*scan.Snapshot, error) {
	limits, batch, forest := h.limits, w.NewBatch(), object.NewForest(session)
	if opts.Force {
		limits = scan.Limits{}
	}
	put := func(id object.ID, data []byte) error { return cmp.Or(ctx.Err(), batch.Put(ctx, id, data)) }
	tree, err := archive.Read(ctx, r, root, limits, put)
	if err == nil {
		root, err = tree.Seal(forest, put)
	}
	if err != nil {
		return nil, err
	}
	snapshot, err := scan.Of(ctx, forest, root)
	if err != nil {
		return nil, err
	}
	return snapshot, batch.Flush(ctx)
}
