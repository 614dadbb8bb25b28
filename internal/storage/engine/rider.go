package engine

import (
	"context"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
)

// Rider is a caller's own business, to be committed in the same transaction as
// a handler's. It travels in the context, so it passes through any wrapper
// around the handler.
type Rider struct {
	// WithCheckpoint runs in the transaction of a Create, and learns its checkpoint.
	WithCheckpoint func(tx *meta.Tx, checkpoint ulid.ULID)
	// RollsBack is the guarded step whose memory goes back with a Rollback.
	RollsBack ulid.ULID
}

type riderKey struct{}

// WithRider returns the context for one call to a handler.
func WithRider(ctx context.Context, r Rider) context.Context {
	return context.WithValue(ctx, riderKey{}, r)
}

// RiderOf returns the rider of ctx, or an empty one.
func RiderOf(ctx context.Context) Rider {
	r, _ := ctx.Value(riderKey{}).(Rider)
	return r
}
