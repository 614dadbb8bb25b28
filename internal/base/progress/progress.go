// Package progress carries an operation's progress to a listener that can
// neither stall nor deadlock it: workers only add to counters, and a goroutine
// that nobody waits for calls the listener.
package progress

import (
	"context"
	"sync/atomic"
	"time"
)

// Report is the state of one phase of an operation. A total of zero is unknown.
type Report struct {
	Phase      string
	Items      int64
	TotalItems int64
	Bytes      int64
	TotalBytes int64
}

const interval = 100 * time.Millisecond

type (
	listenerKey struct{}
	meterKey    struct{}
)

// WithListener returns a context whose operations report to listen.
func WithListener(ctx context.Context, listen func(Report)) context.Context {
	return context.WithValue(ctx, listenerKey{}, listen)
}

// Phase counts the work of one phase.
type Phase struct {
	start        Report
	items, bytes atomic.Int64
}

// Add counts finished work.
func (p *Phase) Add(items, bytes int64) {
	p.items.Add(items)
	p.bytes.Add(bytes)
}

type meter struct{ phase atomic.Pointer[Phase] }

// Watch reports the phases begun under the returned context, if ctx has a
// listener, until stop is called. The last report follows stop.
func Watch(ctx context.Context) (_ context.Context, stop func()) {
	listen, _ := ctx.Value(listenerKey{}).(func(Report))
	if listen == nil || ctx.Value(meterKey{}) != nil { // an enclosing call reports
		return ctx, func() {}
	}
	m := new(meter)
	stopped := make(chan struct{})
	go func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for last := false; !last; {
			select {
			case <-tick.C:
			case <-stopped:
				last = true
			}
			if p := m.phase.Load(); p != nil {
				report := p.start
				report.Items = p.items.Load()
				report.Bytes = p.bytes.Load()
				listen(report)
			}
		}
	}()
	return context.WithValue(ctx, meterKey{}, m), func() { close(stopped) }
}

// Begin starts the next phase of the operation that ctx belongs to.
func Begin(ctx context.Context, name string, totalItems int, totalBytes int64) *Phase {
	p := &Phase{start: Report{Phase: name, TotalItems: int64(totalItems), TotalBytes: totalBytes}}
	if m, ok := ctx.Value(meterKey{}).(*meter); ok {
		m.phase.Store(p)
	}
	return p
}
