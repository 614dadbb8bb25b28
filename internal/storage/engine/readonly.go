package engine

import (
	"context"
	"io/fs"
	"os"
	"sync"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/storage/lock"
)

// ReadOnly reports whether the store cannot be written, wholly or in part. Such
// a session reads as any other, and refuses every write. Its locks are only
// those that it could get: LockDir succeeds, but may keep nobody out.
func (s *Session) ReadOnly() bool { return s.DB.Writable() != nil }

// Writable fails, with the cause, if the store is read-only. It is for work that
// would do something else before its first write to the store.
func (e *Engine) Writable() error { return e.layout.Prepare() }

// lock takes the store's lock. A read-only store can only be shared, and then
// nothing is written until the release.
func (e *Engine) lock(ctx context.Context, mode lock.Mode) (lock.Release, error) {
	cause := e.layout.Prepare()
	if cause == nil {
		return lock.Acquire(ctx, e.layout.StoreLock(), mode)
	}
	if mode == lock.Exclusive || !sys.Denied(cause) {
		return nil, cause
	}
	release, err := lock.Visit(ctx, e.layout.StoreLock())
	if err != nil {
		return nil, err
	}
	allow := e.fs.forbid(cause)
	return func() {
		allow()
		release()
	}, nil
}

// guardedFs is the filesystem of the packs and caches. It refuses to change them
// while a session may lack its locks, even if the disk would allow it. The
// database asks it too.
type guardedFs struct {
	afero.Fs

	mu       sync.Mutex
	sessions int   // that found the store read-only, and are still under way
	cause    error // nil if there are none
}

// forbid makes writes fail with cause, until allow is called.
func (g *guardedFs) forbid(cause error) (allow func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sessions++
	g.cause = cause
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.sessions--
		if g.sessions == 0 {
			g.cause = nil
		}
	}
}

// Writable returns why nothing may be written, or nil.
func (g *guardedFs) Writable() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.cause
}

// WrapCommit lets a filesystem that injects faults take part in commits.
func (g *guardedFs) WrapCommit(commit func() error) error {
	if inner, ok := g.Fs.(interface{ WrapCommit(func() error) error }); ok {
		return inner.WrapCommit(commit)
	}
	return commit()
}

// OpenFile, Mkdir, Rename and Remove are the only ways in which a store is changed.
func (g *guardedFs) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	if err := g.Writable(); err != nil && flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE) != 0 {
		return nil, err
	}
	return g.Fs.OpenFile(name, flag, perm)
}

func (g *guardedFs) Mkdir(name string, perm fs.FileMode) error {
	if err := g.Writable(); err != nil {
		return err
	}
	return g.Fs.Mkdir(name, perm)
}

func (g *guardedFs) Rename(from, to string) error {
	if err := g.Writable(); err != nil {
		return err
	}
	return g.Fs.Rename(from, to)
}

func (g *guardedFs) Remove(name string) error {
	if err := g.Writable(); err != nil {
		return err
	}
	return g.Fs.Remove(name)
}
