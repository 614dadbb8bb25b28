package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

func addMark(old []byte, _ bool) ([]byte, error) { return append(old, '+'), nil }

func TestMemoryKeepsKeysAndValues(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	for _, key := range []string{"b", "\x00\xff", "gone", "a"} {
		f.set(key, "first")
	}
	f.set("a", "second")
	require.NoError(t, f.memory.Set(ctx, "b", nil))
	require.NoError(t, f.memory.Delete(ctx, "gone"))
	require.NoError(t, f.memory.Delete(ctx, "never there"))

	keys, err := f.memory.Keys(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"\x00\xff", "a", "b"}, keys)
	require.Equal(t, map[string]string{"\x00\xff": "first", "a": "second", "b": ""}, f.recall())
	for _, key := range []string{"gone", ""} {
		_, ok, err := f.memory.Get(ctx, key)
		require.NoError(t, err)
		require.False(t, ok)
	}
}

func TestMemoryStatesAndEnforcesItsLimits(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	for _, name := range []string{"", strings.Repeat("n", 129), "a\x00b", "\xff"} {
		_, err := agent.NewMemory(f.st, name)
		require.ErrorIs(t, err, store.ErrInvalid)
	}
	m, key, value := f.memoryNamed(strings.Repeat("n", 128)), strings.Repeat("k", 1024), testkit.Noise(1, 1<<20)
	require.NoError(t, m.Set(ctx, key, []byte(value)))
	require.ErrorIs(t, m.Set(ctx, "", nil), store.ErrInvalid)
	require.ErrorIs(t, m.Set(ctx, key+"k", nil), store.ErrInvalid)
	require.ErrorIs(t, m.Set(ctx, key, []byte(value+"v")), store.ErrInvalid)
	require.ErrorIs(t, m.Update(ctx, key, addMark), store.ErrInvalid)
	require.Equal(t, map[string]string{key: value}, contents(t, m))
}

func TestMemoriesOfDifferentNamesAreApart(t *testing.T) {
	f := newFixture(t)
	a, ab := f.memoryNamed("a"), f.memoryNamed("ab")
	require.NoError(t, a.Set(t.Context(), "bc", []byte("1")))
	require.NoError(t, ab.Set(t.Context(), "c", []byte("2")))
	require.Equal(t, map[string]string{"bc": "1"}, contents(t, a))
	require.Equal(t, map[string]string{"c": "2"}, contents(t, ab))
}

func TestUpdateIsAtomicAcrossGoroutinesAndStores(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	views := []*agent.Memory{f.memory, f.reopen().memory}
	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			for range 5 {
				assert.NoError(t, views[i%2].Update(t.Context(), "count", addMark))
			}
		})
	}
	all.Wait()
	require.Len(t, f.recall()["count"], 60)
}

func TestUpdateStartsOverIfAnotherWriteComesFirst(t *testing.T) {
	f := newFixture(t)
	var existed []bool
	require.NoError(t, f.memory.Update(t.Context(), "key", func(old []byte, ok bool) ([]byte, error) {
		existed = append(existed, ok)
		if !ok {
			f.set("key", "") // an empty value is not the same as none
		}
		return addMark(old, ok)
	}))
	require.Equal(t, []bool{false, true}, existed)
	require.Equal(t, "+", f.recall()["key"])
}

func TestUpdateMayChangeTheOldValueInPlaceOrFail(t *testing.T) {
	f := newFixture(t)
	f.set("key", "a")
	for _, want := range []error{errStep, nil} {
		require.ErrorIs(t, f.memory.Update(t.Context(), "key", func(old []byte, _ bool) ([]byte, error) {
			old[0]++
			return old, want
		}), want)
	}
	require.Equal(t, "b", f.recall()["key"])
}

func TestUpdateIsNotRepeatedAfterACommitThatFailedButTookEffect(t *testing.T) {
	f := newFixture(t)
	f.disk.onCommit = func(commit func() error) error {
		f.disk.onCommit = nil
		return errors.Join(commit(), syscall.ENOSPC)
	}
	require.Error(t, f.memory.Update(t.Context(), "key", addMark))
	require.Equal(t, "+", f.recall()["key"])
}

func TestMemorySurvivesReopeningCollectionAndRepair(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.set("key", "value")
	want := f.recall()
	require.NoError(t, f.st.Close())
	require.ErrorIs(t, f.memory.Update(ctx, "key", addMark), store.ErrClosed)
	f = f.reopen()
	require.Equal(t, want, f.recall())

	f.Write("large", testkit.Noise(1, 50_000))
	_, err := fsdir.New(f.st).Create(ctx, f.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	_, err = f.st.Collect(ctx)
	require.NoError(t, err)
	require.Equal(t, want, f.recall())

	packs, err := filepath.Glob(f.At("../store/packs/*.pack"))
	require.NoError(t, err)
	for _, pack := range packs {
		data, err := os.ReadFile(pack)
		require.NoError(t, err)
		data[len(data)/2] ^= 1
		require.NoError(t, os.Remove(pack))
		require.NoError(t, os.WriteFile(pack, data, 0o600))
	}
	res, err := f.st.Repair(ctx)
	require.NoError(t, err)
	require.True(t, res.Repaired)
	require.Equal(t, want, f.recall())
}
