// Package resolver turns a name, such as "fs-directory", into exactly one
// [Handler], however many goroutines ask at once.
package resolver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/fsdir/gitcheckout"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/store"
)

// Handler makes and restores the checkpoints of a kind of directory. Its methods
// are documented at [fsdir.Handler], and must be safe for concurrent use.
//
// One of your own is an [fsdir.Handler] made with [fsdir.WithName] and perhaps
// [fsdir.WithFilter], or wraps one. That name is what a directory remembers.
type Handler interface {
	Create(ctx context.Context, dir string, opts fsdir.CreateOptions) (fsdir.CreateResult, error)
	Rollback(ctx context.Context, dir string, id ulid.ULID, opts fsdir.RollbackOptions) (fsdir.RollbackResult, error)
	Undo(ctx context.Context, dir string, opts fsdir.UndoOptions) (fsdir.RollbackResult, error)
	Merge(ctx context.Context, dir string, branches []fsdir.Branch, opts fsdir.MergeOptions) (fsdir.RollbackResult, error)
	Compare(ctx context.Context, dir string, from ulid.ULID, opts fsdir.CompareOptions) (fsdir.CompareResult, error)
	Fork(ctx context.Context, id ulid.ULID, newDir string) (fsdir.RollbackResult, error)
	Discard(ctx context.Context, dir string, id ulid.ULID) error
}

// Factory builds a handler. It may resolve other names, and must pass ctx
// on when it does. ctx ends when every caller has stopped waiting.
type Factory func(ctx context.Context) (Handler, error)

// ErrCycle means that factories wait for each other.
var ErrCycle = errors.New("handlers depend on each other")

// Resolver is a registry of factories, and of the handlers that they have built.
// It is safe for concurrent use. The zero value knows no name.
type Resolver struct {
	mu        sync.Mutex
	factories map[string]Factory
	builds    map[string]*build // under way, or successful
}

// New returns a resolver that knows [fsdir.Name] and [gitcheckout.Name].
func New(st *store.Store) *Resolver {
	return &Resolver{factories: map[string]Factory{
		fsdir.Name:       func(context.Context) (Handler, error) { return fsdir.New(st), nil },
		gitcheckout.Name: func(context.Context) (Handler, error) { return gitcheckout.New(st), nil },
	}}
}

// Register adds a name. One that is taken gives [store.ErrExists].
func (r *Resolver) Register(name string, factory Factory) error {
	if name == "" || factory == nil {
		return errs.New(errs.ErrInvalid, "a handler needs a name and a factory")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.factories[name] != nil {
		return errs.New(errs.ErrExists, "the handler %q is already registered", name)
	}
	if r.factories == nil {
		r.factories = make(map[string]Factory)
	}
	r.factories[name] = factory
	return nil
}

// Names returns the registered names, sorted.
func (r *Resolver) Names() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.factories))
}

// Resolve returns the handler for name, and builds it on first use. Callers that
// race share one run of the factory, and its outcome. An error or a panic is not
// remembered: the next call tries again. An unknown name gives [store.ErrNotFound].
func (r *Resolver) Resolve(ctx context.Context, name string) (Handler, error) {
	for {
		b, leave, err := r.join(ctx, name)
		if errors.Is(err, errs.ErrNotFound) {
			err = fmt.Errorf("%w; the known ones are: %s", err, strings.Join(r.Names(), ", "))
		}
		if err != nil {
			return nil, err
		}
		handler, err := b.wait(ctx)
		// If the build had been cancelled before this caller came, its failure says
		// nothing about the factory, so another is started.
		if givenUp := leave(); err == nil || !givenUp || ctx.Err() != nil {
			return handler, err
		}
	}
}
