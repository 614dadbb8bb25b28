package fsdir_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

type call struct {
	verb string
	id   ulid.ULID
}

type reply struct {
	found  bool
	id     ulid.ULID
	number uint64
	parent ulid.ULID
	listed []ulid.ULID // oldest first
}

// history is the sequential specification of a directory that nobody edits.
type history struct {
	live []reply // oldest first
	head ulid.ULID
	last uint64
}

func (h history) find(id ulid.ULID) int {
	return slices.IndexFunc(h.live, func(r reply) bool { return r.id == id })
}

func (h history) step(in call, out reply) (bool, history) {
	i := h.find(in.id)
	switch {
	case in.verb == "create":
		return out.number == h.last+1 && out.parent == h.head, history{append(slices.Clone(h.live), out), out.id, h.last + 1}
	case in.verb == "list":
		return out.id == h.head && slices.EqualFunc(h.live, out.listed, func(r reply, id ulid.ULID) bool { return r.id == id }), h
	case i < 0:
		return !out.found, h
	case in.verb == "rollback":
		h.head = in.id
		return out.found, h
	}
	parent := h.live[i].parent
	h.live = slices.Delete(slices.Clone(h.live), i, i+1)
	switch {
	case h.head != in.id:
	case h.find(parent) >= 0:
		h.head = parent
	case len(h.live) > 0:
		h.head = h.live[max(i-1, 0)].id
	default:
		h.head = ulid.ULID{}
	}
	return out.found, h
}

var historyModel = porcupine.Model{
	Init: func() any { return history{} },
	Step: func(state, in, out any) (bool, any) { return state.(history).step(in.(call), out.(reply)) },
	Equal: func(a, b any) bool {
		x, y := a.(history), b.(history)
		return x.head == y.head && x.last == y.last && slices.EqualFunc(x.live, y.live, func(p, q reply) bool { return p.id == q.id })
	},
}

func perform(t *testing.T, h *fsdir.Handler, dir string, in call) (out reply) {
	var err error
	switch in.verb {
	case "create":
		var cp fsdir.CreateResult
		cp, err = h.Create(t.Context(), dir, fsdir.CreateOptions{})
		out = reply{id: cp.ID, number: cp.Number, parent: cp.Parent}
	case "rollback":
		_, err = h.Rollback(t.Context(), dir, in.id, fsdir.RollbackOptions{})
	case "discard":
		err = h.Discard(t.Context(), dir, in.id)
	case "list":
		var all []store.Checkpoint
		all, err = h.List(t.Context(), dir)
		for _, cp := range slices.Backward(all) {
			out.listed = append(out.listed, cp.ID)
			if cp.Head {
				out.id = cp.ID
			}
		}
	}
	out.found = !errors.Is(err, store.ErrNotFound)
	if out.found {
		assert.NoError(t, err)
	}
	return out
}

// recorder notes the calls that race on one directory.
type recorder struct {
	dir        string
	clock      atomic.Int64
	mu         sync.Mutex
	made       []ulid.ULID
	operations []porcupine.Operation
}

func (r *recorder) randomCall(t *testing.T, h *fsdir.Handler, rng *rand.Rand) {
	in := call{verb: "create"}
	r.mu.Lock()
	if n := len(r.made); n > 0 {
		in = call{[]string{"create", "create", "rollback", "discard", "list"}[rng.IntN(5)], r.made[max(0, n-1-rng.IntN(4))]}
	}
	r.mu.Unlock()

	began := r.clock.Add(1)
	out := perform(t, h, r.dir, in)
	ended := r.clock.Add(1)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.operations = append(r.operations, porcupine.Operation{Input: in, Call: began, Output: out, Return: ended})
	if in.verb == "create" {
		r.made = append(r.made, out.id)
	}
}

// handlers returns three that share nothing but the store's folder.
func (f *fixture) handlers() []*fsdir.Handler {
	second, err := store.Open(f.st.Path())
	require.NoError(f.t, err)
	return []*fsdir.Handler{f.h, fsdir.New(f.st), fsdir.New(second)}
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	for _, dirs := range []int{1, 4} {
		f := onDisk(t)
		handlers, recorders := f.handlers(), make([]recorder, dirs)
		for d := range recorders {
			f.Write(fmt.Sprint(d, "/file"), "content")
			recorders[d].dir = f.At(fmt.Sprint(d))
		}
		var wg sync.WaitGroup
		for client := range 12 {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(1, uint64(client)))
				for range 15 {
					recorders[client%dirs].randomCall(t, handlers[client%len(handlers)], rng)
				}
			})
		}
		wg.Wait()
		for d := range recorders {
			operations := recorders[d].operations
			require.True(t, porcupine.CheckOperations(historyModel, operations))

			// The check can fail: without its first checkpoint, a history is wrong.
			first := slices.IndexFunc(operations, func(op porcupine.Operation) bool { return op.Output.(reply).number == 1 })
			require.False(t, porcupine.CheckOperations(historyModel, slices.Delete(operations, first, first+1)))
		}
	}
}

func TestRacingRollbacksNeverShowAMixedState(t *testing.T) {
	f := onDisk(t)
	var states []fsdir.CreateResult
	for state := range 3 {
		for _, path := range []string{"a", "sub/b", "sub/c"} {
			f.Write(path, strings.Repeat("x", state+1))
		}
		states = append(states, f.save())
	}
	handlers := f.handlers()
	var wg sync.WaitGroup
	for client := range 9 {
		wg.Go(func() {
			h := handlers[client%len(handlers)]
			for i := range 6 {
				res, err := h.Rollback(t.Context(), f.Path, states[(client+i)%len(states)].ID, fsdir.RollbackOptions{})
				assert.NoError(t, err)
				assert.Empty(t, res.Left)

				// An ancestor, the directory itself and a descendant.
				cp, err := h.Create(t.Context(), f.At([]string{"..", ".", "sub"}[i%3]), fsdir.CreateOptions{})
				assert.NoError(t, err)
				assert.Zero(t, cp.Counts.Bytes%int64(cp.Counts.Files), "files of two states")
				assert.Empty(t, cp.Recovered, "a live rollback was taken for a dead one")
				assert.NoError(t, h.Discard(t.Context(), cp.Dir, cp.ID))
			}
		})
	}
	wg.Wait()
}

func TestEveryHandlerSeesACheckpointAtOnce(t *testing.T) {
	f := onDisk(t)
	handlers := f.handlers()
	for i, maker := range handlers {
		f.Write("a", fmt.Sprint(i))
		cp, err := maker.Create(t.Context(), f.Path, fsdir.CreateOptions{})
		require.NoError(t, err)
		for _, other := range handlers {
			f.Remove("a")
			_, err := other.Rollback(t.Context(), f.Path, cp.ID, fsdir.RollbackOptions{})
			require.NoError(t, err)
			require.Equal(t, fmt.Sprint(i), f.Read("a"))
		}
	}
}
