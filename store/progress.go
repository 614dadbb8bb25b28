package store

import (
	"context"

	"github.com/ckpt/ckpt/internal/base/progress"
)

// Progress is how far a call has come in its present phase. A total of zero is
// not known.
type Progress struct {
	Phase      string `json:"phase"` // for people: "scanning", "reading" and so on
	Items      int64  `json:"items"`
	TotalItems int64  `json:"total_items"`
	Bytes      int64  `json:"bytes"`
	TotalBytes int64  `json:"total_bytes"`
}

// ReportProgress returns a context under which calls to a store or a handler
// report to fn, about ten times a second and once more when they end.
//
// Each call runs fn on one goroutine and never waits for it. So fn may be slow,
// or use the store, but its last report may come after the call has returned.
func ReportProgress(ctx context.Context, fn func(Progress)) context.Context {
	return progress.WithListener(ctx, func(r progress.Report) { fn(Progress(r)) })
}
