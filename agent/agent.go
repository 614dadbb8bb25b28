// Package agent runs work on top of checkpoints.
//
// An [Agent] takes messages from any number of goroutines, and runs each as a
// task. A [Memory] keeps its keys and values in the store. A [Runner] guards
// steps, so that one that fails leaves no trace in its directory or its memory,
// and carries out a [Plan] of such steps, in order or in parallel forks.
package agent

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/ckpt/ckpt/internal/base/panics"
)

const defaultParallelism = 5

var (
	// ErrClosed is the error of [Agent.Send] after [Agent.Close].
	ErrClosed = errors.New("the agent is closed")
	// ErrPanic matches the error of a task or step that panicked. That error
	// also has a method Stack() []byte.
	ErrPanic = panics.ErrPanic
)

// Options adjusts [New].
type Options struct {
	// Parallelism is how many tasks run at once. The default is 5.
	Parallelism int
	// Queue is how many more messages may wait before Send blocks.
	Queue int
}

// Outcome is how the task for one message ended.
type Outcome[M, R any] struct {
	Message M
	Result  R
	Err     error
}

// Agent runs a task for each message of type M, with a result of type R. It
// keeps nothing of a finished task. It is safe for concurrent use.
type Agent[M, R any] struct {
	queue    chan M
	outcomes chan Outcome[M, R]
	closing  chan struct{}
	once     sync.Once
	// Senders share this while they may write to queue, so that it can be closed.
	senders sync.RWMutex
}

// New starts an agent whose tasks call work. If ctx ends, the agent closes:
// running tasks see that, and waiting ones end with its error.
//
// The caller must read [Agent.Outcomes] to its end. Until an outcome is read its
// task keeps its place, which in turn holds senders back.
func New[M, R any](ctx context.Context, work func(context.Context, M) (R, error), opts Options) *Agent[M, R] {
	a := &Agent[M, R]{queue: make(chan M, max(opts.Queue, 0)), outcomes: make(chan Outcome[M, R]), closing: make(chan struct{})}
	var workers sync.WaitGroup
	for range cmp.Or(max(opts.Parallelism, 0), defaultParallelism) {
		workers.Go(func() {
			for message := range a.queue {
				a.outcomes <- runTask(ctx, work, message)
			}
		})
	}
	stop := context.AfterFunc(ctx, a.Close)
	go func() {
		workers.Wait()
		stop()
		close(a.outcomes)
	}()
	return a
}

func runTask[M, R any](ctx context.Context, work func(context.Context, M) (R, error), message M) Outcome[M, R] {
	outcome := Outcome[M, R]{Message: message, Err: ctx.Err()}
	if outcome.Err == nil {
		outcome.Err = panics.Catch(func() (err error) {
			outcome.Result, err = work(ctx, message)
			return err
		})
	}
	return outcome
}

// Send waits until the agent accepts a message. If it returns nil the message
// gets exactly one outcome, and otherwise none. ctx bounds only the wait.
func (a *Agent[M, R]) Send(ctx context.Context, message M) error {
	a.senders.RLock()
	defer a.senders.RUnlock()
	select {
	case <-a.closing:
		return ErrClosed
	default:
	}
	select {
	case a.queue <- message:
		return nil
	case <-a.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Outcomes returns the outcomes as tasks end. The channel is closed once the
// agent is, and every accepted message has had its outcome.
func (a *Agent[M, R]) Outcomes() <-chan Outcome[M, R] { return a.outcomes }

// Close refuses further messages. It does not wait for the accepted ones, and
// may be called at any time and from anywhere, also from a task.
func (a *Agent[M, R]) Close() {
	a.once.Do(func() {
		close(a.closing)
		a.senders.Lock()
		defer a.senders.Unlock()
		close(a.queue)
	})
}
