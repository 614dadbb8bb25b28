package engine

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// Session is one operation's hold on the store. While it lasts, no object is
// collected or moved. So it must not wait for a pipe or a network: see [Intake]
// and [Reader.Detach]. It is safe for concurrent use.
type Session struct {
	Layout layout.Store
	Fs     afero.Fs
	DB     meta.DB
	*Reader

	engine *Engine
}

// Do runs op in a session that shares the store. Under the context that op is
// given, Do joins that session.
func (e *Engine) Do(ctx context.Context, op func(context.Context, *Session) error) error {
	s, held := e.heldSession(ctx)
	if held && s.engine == e {
		return op(ctx, s)
	}
	if held { // through another Store on the same folder, whose lock serves this one too
		return e.inNewSession(ctx, op)
	}
	return e.run(ctx, lock.Shared, func(ctx context.Context, s *Session) error {
		if err := s.CheckFormat(); err != nil {
			return err
		}
		return op(ctx, s)
	})
}

// Alone runs op once nobody else uses the store, and keeps all others out. It
// leaves CheckFormat to op, which may be about to repair the format.
func (e *Engine) Alone(ctx context.Context, op func(context.Context, *Session) error) error {
	return e.run(ctx, lock.Exclusive, op)
}

// WhileIdle is Alone for work that gives way. If the store is in use, or as soon
// as someone comes to wait for it, op's context ends and the error is ErrInUse.
func (e *Engine) WhileIdle(ctx context.Context, op func(context.Context, *Session) error) error {
	const poll = 2 * time.Millisecond
	busy := errs.New(errs.ErrInUse, "the store is in use")
	if lock.Busy(e.layout.StoreLock()) {
		return busy
	}
	ctx, giveWay := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer giveWay(nil)
	// Someone may have taken the store since the check above. To wait for them would
	// keep everyone else waiting behind us, so that wait is cut short.
	waiting := time.AfterFunc(50*poll, func() { giveWay(busy) })
	err := e.Alone(ctx, func(ctx context.Context, s *Session) error {
		waiting.Stop()
		watcher.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(poll) {
				if lock.Awaited(e.layout.StoreLock()) {
					giveWay(busy)
				}
			}
		})
		if err := s.CheckFormat(); err != nil {
			return err
		}
		return op(ctx, s)
	})
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

// View runs fn in a session of one reading transaction.
func (e *Engine) View(ctx context.Context, fn func(*meta.Tx) error) error {
	return e.Do(ctx, func(ctx context.Context, s *Session) error { return s.DB.View(ctx, fn) })
}

// Read is View for the owner of a bucket.
func (e *Engine) Read(ctx context.Context, fn func(meta.Records) error) error {
	return e.View(ctx, func(tx *meta.Tx) error { return fn(tx.Records()) })
}

// Commit makes changes in a session of their own.
func (e *Engine) Commit(ctx context.Context, changes ...meta.Change) error {
	return e.Decide(ctx, func(meta.Records) ([]meta.Change, error) { return changes, nil })
}

// Decide is meta.DB.Decide in a session of its own. On a full disk it asks twice.
func (e *Engine) Decide(ctx context.Context, decide func(meta.Records) ([]meta.Change, error)) error {
	return e.Do(ctx, func(ctx context.Context, s *Session) error {
		return s.WithReserve(func(bool) error { return s.DB.Decide(ctx, decide) })
	})
}

func (e *Engine) run(ctx context.Context, mode lock.Mode, op func(context.Context, *Session) error) error {
	if e.closed.Load() {
		return errs.ErrClosed
	}
	ctx, stop := progress.Watch(ctx)
	defer stop()
	progress.Begin(ctx, "waiting", 0, 0)
	release, err := e.lock(ctx, mode)
	if err != nil {
		return err
	}
	defer release()
	return e.inNewSession(ctx, op)
}

func (e *Engine) inNewSession(ctx context.Context, op func(context.Context, *Session) error) error {
	s := e.newSession()
	defer s.ClosePacks()
	return op(e.withSession(ctx, s), s)
}

func (e *Engine) newSession() *Session {
	db := meta.New(e.layout, e.fs)
	return &Session{Layout: e.layout, Fs: e.fs, DB: db, Reader: newReader(e.layout, e.fs, db), engine: e}
}

// CheckFormat fails unless the store still has the current format: another
// ckpt may have upgraded it since it was opened.
func (s *Session) CheckFormat() error {
	version, err := s.engine.formats.Version(string(s.Layout))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errs.Damaged("%s is missing", s.Layout.Format())
	case err == nil && version != s.engine.formats.Current() && !s.engine.readsInPlace():
		return errs.Damaged("format %d could not be upgraded when the store was opened", version)
	}
	return err
}

// LockDir waits until nobody works on the directory at a canonical path, on an
// ancestor of it, or on a descendant.
func (s *Session) LockDir(ctx context.Context, path string) (lock.Release, error) {
	if s.holdsDir(ctx, path) {
		return func() {}, nil
	}
	return lock.Subtree(ctx, s.Layout.DirLocks(), path)
}

// HoldDir runs fn with a directory locked. Under the context that fn is given,
// one call at a time may lock that very directory again.
func (s *Session) HoldDir(ctx context.Context, path string, fn func(context.Context) error) error {
	release, err := s.LockDir(ctx, path)
	if err != nil {
		return err
	}
	defer release()
	return fn(s.withDir(ctx, path))
}
