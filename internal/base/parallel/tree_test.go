package parallel_test

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/parallel"
)

func withWorkers(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestTreeRunsEverySpawnedJobOnce(t *testing.T) {
	const size = 2000
	for _, workers := range []int{1, 2, 8} {
		withWorkers(t, workers)
		for _, children := range []int{1, 2, 7, size} {
			runs := make([]int, size)
			require.NoError(t, parallel.Tree(t.Context(), 0, func(jobs iter.Seq[int], spawn func(int)) error {
				for job := range jobs {
					runs[job]++
					for child := job*children + 1; child <= (job+1)*children && child < size; child++ {
						spawn(child)
					}
				}
				return nil
			}))
			for job, n := range runs {
				require.Equal(t, 1, n, "job %d of a tree with %d children a node, on %d workers", job, children, workers)
			}
		}
	}
}

func TestTreeGoesDepthFirst(t *testing.T) {
	withWorkers(t, 1)
	var order []string
	require.NoError(t, parallel.Tree(t.Context(), "", func(jobs iter.Seq[string], spawn func(string)) error {
		for job := range jobs {
			order = append(order, job)
			if len(job) < 2 {
				spawn(job + "a")
				spawn(job + "b")
			}
		}
		return nil
	}))
	require.Equal(t, []string{"", "b", "bb", "ba", "a", "ab", "aa"}, order)
}

func TestIdleWorkerIsHandedTheOldestJob(t *testing.T) {
	withWorkers(t, 2)
	synctest.Test(t, func(t *testing.T) {
		handed := make(chan string, 2)
		var first string
		require.NoError(t, parallel.Tree(t.Context(), "root", func(jobs iter.Seq[string], spawn func(string)) error {
			for job := range jobs {
				switch job {
				case "root":
					synctest.Wait() // until the other worker is idle
					spawn("oldest")
					spawn("middle")
					spawn("newest")
				case "newest":
					first = <-handed
				default:
					handed <- job
				}
			}
			return nil
		}))
		require.Equal(t, "oldest", first)
	})
}

func TestFailureOrCancellationEndsAnEndlessTree(t *testing.T) {
	withWorkers(t, 4)
	errJob := errors.New("failed on purpose")
	for _, want := range []error{errJob, context.Canceled} {
		for _, children := range []int{1, 2} { // with idle workers, and without
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var done atomic.Int64
				require.ErrorIs(t, parallel.Tree(ctx, 0, func(jobs iter.Seq[int], spawn func(int)) error {
					for range jobs {
						if done.Add(1) == 100 {
							if errors.Is(want, errJob) {
								return errJob
							}
							cancel()
						}
						for range children {
							spawn(0)
						}
					}
					return nil
				}), want)
			})
		}
	}
}
