package testkit

import (
	"context"
	"sync/atomic"
)

type countdown struct {
	context.Context
	left   atomic.Int64
	cancel context.CancelFunc
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// CancelAtEveryPoint calls try again and again, with a context that ends the first
// time that it is asked, then the second, and so on, until one outlasts the call.
func CancelAtEveryPoint(parent context.Context, try func(ctx context.Context)) {
	for k, reached := int64(0), true; reached; k++ {
		c := new(countdown)
		c.Context, c.cancel = context.WithCancel(parent)
		c.left.Store(k)
		try(c)
		reached = c.left.Load() < 0
		c.cancel()
	}
}
