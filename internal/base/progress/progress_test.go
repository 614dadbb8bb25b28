package progress_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/progress"
)

// These run on synctest's clock, which also fails a test that leaks a goroutine.

func TestListenerHearsThePresentPhaseAtEachTickAndAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := make(chan progress.Report)
		ctx, stop := progress.Watch(progress.WithListener(t.Context(), func(r progress.Report) { reports <- r }))
		time.Sleep(150 * time.Millisecond) // a tick before the first phase says nothing

		reading := progress.Begin(ctx, "reading", 3, 30)
		reading.Add(1, 10)
		reading.Add(1, 5)
		require.Equal(t, progress.Report{Phase: "reading", Items: 2, TotalItems: 3, Bytes: 15, TotalBytes: 30}, <-reports)

		progress.Begin(ctx, "syncing", 0, 0)
		reading.Add(1, 15)
		stop()
		require.Equal(t, progress.Report{Phase: "syncing"}, <-reports)
	})
}

func TestStuckListenerHoldsUpNeitherWorkNorStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		entered, resume := make(chan progress.Report, 2), make(chan struct{})
		ctx, stop := progress.Watch(progress.WithListener(t.Context(), func(r progress.Report) {
			entered <- r
			<-resume
		}))
		phase := progress.Begin(ctx, "reading", 0, 0)
		<-entered

		phase.Add(7, 0)
		stop()

		close(resume)
		require.EqualValues(t, 7, (<-entered).Items)
	})
}

func TestWatchWithoutAListenerAddsNothing(t *testing.T) {
	ctx, stop := progress.Watch(t.Context())
	defer stop()
	progress.Begin(ctx, "reading", 1, 1).Add(1, 1)
	require.Same(t, t.Context(), ctx)
}
