package lock

import (
	"context"
	"errors"
	"io/fs"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// Prepare makes a folder for Subtree if there is none. Its error is sys.Denied
// if locks cannot be made there.
func Prepare(folder string) error {
	if err := sys.MayWrite(folder); err != nil {
		return err
	}
	// A sandbox's refusal shows in no mode bits, so a file is really opened. Every
	// subtree lock needs this one anyway.
	top := fileOf(folder, "/")
	f, err := sys.OpenLockFile(top)
	if errors.Is(err, fs.ErrNotExist) {
		// The folders are made durably, since one of the missing parents may be a new
		// store.
		if err := vfs.MkdirAll(vfs.OwnerFs{}, folder, 0o700); err != nil {
			return err
		}
		f, err = sys.OpenLockFile(top)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Denied()
}

// Visit shares the lock at path, for a reader who may not write. It makes no
// file, and does without one that is missing or that it may not open. The same
// files may be writable for someone else, who is then kept out as usual.
func Visit(ctx context.Context, path string) (Release, error) {
	// On NFS, a file that is open only for reading cannot be locked exclusively.
	gate, err := shareExisting(ctx, path+gateSuffix)
	if err != nil {
		return nil, err
	}
	defer gate()
	return shareExisting(ctx, path)
}

func shareExisting(ctx context.Context, path string) (Release, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := sys.OpenExistingLockFile(path, false)
	if unavailable(err) {
		return func() {}, nil
	}
	if err != nil {
		return nil, err
	}
	return wait(ctx, f, Shared)
}

// unavailable reports whether a lock file is missing or forbidden.
func unavailable(err error) bool { return errors.Is(err, fs.ErrNotExist) || sys.Denied(err) }
