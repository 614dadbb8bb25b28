package resolver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/panics"
)

// build is one run of a factory. It has a goroutine of its own, so that its
// first caller can leave like any other.
type build struct {
	name    string
	done    chan struct{} // closed once handler and err are set
	handler Handler
	err     error
	cancel  context.CancelFunc

	// Guarded by the resolver's lock.
	waiters  int
	givenUp  bool
	waitsFor []*build
}

type buildKey struct{ resolver *Resolver }

// join starts or joins the build for name. leave must be called, and reports
// whether the build had been given up before the caller came.
func (r *Resolver) join(ctx context.Context, name string) (b *build, leave func() bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	b = r.builds[name]
	if b == nil {
		if r.factories[name] == nil {
			return nil, nil, errs.New(errs.ErrNotFound, "there is no handler %q", name)
		}
		b = r.start(ctx, name)
	}
	asker, _ := ctx.Value(buildKey{r}).(*build)
	if asker != nil {
		if chain := b.chainTo(asker); chain != nil {
			return nil, nil, fmt.Errorf("%w: %s", ErrCycle, strings.Join(append(chain, name), " -> "))
		}
		asker.waitsFor = append(asker.waitsFor, b)
	}
	b.waiters++
	givenUp := b.givenUp
	return b, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if asker != nil {
			i := slices.Index(asker.waitsFor, b)
			asker.waitsFor = slices.Delete(asker.waitsFor, i, i+1)
		}
		b.waiters--
		if b.waiters == 0 && !b.finished() {
			b.givenUp = true
			b.cancel()
		}
		return givenUp
	}, nil
}

// chainTo returns the names by which b waits for other, or nil.
func (b *build) chainTo(other *build) []string {
	if b.finished() {
		return nil
	}
	if b == other {
		return []string{b.name}
	}
	for _, next := range b.waitsFor {
		if chain := next.chainTo(other); chain != nil {
			return append([]string{b.name}, chain...)
		}
	}
	return nil
}

func (r *Resolver) start(ctx context.Context, name string) *build {
	b := &build{name: name, done: make(chan struct{})}
	factory := r.factories[name]
	ctx, b.cancel = context.WithCancel(context.WithValue(context.WithoutCancel(ctx), buildKey{r}, b))
	if r.builds == nil {
		r.builds = make(map[string]*build)
	}
	r.builds[name] = b
	go func() {
		var handler Handler
		err := panics.Catch(func() (err error) {
			handler, err = factory(ctx)
			if err != nil {
				return err
			}
			if handler == nil {
				return errors.New("its factory returned none")
			}
			return nil
		})
		r.mu.Lock()
		defer r.mu.Unlock()
		b.handler = handler
		if err != nil {
			b.handler = nil
			b.err = fmt.Errorf("build the handler %q: %w", name, err)
			delete(r.builds, name)
		}
		close(b.done)
	}()
	return b
}

func (b *build) finished() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

func (b *build) wait(ctx context.Context) (Handler, error) {
	select {
	case <-b.done:
	case <-ctx.Done():
	}
	if b.finished() {
		return b.handler, b.err
	}
	return nil, ctx.Err()
}
