package a2a_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ckpt/ckpt/a2a"
	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type obj = map[string]any

type none struct{}

// world is a store, and a facade whose root and default directory is work.
type world struct {
	*a2a.Facade
	t         *testing.T
	top, work testkit.Dir
	store     *store.Store
	handlers  *resolver.Resolver
}

func newWorld(t *testing.T, plans ...agent.Plan) *world {
	top := testkit.TempDir(t)
	top.Write("work/file", "one")
	w := world{t: t, top: top, work: top.Sub("work")}
	return w.open("store", plans...)
}

// open returns the same directories with the store that is at path.
func (w world) open(path string, plans ...agent.Plan) *world {
	st, err := store.Open(w.top.At(path))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { require.NoError(w.t, st.Close()) })
	w.store, w.handlers = st, resolver.New(st)
	return w.rooted("work", plans...)
}

// rooted returns another facade on the same store.
func (w world) rooted(root string, plans ...agent.Plan) *world {
	w.top.Mkdir(root)
	w.work = w.top.Sub(root)
	var err error
	w.Facade, err = a2a.New(w.store, w.handlers, a2a.Options{Roots: []string{w.work.Path}, Dir: w.work.Path, Plans: plans})
	require.NoError(w.t, err)
	return &w
}

func encode(t *testing.T, v any) json.RawMessage {
	encoded, err := json.Marshal(v)
	require.NoError(t, err)
	return encoded
}

func decode[R any](t *testing.T, encoded json.RawMessage) (result R) {
	t.Helper()
	require.NoError(t, json.Unmarshal(encoded, &result))
	return result
}

func do[R any](w *world, operation string, params obj) R {
	w.t.Helper()
	result, err := w.Dispatch(w.t.Context(), operation, encode(w.t, params))
	require.NoError(w.t, err)
	return decode[R](w.t, result)
}

func (w *world) create(params obj) fsdir.CreateResult {
	w.t.Helper()
	return do[fsdir.CreateResult](w, "checkpoint.create", params)
}

func (w *world) list() []store.Checkpoint { return do[[]store.Checkpoint](w, "checkpoint.list", nil) }

// fails requires an error with that code, and returns it and the result beside it.
func (w *world) fails(code a2a.Code, operation string, params obj) (json.RawMessage, a2a.Error) {
	w.t.Helper()
	result, err := w.Dispatch(w.t.Context(), operation, encode(w.t, params))
	var failure *a2a.Error
	require.ErrorAs(w.t, err, &failure, "%s %v", operation, params)
	require.Equal(w.t, code, failure.Code, "%v: %v", params, err)
	require.Equal(w.t, operation, failure.Operation)
	return result, *failure
}

func service[R any](name string, fn func(context.Context) (R, error)) a2a.Service {
	return a2a.NewService(a2a.Operation{Name: name}, func(ctx context.Context, _ none) (R, error) { return fn(ctx) })
}

func answers(name string) a2a.Service {
	return service(name, func(context.Context) (string, error) { return name, nil })
}

// latch holds work up until the test releases it.
type latch struct{ entered, release chan none }

func newLatch() latch { return latch{make(chan none, 100), make(chan none)} }

func (l latch) wait(ctx context.Context) error {
	l.entered <- none{}
	select {
	case <-l.release:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// slow registers the operation "slow", which answers "late" once it is released.
func (w *world) slow() latch {
	l := newLatch()
	require.NoError(w.t, w.RegisterService(service("slow", func(ctx context.Context) (string, error) { return "late", l.wait(ctx) })))
	return l
}

// plan is named "two". Its second step writes the file "second", and then waits.
func (l latch) plan() agent.Plan {
	return agent.Plan{Name: "two", Steps: []agent.Step{
		{Name: "first", Run: "echo hello; echo 1 > first"},
		{Name: "second", Func: func(ctx context.Context, dir string, _ io.Writer) error {
			if err := os.WriteFile(filepath.Join(dir, "second"), nil, 0o644); err != nil {
				return err
			}
			return l.wait(ctx)
		}},
	}}
}
