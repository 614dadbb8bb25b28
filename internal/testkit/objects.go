package testkit

import (
	"context"
	"slices"
	"sync"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
)

// Objects stands in for a store, as an object.Loader and as a scan's sink. The
// zero value is empty. It is safe for concurrent use.
type Objects struct {
	mu   sync.Mutex
	data map[object.ID][]byte
}

// Put stores an object.
func (o *Objects) Put(_ context.Context, id object.ID, data []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.data == nil {
		o.data = make(map[object.ID][]byte)
	}
	o.data[id] = slices.Clone(data)
	return nil
}

// Flush has nothing to do.
func (o *Objects) Flush(context.Context) error { return nil }

// Locate has nothing to do.
func (o *Objects) Locate(context.Context, []object.ID) error { return nil }

// Read returns a copy of an object.
func (o *Objects) Read(_ context.Context, id object.ID, buf []byte) ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	data, held := o.data[id]
	if !held {
		return nil, errs.Damaged("object %s is missing", id)
	}
	return append(buf[:0], data...), nil
}

// PutTree is Put.
func (o *Objects) PutTree(ctx context.Context, id object.ID, data []byte) error {
	return o.Put(ctx, id, data)
}
