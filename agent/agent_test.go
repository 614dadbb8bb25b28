package agent_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
)

// A test under synctest also fails if it leaves a goroutine behind.

func double(_ context.Context, n int) (int, error) { return 2 * n, nil }

func drain(a *agent.Agent[int, int]) map[int]agent.Outcome[int, int] {
	all := make(map[int]agent.Outcome[int, int])
	for outcome := range a.Outcomes() {
		all[outcome.Message] = outcome
	}
	return all
}

func TestSendersRacingWithCloseLoseAndDoubleNothing(t *testing.T) {
	const senders = 64
	for round := range 40 {
		a := agent.New(t.Context(), double, agent.Options{Parallelism: 1 + round%7, Queue: round % 3 * 16})
		var accepted [senders][]int
		var all sync.WaitGroup
		for s := range senders {
			all.Go(func() {
				for n := s; ; n += senders {
					if err := a.Send(t.Context(), n); err != nil {
						assert.ErrorIs(t, err, agent.ErrClosed)
						return
					}
					accepted[s] = append(accepted[s], n)
				}
			})
		}
		got, count := make(map[int]int), 0
		for outcome := range a.Outcomes() {
			assert.Equal(t, 2*outcome.Message, outcome.Result)
			got[outcome.Message]++
			if count++; count == 1+10*round {
				all.Go(a.Close)
				all.Go(a.Close)
			}
		}
		all.Wait()
		want := make(map[int]int)
		for _, messages := range accepted {
			for _, n := range messages {
				want[n] = 1
			}
		}
		require.Equal(t, want, got)
	}
}

func TestTasksAndWaitingMessagesAreBounded(t *testing.T) {
	for opts, want := range map[agent.Options]struct{ running, accepted int32 }{
		{}:                           {5, 5},
		{Parallelism: -1, Queue: -1}: {5, 5},
		{Parallelism: 2, Queue: 3}:   {2, 5},
		{Parallelism: 9, Queue: 1}:   {9, 10},
	} {
		synctest.Test(t, func(t *testing.T) {
			var started, accepted atomic.Int32
			proceed := make(chan struct{})
			a := agent.New(t.Context(), func(_ context.Context, n int) (int, error) {
				started.Add(1)
				<-proceed
				return n, nil
			}, opts)
			go func() {
				defer a.Close()
				for n := range 20 {
					assert.NoError(t, a.Send(t.Context(), n))
					accepted.Add(1)
				}
			}()
			synctest.Wait()
			assert.Equal(t, want.running, started.Load())
			assert.Equal(t, want.accepted, accepted.Load())

			close(proceed)
			synctest.Wait()
			assert.Equal(t, want.accepted, accepted.Load(), "an unread outcome holds senders back")
			<-a.Outcomes()
			synctest.Wait()
			assert.Equal(t, want.accepted+1, accepted.Load())
			assert.Len(t, drain(a), 19)
		})
	}
}

func TestASenderThatGivesUpOrIsRefusedGetsNoOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := agent.New(t.Context(), double, agent.Options{Parallelism: 1})
		require.NoError(t, a.Send(t.Context(), 1))
		impatient, giveUp := context.WithCancel(t.Context())
		second := background(func() error { return a.Send(impatient, 2) })
		third := background(func() error { return a.Send(t.Context(), 3) })
		synctest.Wait()
		giveUp()
		require.ErrorIs(t, second(), context.Canceled)
		a.Close()
		require.ErrorIs(t, third(), agent.ErrClosed)
		require.ErrorIs(t, a.Send(t.Context(), 4), agent.ErrClosed)
		require.Equal(t, map[int]agent.Outcome[int, int]{1: {Message: 1, Result: 2}}, drain(a))
	})
}

func TestAnErrorPanicOrGoexitFailsOneTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := agent.New(t.Context(), func(_ context.Context, n int) (int, error) {
			switch n {
			case 0:
				return 0, errStep
			case 1:
				panic("boom")
			case 2:
				runtime.Goexit()
			}
			return n, nil
		}, agent.Options{Parallelism: 1, Queue: 4})
		for n := range 4 {
			require.NoError(t, a.Send(t.Context(), n))
		}
		a.Close()
		got := drain(a)
		require.ErrorIs(t, got[0].Err, errStep)
		require.ErrorIs(t, got[1].Err, agent.ErrPanic)
		var traced interface{ Stack() []byte }
		require.ErrorAs(t, got[1].Err, &traced)
		require.Contains(t, string(traced.Stack()), "agent_test.go")
		require.ErrorIs(t, got[2].Err, agent.ErrPanic)
		require.Equal(t, agent.Outcome[int, int]{Message: 3, Result: 3}, got[3])
	})
}

func TestATaskMayCloseItsAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a *agent.Agent[int, int]
		proceed := make(chan struct{})
		a = agent.New(t.Context(), func(_ context.Context, n int) (int, error) {
			<-proceed
			a.Close()
			return n, nil
		}, agent.Options{Parallelism: 1, Queue: 1})
		require.NoError(t, a.Send(t.Context(), 1))
		require.NoError(t, a.Send(t.Context(), 2))
		blocked := background(func() error { return a.Send(t.Context(), 3) })
		synctest.Wait()
		close(proceed)
		require.ErrorIs(t, blocked(), agent.ErrClosed)
		require.Len(t, drain(a), 2)
	})
}

func TestTheEndOfItsContextClosesAnAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		a := agent.New(ctx, func(ctx context.Context, _ int) (int, error) {
			<-ctx.Done()
			return 0, errStep
		}, agent.Options{Parallelism: 1, Queue: 1})
		require.NoError(t, a.Send(t.Context(), 1))
		require.NoError(t, a.Send(t.Context(), 2))
		synctest.Wait()
		cancel()
		got := drain(a)
		require.ErrorIs(t, got[1].Err, errStep, "it was running")
		require.ErrorIs(t, got[2].Err, context.Canceled, "it never ran")
		require.ErrorIs(t, a.Send(t.Context(), 3), agent.ErrClosed)
	})
}

// BenchmarkAgentHeap compares the live heap of an open agent after 10,000
// messages and after a million more. Keeping one byte of each would fail it.
func BenchmarkAgentHeap(b *testing.B) {
	const warmUp, messages, tolerated = 10_000, 1_000_000, 512 << 10
	var worst int64
	for b.Loop() {
		a := agent.New(b.Context(), double, agent.Options{Queue: 64})
		heapAfter := func(count int) int64 {
			sent := background(func() (err error) {
				for n := 0; n < count && err == nil; n++ {
					err = a.Send(b.Context(), n)
				}
				return err
			})
			for range count {
				<-a.Outcomes()
			}
			require.NoError(b, sent())
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		before := heapAfter(warmUp)
		worst = max(worst, heapAfter(messages)-before)
		a.Close()
		require.Empty(b, drain(a))
	}
	b.ReportMetric(float64(worst), "B-heap-growth")
	b.ReportMetric(float64(b.N*(warmUp+messages))/b.Elapsed().Seconds(), "messages/s")
	require.Less(b, worst, int64(tolerated))
}
