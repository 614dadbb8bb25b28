package migrations_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/migrations"
	"github.com/ckpt/ckpt/store"
)

// oldStore is a store with one checkpoint, made before any step was added.
type oldStore struct {
	testkit.Dir
	t      *testing.T
	files  layout.Store
	opened *store.Store
	cp     store.Checkpoint
	format int
}

func newOldStore(t *testing.T) oldStore {
	work := testkit.TempDir(t)
	work.Write("file", "content")
	s := oldStore{Dir: work.Sub("../store"), t: t, format: migrations.Current()}
	s.files = layout.Store(s.Path)
	var err error
	s.opened, err = store.Open(s.Path)
	require.NoError(t, err)
	res, err := fsdir.New(s.opened).Create(t.Context(), work.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	s.cp = res.Checkpoint
	return s
}

func (s oldStore) open() error {
	st, err := store.Open(s.Path)
	if err != nil {
		return err
	}
	return st.Close()
}

func (s oldStore) stepsDone() int {
	version, err := migrations.Version(s.Path)
	require.NoError(s.t, err)
	return version - s.format
}

// backup names the copy that is made before the step with that index.
func (s oldStore) backup(step int) string { return fmt.Sprintf("meta.db.format-%d", s.format+step) }

func (s oldStore) db() meta.DB { return meta.New(s.files, s.Fs) }

// heldExclusively reports whether a lock file would keep even a reader out.
func heldExclusively(path string) bool {
	f, err := sys.OpenLockFile(path)
	if err != nil {
		return false
	}
	defer f.Close()
	free, err := f.TryLock(false)
	return err == nil && !free
}

func TestOpenRunsEachStepOnceAndInOrder(t *testing.T) {
	s := newOldStore(t)
	var ran []string
	step := func(name string) func() error {
		return func() error {
			ran = append(ran, fmt.Sprint(name, " after ", s.stepsDone()))
			return nil
		}
	}
	migrations.AddSteps(t, step("a"), step("b"), step("c"))

	require.NoError(t, s.open())
	require.NoError(t, s.open())

	require.Equal(t, []string{"a after 0", "b after 1", "c after 2"}, ran)
	require.Equal(t, 3, s.stepsDone())
	require.NoError(t, s.db().View(t.Context(), func(tx *meta.Tx) error {
		require.Equal(t, migrations.Current(), tx.Format())
		return nil
	}))
	cp, err := s.opened.Get(t.Context(), s.cp.ID)
	require.NoError(t, err)
	require.Equal(t, s.cp, cp)
}

func TestNewStoreNeedsNoStep(t *testing.T) {
	migrations.AddSteps(t, func() error { return errors.New("a step ran") })
	s := newOldStore(t)

	require.NoError(t, s.open())
	require.Zero(t, s.stepsDone())
}

func TestEachStepRunsUnderTheExclusiveLockAfterABackup(t *testing.T) {
	s := newOldStore(t)
	step := func() error {
		require.True(t, heldExclusively(s.files.StoreLock()))
		tree := s.Tree()
		require.Equal(t, tree["meta.db"], tree[s.backup(s.stepsDone())], "the same bytes and mode")
		return nil
	}
	migrations.AddSteps(t, step, step)

	require.NoError(t, s.open())

	require.Equal(t, 2, s.stepsDone())
	require.False(t, heldExclusively(s.files.StoreLock()))
}

func TestStepDoesNotRunWithoutABackup(t *testing.T) {
	s := newOldStore(t)
	ran := false
	migrations.AddSteps(t, func() error { ran = true; return nil })
	s.Mkdir(s.backup(0) + ".tmp")

	require.ErrorContains(t, s.open(), s.backup(0))
	require.False(t, ran)
	require.Zero(t, s.stepsDone())
}

// pausedFs stops an operation just before it publishes its pack.
type pausedFs struct {
	afero.Fs
	reached, resume chan struct{}
}

func (p pausedFs) Rename(from, to string) error {
	close(p.reached)
	<-p.resume
	return p.Fs.Rename(from, to)
}

func TestStepsWaitForARunningOperation(t *testing.T) {
	s := newOldStore(t)
	paused := pausedFs{s.Fs, make(chan struct{}), make(chan struct{})}
	busy, err := store.Open(s.Path, store.WithFs(paused))
	require.NoError(t, err)
	var group errgroup.Group
	group.Go(func() error { return busy.Tag(t.Context(), s.cp.Dir, "in-flight", s.cp.ID, store.TagOptions{}) })
	<-paused.reached

	migrations.AddSteps(t, func() error { return nil })
	group.Go(s.open)
	// Whoever waits for a lock holds its gate.
	require.Eventually(t, func() bool { return heldExclusively(s.files.StoreLock() + ".gate") }, time.Minute, time.Millisecond)
	require.Zero(t, s.stepsDone())
	close(paused.resume)

	require.NoError(t, group.Wait())
	require.Equal(t, 1, s.stepsDone())
	require.Contains(t, s.Read(s.backup(0)), "in-flight")
}

func TestRacingOpensRunEachStepOnce(t *testing.T) {
	s := newOldStore(t)
	var first, second atomic.Int32
	migrations.AddSteps(t, func() error { first.Add(1); return nil }, func() error { second.Add(1); return nil })

	var group errgroup.Group
	for range 8 {
		group.Go(s.open)
	}

	require.NoError(t, group.Wait())
	require.EqualValues(t, 1, first.Load())
	require.EqualValues(t, 1, second.Load())
}

func TestCutOffStepRunsAgainAndKeepsItsFirstBackup(t *testing.T) {
	errStep := errors.New("the step failed")
	for _, how := range []string{"error", "panic"} {
		t.Run(how, func(t *testing.T) {
			s := newOldStore(t)
			var firstRuns, secondRuns int
			migrations.AddSteps(t, func() error { firstRuns++; return nil }, func() error {
				require.NoError(t, s.db().Commit(t.Context(), meta.BatchOf(meta.NewGeneration{})))
				if secondRuns++; secondRuns > 1 {
					return nil
				}
				if how == "panic" {
					panic(errStep)
				}
				return errStep
			})

			if how == "panic" {
				require.PanicsWithValue(t, errStep, func() { _ = s.open() })
			} else {
				require.ErrorIs(t, s.open(), errStep)
			}
			require.Equal(t, 1, s.stepsDone())
			_, err := s.opened.Get(t.Context(), s.cp.ID)
			require.ErrorIs(t, err, store.ErrDamaged, "a store between two formats must not be used")
			backup := s.Tree()[s.backup(1)]
			require.NotEqual(t, s.Tree()["meta.db"], backup)

			require.NoError(t, s.open())
			require.Equal(t, []int{1, 2}, []int{firstRuns, secondRuns})
			require.Equal(t, 2, s.stepsDone())
			require.Equal(t, backup, s.Tree()[s.backup(1)])
		})
	}
}

func TestCancelledRunChangesNothing(t *testing.T) {
	s := newOldStore(t)
	migrations.AddSteps(t, func() error { return nil })
	before := s.Tree()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	require.ErrorIs(t, migrations.Run(ctx, s.Path, s.Fs), context.Canceled)
	require.Equal(t, before, s.Tree())
}

func TestNewerStoreIsRefusedAndNotTouched(t *testing.T) {
	s := newOldStore(t)
	require.NoError(t, s.files.WriteFormat(s.format+1))
	s.Remove("locks") // a newer format may keep them elsewhere
	before := s.Tree()

	var newer *migrations.NewerError
	require.ErrorAs(t, s.open(), &newer)

	require.Equal(t, migrations.NewerError{Store: s.Path, Version: s.format + 1}, *newer)
	require.ErrorContains(t, newer, s.Path)
	require.ErrorContains(t, newer, fmt.Sprint("format ", s.format+1))
	require.Equal(t, before, s.Tree())
}

func TestOpenStoreNoticesAnUpgradeByAnotherBinary(t *testing.T) {
	s := newOldStore(t)
	t.Run("the newer binary", func(t *testing.T) {
		migrations.AddSteps(t, func() error { return nil })
		require.NoError(t, s.open())
	})
	before := s.Tree()

	var newer *migrations.NewerError
	_, err := s.opened.List(t.Context(), store.ListOptions{})
	require.ErrorAs(t, err, &newer)
	_, err = fsdir.New(s.opened).Create(t.Context(), s.cp.Dir, fsdir.CreateOptions{})
	require.ErrorAs(t, err, &newer)
	require.ErrorAs(t, s.opened.Discard(t.Context(), s.cp.Dir, s.cp.ID), &newer)
	require.Equal(t, before, s.Tree())
}
