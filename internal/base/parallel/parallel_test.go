package parallel_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/parallel"
)

func TestEveryJobRunsOnceOnNoMoreWorkersThanNeeded(t *testing.T) {
	for _, n := range []int{0, 1, 1000} {
		runs := make([]int, n)
		var workers atomic.Int32
		require.NoError(t, parallel.Run(t.Context(), n, func(jobs iter.Seq[int]) error {
			workers.Add(1)
			for i := range jobs {
				runs[i]++
			}
			return nil
		}))
		require.EqualValues(t, min(n, parallel.Width()), workers.Load())
		for i, count := range runs {
			require.Equal(t, 1, count, "job %d", i)
		}
	}
}

func TestFailureOfOneWorkerEndsTheOthers(t *testing.T) {
	errJob := errors.New("job failed")
	err := parallel.Run(t.Context(), math.MaxInt, func(jobs iter.Seq[int]) error {
		for i := range jobs {
			if i == 10 {
				return errJob
			}
		}
		return nil
	})
	require.ErrorIs(t, err, errJob)
}

func TestCancelledRunIsNeverASuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := parallel.Run(ctx, math.MaxInt, func(jobs iter.Seq[int]) error {
		for range jobs {
			cancel()
		}
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
}

func TestWidthIsCapped(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	require.Equal(t, 8, parallel.Width())
}
