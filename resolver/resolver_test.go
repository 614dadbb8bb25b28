package resolver_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fake is a handler that is only ever compared.
type fake struct{ resolver.Handler }

func instant(context.Context) (resolver.Handler, error) { return new(fake), nil }

func with(t *testing.T, factories map[string]resolver.Factory) *resolver.Resolver {
	r := new(resolver.Resolver)
	for name, factory := range factories {
		require.NoError(t, r.Register(name, factory))
	}
	return r
}

// race starts n resolves, and returns once all are blocked or done.
func race(ctx context.Context, r *resolver.Resolver, name string, n int) (wait func() ([]resolver.Handler, []error)) {
	handlers, errs := make([]resolver.Handler, n), make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { handlers[i], errs[i] = r.Resolve(ctx, name) })
	}
	synctest.Wait()
	return func() ([]resolver.Handler, []error) {
		wg.Wait()
		return handlers, errs
	}
}

func TestAThousandRacingResolvesBuildOneHandler(t *testing.T) {
	var builds atomic.Int64
	r := with(t, map[string]resolver.Factory{"x": func(ctx context.Context) (resolver.Handler, error) {
		builds.Add(1)
		runtime.Gosched()
		return instant(ctx)
	}})
	start, handlers := make(chan struct{}), make([]resolver.Handler, 1000)
	var wg sync.WaitGroup
	for i := range handlers {
		wg.Go(func() {
			<-start
			var err error
			handlers[i], err = r.Resolve(t.Context(), "x")
			assert.NoError(t, err)
		})
	}
	close(start)
	wg.Wait()
	require.EqualValues(t, 1, builds.Load())
	for _, h := range handlers {
		require.Same(t, handlers[0], h)
	}
}

func TestASlowFactoryHoldsUpOnlyItsOwnCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed := make(chan struct{})
		var r *resolver.Resolver
		r = with(t, map[string]resolver.Factory{"quick": instant, "slow": func(ctx context.Context) (resolver.Handler, error) {
			<-proceed
			return r.Resolve(ctx, "late")
		}})
		first, leave := context.WithCancel(t.Context())
		leaver, stayer := race(first, r, "slow", 1), race(t.Context(), r, "slow", 1)

		_, err := r.Resolve(t.Context(), "quick")
		require.NoError(t, err)
		require.NoError(t, r.Register("late", instant))
		leave()
		_, errs := leaver()
		require.ErrorIs(t, errs[0], context.Canceled)

		close(proceed)
		handlers, errs := stayer()
		require.NoError(t, errs[0])
		late, err := r.Resolve(t.Context(), "late")
		require.NoError(t, err)
		require.Same(t, late, handlers[0])
	})
}

func TestAFailureReachesEveryWaiterAndIsNotRemembered(t *testing.T) {
	for want, fail := range map[string]func() error{
		"broken":        func() error { return errors.New("broken") },
		"panic: boom":   func() error { panic("boom") },
		"Goexit":        func() error { runtime.Goexit(); return nil },
		"returned none": func() error { return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			proceed, builds := make(chan struct{}), 0
			r := with(t, map[string]resolver.Factory{"x": func(ctx context.Context) (resolver.Handler, error) {
				<-proceed
				if builds++; builds == 1 {
					return nil, fail()
				}
				return instant(ctx)
			}})
			wait := race(t.Context(), r, "x", 20)
			close(proceed)
			_, errs := wait()
			for _, err := range errs {
				require.ErrorContains(t, err, want)
			}
			_, err := r.Resolve(t.Context(), "x")
			require.NoError(t, err)
		})
	}
}

func TestABuildThatEveryoneLeftIsCancelledAndTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed, builds := make(chan struct{}), 0
		r := with(t, map[string]resolver.Factory{"x": func(ctx context.Context) (resolver.Handler, error) {
			builds++
			<-proceed
			return new(fake), ctx.Err()
		}})
		ctx, cancel := context.WithCancel(t.Context())
		leaver := race(ctx, r, "x", 1)
		cancel()
		leaver()
		newcomer := race(t.Context(), r, "x", 1)
		close(proceed)
		_, errs := newcomer()
		require.NoError(t, errs[0])
		require.Equal(t, 2, builds)
	})
}

func TestACycleIsAnErrorFromWhicheverEndsItIsEntered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed := make(chan struct{})
		var r *resolver.Resolver
		needs := func(other string) resolver.Factory {
			return func(ctx context.Context) (resolver.Handler, error) {
				<-proceed
				return r.Resolve(ctx, other)
			}
		}
		r = with(t, map[string]resolver.Factory{"self": needs("self"), "a": needs("b"), "b": needs("c"), "c": needs("a")})
		waits := []func() ([]resolver.Handler, []error){race(t.Context(), r, "a", 2), race(t.Context(), r, "b", 2), race(t.Context(), r, "c", 2)}
		close(proceed)
		for _, wait := range waits {
			_, errs := wait()
			require.ErrorIs(t, errs[0], resolver.ErrCycle)
			require.ErrorIs(t, errs[1], resolver.ErrCycle)
		}
		_, err := r.Resolve(t.Context(), "self")
		require.ErrorContains(t, err, "self -> self")
	})
}

func TestAnUnknownNameListsTheKnownOnes(t *testing.T) {
	_, err := with(t, map[string]resolver.Factory{"b": instant, "a": instant}).Resolve(t.Context(), "c")
	require.ErrorIs(t, err, store.ErrNotFound)
	require.EqualError(t, err, `there is no handler "c"; the known ones are: a, b`)
}

func TestRegisterRefusesWhatIsTakenOrEmpty(t *testing.T) {
	r := with(t, map[string]resolver.Factory{"a": instant})
	require.ErrorIs(t, r.Register("a", instant), store.ErrExists)
	require.ErrorIs(t, r.Register("", instant), store.ErrInvalid)
	require.ErrorIs(t, r.Register("b", nil), store.ErrInvalid)
}
