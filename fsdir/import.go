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

	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/archive"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/store"
)

// ImportOptions adjusts [Handler.Import].
type ImportOptions struct {
	Message string
	// Force lifts [ErrTooLarge], for which all of an archive's content counts as new.
	Force bool
}

// Import makes a checkpoint of dir from a zip, or from a tar that is plain or compressed with
// gzip, zstd, xz or bzip2. It touches no file, and does not move the head. Version control's
// folders and devices are left out. r may be slow: the store is not held meanwhile.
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
	ctx, stop := progress.Watch(ctx)
	defer stop()
	intake, err := h.engine.NewIntake()
	if err != nil {
		return cp, err
	}
	defer intake.Close()

	// A source that cannot be read at all is not a bad archive.
	begun := bufio.NewReader(r)
	if _, err := begun.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return cp, err
	}
	limits := h.limits
	if opts.Force {
		limits = scan.Limits{}
	}
	sink := intake.NewSink()
	tree, err := archive.Read(ctx, begun, h.emptyRoot(path), limits, putInto(ctx, sink.Put))
	if err != nil {
		return cp, fmt.Errorf("the archive is refused: %w", err)
	}

	err = intake.Finish(ctx, func(ctx context.Context, session *engine.Session, writer *engine.Writer) error {
		snapshot, err := sealArchive(ctx, session, sink, tree)
		if err != nil {
			return err
		}
		path, err := session.Recognize(ctx, h.fs, path)
		if err != nil {
			return err
		}
		return h.enter(ctx, session, path, writing, func(op *operation) error {
			c := &capture{Snapshot: snapshot, op: op, writer: writer, git: new(repo.Saver)}
			update := op.dir.Next()
			rec := c.describe(update, store.Manual, opts.Message, c.Counts.Files+c.Counts.Symlinks)
			rec.Parent = ulid.ULID{}
			rec.Branch = ""
			rec.Commit = ""
			update.Dir.Head = op.dir.Head
			if err := writer.Commit(ctx, meta.Batch{Updates: []*meta.Update{update}}); err != nil {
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

func putInto(ctx context.Context, put func(context.Context, object.ID, []byte) error) object.Put {
	return func(id object.ID, data []byte) error { return cmp.Or(ctx.Err(), put(ctx, id, data)) }
}

// sealArchive stores the folders of an archive whose files are in the sink.
func sealArchive(ctx context.Context, session *engine.Session, sink *engine.Sink, tree *archive.Tree) (*scan.Snapshot, error) {
	forest := object.NewForest(session)
	root, err := tree.Seal(forest, putInto(ctx, sink.PutTree))
	if err != nil {
		return nil, err
	}
	snapshot, err := scan.Of(ctx, forest, root)
	if err != nil {
		return nil, err
	}
	return snapshot, sink.Flush(ctx)
}
