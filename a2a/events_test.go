package a2a_test

import (
	"context"
	"iter"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/a2a"
	"github.com/ckpt/ckpt/agent"
)

func take(events iter.Seq[a2a.Event], n int) (taken []a2a.Event) {
	for e := range events {
		taken = append(taken, e)
		if len(taken) == n {
			break
		}
	}
	return taken
}

func TestEverySubscriberGetsWhatWasReallyDoneInOrder(t *testing.T) {
	w := newWorld(t)
	first := w.create(nil)
	got := make([][]a2a.Event, 20)
	var readers sync.WaitGroup
	for i := range got {
		events := w.Subscribe(t.Context())
		readers.Go(func() { got[i] = take(events, 4) })
	}
	w.create(obj{"if_changed": true})
	w.work.Write("file", "edited")
	second := w.create(nil)
	do[obj](w, "checkpoint.rollback", obj{"ref": "1", "dry_run": true})
	w.fails(a2a.NotFound, "checkpoint.undo", nil)
	do[obj](w, "checkpoint.rollback", obj{"ref": "1"})
	do[obj](w, "checkpoint.undo", nil)
	w.create(nil)
	readers.Wait()

	for i, kind := range []a2a.EventKind{a2a.CheckpointMade, a2a.RollbackDone, a2a.RollbackDone, a2a.CheckpointMade} {
		assert.Equal(t, kind, got[0][i].Kind)
		assert.EqualValues(t, i+2, got[0][i].Seq)
		assert.Equal(t, w.work.Path, got[0][i].Dir)
	}
	assert.Equal(t, second.ID, got[0][0].Checkpoint)
	assert.Equal(t, first.ID, got[0][1].Checkpoint)
	for _, events := range got {
		assert.Equal(t, got[0], events)
	}
}

func TestASlowSubscriberStallsNothingAndIsToldWhatItMissed(t *testing.T) {
	w := newWorld(t, agent.Plan{Name: "loud", Steps: []agent.Step{{Run: "seq 3000"}}})
	next, stop := iter.Pull(w.Subscribe(t.Context()))
	defer stop()
	w.create(nil)
	first, _ := next()
	plan := do[agent.PlanStatus](w, "plan.run", obj{"plan": "loud"})

	notice, _ := next()
	require.Equal(t, a2a.FellBehind, notice.Kind)
	assert.Equal(t, notice.Seq-first.Seq, notice.Missed)
	assert.Greater(t, notice.Missed, uint64(3000-1024))
	var e a2a.Event
	for i := range uint64(1024) {
		e, _ = next()
		require.Equal(t, notice.Seq+1+i, e.Seq)
		require.Equal(t, plan.ID, e.Plan)
	}
	assert.Equal(t, agent.Done, e.Step.Kind)
}

func TestASubscriptionEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	events := newWorld(t).Subscribe(ctx)
	go cancel()
	assert.Empty(t, slices.Collect(events))
}
