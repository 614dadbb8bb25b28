package store_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

const day = 24 * time.Hour

var (
	defaultPolicy = store.Policy{KeepWithin: 14 * day, MaxSize: 10 << 30}
	// harshest lets everything expire that can.
	harshest = store.Policy{MaxSize: 1, ExpireManual: true}
)

// withFakeClock runs a test in which time passes only by time.Sleep, and at once.
func withFakeClock(t *testing.T, test func(t *testing.T, f fixture)) {
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t)) })
}

func messagesOf(cps []store.Checkpoint) (messages []string) {
	for _, cp := range cps {
		messages = append(messages, cp.Message)
	}
	return messages
}

// expired prunes, and returns the messages of what that discarded.
func (f fixture) expired(policy *store.Policy) []string {
	f.t.Helper()
	return messagesOf(f.prune(store.PruneOptions{Policy: policy}).Discarded)
}

func TestByDefaultAutomaticAndSafetyCheckpointsExpireAfterFourteenDays(t *testing.T) {
	t.Parallel()
	withFakeClock(t, func(t *testing.T, f fixture) {
		manual := f.save("manual")
		old := f.automatic("automatic")
		f.dir.Write("file", "unsaved")
		safety := f.rollback(manual.Checkpoint).Safety
		time.Sleep(time.Second)
		f.dir.Write("file", "unsaved again")
		f.rollback(manual.Checkpoint)
		f.automatic("younger")
		f.automatic("head")

		time.Sleep(14*day - 2*time.Second)
		require.Empty(t, f.expired(nil))

		time.Sleep(time.Second)
		res := f.prune(store.PruneOptions{})
		require.Equal(t, defaultPolicy, res.Policy)
		require.Len(t, res.Discarded, 2)
		require.Equal(t, safety, res.Discarded[0].ID)
		require.Equal(t, old.ID, res.Discarded[1].ID)
		require.Len(t, f.list(), 4)
		f.requireSound(manual)
	})
}

func TestAutomaticPruneKeepsTheStateFromBeforeAPause(t *testing.T) {
	t.Parallel()
	withFakeClock(t, func(t *testing.T, f fixture) {
		for _, message := range []string{"old", "before the pause"} {
			f.dir.Write("file", message)
			f.automatic(message)
		}
		time.Sleep(20 * day)
		f.dir.Remove("file")
		f.automatic("damage")

		require.Equal(t, []string{"old"}, messagesOf(f.prune(store.PruneOptions{Automatic: true}).Discarded))
		time.Sleep(14 * day)
		require.Equal(t, []string{"before the pause"}, messagesOf(f.prune(store.PruneOptions{Automatic: true}).Discarded))
	})
}

func TestEachFieldOfAPolicySetsOneRule(t *testing.T) {
	t.Parallel()
	const slack = blob / 2
	for name, c := range map[string]struct {
		policy store.Policy
		want   []string
	}{
		"no rule":                  {store.Policy{ExpireManual: true}, nil},
		"last":                     {store.Policy{KeepLast: 2}, []string{"3 days", "4 days"}},
		"last, manual too":         {store.Policy{KeepLast: 2, ExpireManual: true}, []string{"3 days", "4 days", "manual"}},
		"within":                   {store.Policy{KeepWithin: 3*day + 1}, []string{"4 days"}},
		"within keeps beyond last": {store.Policy{KeepLast: 1, KeepWithin: 3*day + 1}, []string{"4 days"}},
		"last keeps beyond within": {store.Policy{KeepLast: 3, KeepWithin: 1}, []string{"4 days"}},
		"size that is enough":      {store.Policy{MaxSize: 5*blob + slack}, nil},
		"size takes the oldest":    {store.Policy{MaxSize: 3*blob + slack}, []string{"3 days", "4 days"}},
		"size takes manual last":   {store.Policy{MaxSize: 2*blob + slack, ExpireManual: true}, []string{"2 days", "3 days", "4 days"}},
		"size takes manual":        {store.Policy{MaxSize: blob + slack, ExpireManual: true}, []string{"2 days", "3 days", "4 days", "manual"}},
		"size overrules within":    {store.Policy{MaxSize: 4*blob + slack, KeepWithin: 9 * day}, []string{"4 days"}},
		"last overrules size":      {store.Policy{MaxSize: 1, KeepLast: 3}, []string{"4 days"}},
	} {
		t.Run(name, func(t *testing.T) {
			withFakeClock(t, func(t *testing.T, f fixture) {
				f.saveBlob("manual", 9)
				for seed, age := range []string{"4 days", "3 days", "2 days", "1 day"} {
					f.dir.Write("blob", testkit.Noise(byte(seed), blob))
					f.automatic(age)
					time.Sleep(day)
				}

				require.Equal(t, c.want, f.expired(&c.policy))

				require.Len(t, f.list(), 5-len(c.want))
				require.InDelta(t, (5-len(c.want))*blob, f.packBytes(), blob/10)
			})
		})
	}
}

func TestKeepLastCountsForEachDirectoryAndMaxSizeForAll(t *testing.T) {
	t.Parallel()
	withFakeClock(t, func(t *testing.T, f fixture) {
		for i, message := range []string{"a1", "b1", "b2", "a2", "a3", "b3"} {
			g := f.beside(message[:1])
			g.dir.Write("blob", testkit.Noise(byte(i), blob))
			g.dir.Write("shared", testkit.Noise(9, blob))
			g.automatic(message)
			time.Sleep(time.Second)
		}

		require.ElementsMatch(t, []string{"a1", "b1"}, f.expired(&store.Policy{KeepLast: 2}))
		require.Equal(t, []string{"b2"}, f.expired(&store.Policy{MaxSize: 4*blob + blob/2}))
	})
}

func TestTagsHeadsAndWhatUndoNeedsSurviveAnyPolicy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	tagged, head := f.save("tagged", "tag"), f.save("head")
	f.create("expires")
	f.dir.Write("file", "unsaved")
	f.rollback(head.Checkpoint)

	res := f.prune(store.PruneOptions{Policy: &harshest})

	require.Equal(t, []string{"expires"}, messagesOf(res.Discarded))
	require.Len(t, res.Warnings, 1)
	require.Contains(t, res.Warnings[0], "over the limit")
	f.requireSound(tagged, head)
	f.undo()
	require.Equal(t, "unsaved", f.dir.Read("file"))
}

func TestWhatAnOpenRollbackNeedsSurvivesAnyPolicy(t *testing.T) {
	t.Parallel()
	f, disk := newFaultyFixture(t)
	target := f.create("target")
	f.create("expires")
	f.create("head")
	f.dir.Write("file", "unsaved")
	f.interruptRollback(disk, target)

	require.Equal(t, []string{"expires"}, f.expired(&harshest))

	f.recoverOne()
	require.Equal(t, "target", f.dir.Read("file"))
	f.undo()
	require.Equal(t, "unsaved", f.dir.Read("file"))
}

func TestDryRunForetellsAPruneAndChangesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.saveBlob("one", 1)
	f.saveBlob("two", 2)
	f.dir.Remove(".")
	before, packBytes := f.storeDir().Tree(), f.packBytes()

	dry := f.prune(store.PruneOptions{Policy: &harshest, Save: true, DryRun: true})

	require.True(t, dry.DryRun)
	require.Equal(t, before, f.storeDir().Tree())
	require.Equal(t, []string{"one"}, messagesOf(dry.Discarded))
	require.Equal(t, dry.Discarded, f.prune(store.PruneOptions{Policy: &harshest}).Discarded)
	require.InDelta(t, packBytes-f.packBytes(), dry.Freed, blob/10)
}

func TestOnlySaveChangesThePolicyOfLaterPrunes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	own := store.Policy{KeepLast: 1, KeepWithin: 1, MaxSize: 1 << 40, ExpireManual: true}
	inForce := func() store.Policy { return f.prune(store.PruneOptions{}).Policy }

	f.prune(store.PruneOptions{Policy: &own})
	require.Equal(t, defaultPolicy, inForce())

	f.prune(store.PruneOptions{Policy: &own, Save: true})
	f.prune(store.PruneOptions{Policy: &harshest})
	require.Equal(t, own, inForce())
	f.create("one")
	f.create("two")
	require.Equal(t, []string{"one"}, f.expired(nil))

	f.prune(store.PruneOptions{Save: true})
	require.Equal(t, defaultPolicy, inForce())
}

func TestPolicyWithANegativeLimitIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, policy := range []store.Policy{{KeepLast: -1}, {KeepWithin: -1}, {MaxSize: -1}} {
		_, err := f.st.Prune(t.Context(), store.PruneOptions{Policy: &policy, Save: true})
		require.ErrorIs(t, err, store.ErrInvalid)
	}
	require.Equal(t, defaultPolicy, f.prune(store.PruneOptions{}).Policy)
}

func TestRepairPausesAutomaticPruningUntilSomeoneAsksForAPrune(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create("one")
	f.create("two")
	automatic := store.PruneOptions{Policy: &harshest, Automatic: true}
	f.storeDir().Remove("meta.db")
	f.repair()
	f.collect()
	f.prune(store.PruneOptions{DryRun: true})
	before := f.storeDir().Tree()

	res := f.prune(automatic)
	require.True(t, res.Paused)
	require.Empty(t, res.Discarded)
	require.Equal(t, before, f.storeDir().Tree())

	require.False(t, f.prune(store.PruneOptions{}).Paused)
	res = f.prune(automatic)
	require.False(t, res.Paused)
	require.Equal(t, []string{"one"}, messagesOf(res.Discarded))
}

func TestAutomaticHeadExpiresThirtyDaysAfterAPruneFindsItsDirectoryMissing(t *testing.T) {
	t.Parallel()
	withFakeClock(t, func(t *testing.T, f fixture) {
		parent := f.create("parent")
		f.automatic("missing")
		f.beside("present").automatic("present")
		manual, tagged := f.beside("manual"), f.beside("tagged")
		manual.create("manual")
		require.NoError(t, tagged.tag("tag", tagged.automatic("tagged")))
		for _, g := range []fixture{f, manual, tagged} {
			g.dir.Remove(".")
		}

		time.Sleep(100 * day)
		require.Empty(t, f.expired(nil))
		time.Sleep(30*day - time.Second)
		require.Empty(t, f.expired(nil))
		time.Sleep(time.Second)
		require.Equal(t, []string{"missing"}, f.expired(nil))

		require.Equal(t, parent.ID, f.resolve("@").ID)
		f.requireSound()
	})
}

func TestDirectoryThatCameBackStartsItsThirtyDaysAfresh(t *testing.T) {
	t.Parallel()
	for name, notice := range map[string]func(fixture){
		"seen by a prune": func(f fixture) { f.expired(nil) },
		"saved again":     func(f fixture) { f.automatic("changed") },
	} {
		t.Run(name, func(t *testing.T) {
			withFakeClock(t, func(t *testing.T, f fixture) {
				f.automatic("head")
				f.dir.Remove(".")
				f.expired(nil)
				time.Sleep(29 * day)
				f.dir.Write("file", "head")
				notice(f)
				head := f.resolve("@")
				f.dir.Remove(".")

				time.Sleep(2 * day)

				require.NotContains(t, f.expired(nil), head.Message)
			})
		})
	}
}

func TestDirectoryThatWasFoundUnchangedStartsItsThirtyDaysAfresh(t *testing.T) {
	t.Parallel()
	withFakeClock(t, func(t *testing.T, f fixture) {
		f.automatic("head")
		f.dir.Remove(".")
		f.expired(nil)
		time.Sleep(29 * day)
		f.dir.Write("file", "head")
		res, err := f.h.Create(t.Context(), f.dir.Path, fsdir.CreateOptions{Automatic: true, IfChanged: true})
		require.NoError(t, err)
		require.True(t, res.Unchanged)
		f.dir.Remove(".")

		time.Sleep(2 * day)

		require.Empty(t, f.expired(nil))
	})
}

func TestPruneHoldsNoLockWhileItLooksForADirectory(t *testing.T) {
	t.Parallel()
	for _, opts := range []store.PruneOptions{{}, {Automatic: true}, {DryRun: true}} {
		f := newFixture(t)
		f.create("one")
		looks := 0

		_, err := f.st.PruneAsking(t.Context(), opts, func(string) bool {
			looks++
			require.False(t, lock.Busy(f.files.StoreLock()))
			return false
		})

		require.NoError(t, err)
		require.Equal(t, 1, looks)
	}
}

func TestDirectoryThatIsSavedAfterAPruneLookedForItIsNotMissing(t *testing.T) {
	withFakeClock(t, func(t *testing.T, f fixture) {
		f.automatic("one")
		_, err := f.st.PruneAsking(t.Context(), store.PruneOptions{}, func(string) bool {
			f.automatic("two")
			return true
		})
		require.NoError(t, err)
		time.Sleep(31 * day)
		f.dir.Remove(".")

		require.Equal(t, []string{"one"}, f.expired(nil), "the head's 30 days begin only now")
	})
}
