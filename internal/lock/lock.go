// Package lock provides fair, cancellable locks that hold across goroutines
// and processes alike.
package lock

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"lukechampine.com/blake3"

	"github.com/ckpt/ckpt/internal/sys"
)

// Mode says whom a lock keeps out.
type Mode bool

// Any number may hold a lock Shared, or one Exclusive.
const (
	Shared    Mode = false
	Exclusive Mode = true
)

const gateSuffix = ".gate"

// Release gives a lock up. It must be called exactly once.
type Release func()

// Acquire takes the lock whose file is at path.
//
// A flock alone lets a busy process take it again and again, and lets readers
// starve a writer. So everyone first passes a gate, and holds it while waiting:
// whoever lets the lock go must queue behind the one who is next.
func Acquire(ctx context.Context, path string, mode Mode) (Release, error) {
	gate, err := flock(ctx, path+gateSuffix, Exclusive)
	if err != nil {
		return nil, err
	}
	defer gate()
	return flock(ctx, path, mode)
}

func flock(ctx context.Context, path string, mode Mode) (Release, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := sys.OpenLockFile(path)
	if err != nil {
		return nil, err
	}
	held, err := f.TryLock(bool(mode))
	if err == nil && !held {
		// The kernel's wait cannot be cancelled. A waiter that nobody listens
		// to any more lets go as soon as its turn comes.
		outcome := make(chan error)
		go func() {
			select {
			case outcome <- f.Lock(bool(mode)):
			case <-ctx.Done():
				f.Close()
			}
		}()
		select {
		case err = <-outcome:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return f.Close, nil
}

// Token takes a lock that only shows its holder to be alive, if it is free. The
// file and its folder are made for it, and the file is removed on release.
func Token(path string) (release Release, held bool, err error) {
	f, err := sys.OpenLockFile(path)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		f, err = sys.OpenLockFile(path)
	}
	if err != nil {
		return nil, false, err
	}
	if held, err = f.TryLock(true); !held {
		f.Close()
		return nil, false, err
	}
	if f.Unlinked() { // by a holder who let go just now
		f.Close()
		return Token(path)
	}
	return func() {
		_ = os.Remove(path)
		f.Close()
	}, true, nil
}

// Held reports whether someone holds the token at path.
func Held(path string) bool { return refused(path, Shared) }

// Busy reports whether anyone holds the lock at path, in any mode.
func Busy(path string) bool { return refused(path, Exclusive) }

// Awaited reports whether someone waits for the lock at path.
func Awaited(path string) bool { return Held(path + gateSuffix) }

func refused(path string, mode Mode) bool {
	f, err := sys.OpenExistingLockFile(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	free, _ := f.TryLock(bool(mode))
	return !free
}

// Subtree locks the absolute path dir against itself, its ancestors and its
// descendants, with lock files kept in folder. It shares each ancestor's lock,
// from the top down, and takes its own exclusively.
func Subtree(ctx context.Context, folder, dir string) (Release, error) {
	return subtree(ctx, folder, dir, Acquire)
}

// SubtreeAhead is Subtree for a caller whose own ancestor holds another subtree.
// It passes the gates, where someone who waits for that ancestor may stand.
func SubtreeAhead(ctx context.Context, folder, dir string) (Release, error) {
	return subtree(ctx, folder, dir, flock)
}

func subtree(ctx context.Context, folder, dir string, acquire func(context.Context, string, Mode) (Release, error)) (Release, error) {
	paths := []string{dir}
	for path := dir; path != filepath.Dir(path); {
		path = filepath.Dir(path)
		paths = append(paths, path)
	}
	var held []Release
	release := func() {
		for _, release := range slices.Backward(held) {
			release()
		}
	}
	for _, path := range slices.Backward(paths) {
		sum := blake3.Sum256([]byte(path))
		next, err := acquire(ctx, filepath.Join(folder, hex.EncodeToString(sum[:16])), path == dir)
		if err != nil {
			release()
			return nil, err
		}
		held = append(held, next)
	}
	return release, nil
}
