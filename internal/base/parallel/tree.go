package parallel

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
)

// Tree is Run for jobs that give rise to more jobs. A worker goes depth first
// through those that it has spawned, and when another is idle hands over its
// oldest, which is likely the largest. So they seldom meet.
func Tree[J any](ctx context.Context, root J, worker func(jobs iter.Seq[J], spawn func(J)) error) error {
	p := &pool[J]{shared: []J{root}}
	p.wake.L = &p.mu
	p.hungry.Store(-1)
	return Run(ctx, Width(), func(iter.Seq[int]) error {
		defer p.stop()
		var own []J
		return worker(func(yield func(J) bool) {
			for busy := false; ctx.Err() == nil && !p.stopped.Load(); busy = true {
				if len(own) > 1 && p.hungry.Load() > 0 {
					p.give(own[0])
					own = own[1:]
				}
				if len(own) == 0 {
					own = p.take(own, busy)
				}
				if len(own) == 0 {
					return
				}
				job := own[len(own)-1]
				own = own[:len(own)-1]
				if !yield(job) {
					return
				}
			}
		}, func(job J) { own = append(own, job) })
	})
}

type pool[J any] struct {
	mu      sync.Mutex
	wake    sync.Cond
	shared  []J
	busy    int          // workers that may yet spawn a job
	hungry  atomic.Int64 // waiting workers, less the jobs on offer
	stopped atomic.Bool
}

func (p *pool[J]) give(job J) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shared = append(p.shared, job)
	p.hungry.Add(-1)
	p.wake.Signal()
}

// take appends a job to own, or none if there will be no more.
func (p *pool[J]) take(own []J, wasBusy bool) []J {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wasBusy {
		p.busy--
	}
	p.hungry.Add(1)
	for len(p.shared) == 0 && p.busy > 0 && !p.stopped.Load() {
		p.wake.Wait()
	}
	if len(p.shared) == 0 {
		return own
	}
	own = append(own, p.shared[0])
	p.shared = p.shared[1:]
	p.busy++
	return own
}

// stop ends the work. A worker returns only when all is done, or it has failed.
func (p *pool[J]) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped.Store(true)
	p.wake.Broadcast()
}
