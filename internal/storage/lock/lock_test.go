package lock_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/testkit/oddfs"
)

func TestMain(m *testing.M) {
	oddfs.ServeIfAsked()
	goleak.VerifyTestMain(m)
}

// watched calls onWait when an acquisition starts to wait, which is the only
// time that it asks for Done.
type watched struct {
	context.Context
	onWait func()
}

func (w watched) Done() <-chan struct{} {
	w.onWait()
	return w.Context.Done()
}

type acquirer func(context.Context) (lock.Release, error)

func file(path string, mode lock.Mode) acquirer {
	return func(ctx context.Context) (lock.Release, error) { return lock.Acquire(ctx, path, mode) }
}

func subtree(folder, dir string) acquirer {
	return func(ctx context.Context) (lock.Release, error) { return lock.Subtree(ctx, folder, dir) }
}

func hold(t *testing.T, acquire acquirer) lock.Release {
	t.Helper()
	release, err := acquire(t.Context())
	require.NoError(t, err)
	return release
}

// mustWait tries an acquisition, and cancels it if it has to wait.
func mustWait(t *testing.T, acquire acquirer) bool {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	release, err := acquire(watched{ctx, cancel})
	if err != nil {
		require.ErrorIs(t, err, context.Canceled)
		return true
	}
	release()
	return false
}

func TestOnlySharedHoldersGoTogether(t *testing.T) {
	for _, held := range []lock.Mode{lock.Shared, lock.Exclusive} {
		for _, wanted := range []lock.Mode{lock.Shared, lock.Exclusive} {
			path := filepath.Join(t.TempDir(), "lock")
			release := hold(t, file(path, held))
			require.Equal(t, held == lock.Exclusive || wanted == lock.Exclusive, mustWait(t, file(path, wanted)))
			release()
		}
	}
}

func TestExclusiveHoldersNeverOverlap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	var inside atomic.Int32
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			for range 50 {
				release, err := lock.Acquire(t.Context(), path, lock.Exclusive)
				if err != nil {
					return err
				}
				assert.EqualValues(t, 1, inside.Add(1))
				runtime.Gosched()
				inside.Add(-1)
				release()
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
}

func TestCancelledWaitLeavesNothingHeld(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	release := hold(t, file(path, lock.Shared))
	require.True(t, mustWait(t, file(path, lock.Exclusive)))
	require.False(t, mustWait(t, file(path, lock.Shared)), "the gate is still held")

	release()
	goleak.VerifyNone(t) // the abandoned waiter has had its turn
	require.False(t, mustWait(t, file(path, lock.Exclusive)))
}

func TestCancelledContextTakesNoFreeLock(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := lock.Acquire(ctx, filepath.Join(t.TempDir(), "lock"), lock.Shared)
	require.ErrorIs(t, err, context.Canceled)
}

func TestWaitingWriterGoesBeforeLaterReaders(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	turns := make(chan lock.Mode, 2)
	var group sync.WaitGroup
	queue := func(mode lock.Mode) {
		queued := make(chan struct{})
		announce := sync.OnceFunc(func() { close(queued) })
		group.Go(func() {
			defer announce()
			if release, err := lock.Acquire(watched{t.Context(), announce}, path, mode); assert.NoError(t, err) {
				turns <- mode
				release()
			}
		})
		<-queued
	}

	release := hold(t, file(path, lock.Shared))
	queue(lock.Exclusive)
	queue(lock.Shared)
	release()
	group.Wait()

	require.Len(t, turns, 2)
	require.Equal(t, lock.Exclusive, <-turns)
}

func TestSubtreeExcludesAncestorsAndDescendantsButNotSiblings(t *testing.T) {
	for other, excluded := range map[string]bool{
		"/": true, "/a": true, "/a/b": true, "/a/b/c": true, "/a/b/c/d": true,
		"/a/c": false, "/a/bb": false, "/b": false,
	} {
		folder := t.TempDir()
		release := hold(t, subtree(folder, "/a/b"))
		require.Equal(t, excluded, mustWait(t, subtree(folder, other)), other)
		release()
	}
}

func TestCancelledSubtreeLetsGoOfItsAncestors(t *testing.T) {
	folder := t.TempDir()
	release := hold(t, subtree(folder, "/a/b"))
	require.True(t, mustWait(t, subtree(folder, "/a/b/c")))
	release()

	require.False(t, mustWait(t, subtree(folder, "/a")))
}

func TestLockFileThatCannotBeOpenedIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	_, err := lock.Acquire(t.Context(), filepath.Join(path, "inner"), lock.Shared)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.Mkdir(path, 0o700))
	_, err = lock.Acquire(t.Context(), path, lock.Shared)
	require.ErrorContains(t, err, path)
	require.NoError(t, os.Remove(path))
	require.False(t, mustWait(t, file(path, lock.Exclusive)), "the gate is still held")
}
