// Package store keeps the checkpoints of any number of directories: their
// records in bbolt transactions, and their content, deduplicated, in packs.
// A handler such as [github.com/ckpt/ckpt/fsdir] makes and restores
// them.
//
// A [Store] holds no lock and remembers nothing between calls. Any number of
// goroutines, Stores and processes may use one folder, and each sees a change
// as soon as the call that made it has returned.
//
// A directory may be named by any spelling: relative paths and symlinks resolve
// on the real disk. One on another filesystem is named as in [Checkpoint.Dir].
package store

import (
	"context"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/migrations"
)

// Store is an open store, from [Open]. It has no exported fields, and is safe for
// concurrent use.
type Store struct{ handle }

// handle is embedded under this name so that it is no exported field.
type handle = engine.Handle

func (s *Store) engine() *engine.Engine { return engine.Of(s) }

// Option changes how [Open] works.
type Option func(*options)

type options struct{ fs afero.Fs }

// WithFs keeps the packs on fs, under the store's path. The database and the
// locks always lie in the real folder.
func WithFs(fs afero.Fs) Option { return func(o *options) { o.fs = fs } }

// Open opens the store in dir. It makes one if there is none, and upgrades one
// of an older format. A newer format gives a
// [*github.com/ckpt/ckpt/migrations.NewerError]. Damage is reported by
// the calls that meet it, not by Open.
func Open(dir string, opts ...Option) (*Store, error) {
	o := options{fs: afero.NewOsFs()}
	for _, opt := range opts {
		opt(&o)
	}
	formats := engine.Formats{Current: migrations.Current, Version: migrations.Version, Upgrade: migrations.Run}
	e, err := engine.Open(context.Background(), dir, o.fs, formats)
	if err != nil {
		return nil, err
	}
	return &Store{engine.NewHandle(e)}, nil
}

// Path returns the store's folder.
func (s *Store) Path() string { return s.engine().Path() }

// Close makes later calls fail with [ErrClosed]. Calls under way run to their end.
func (s *Store) Close() error {
	s.engine().Close()
	return nil
}
