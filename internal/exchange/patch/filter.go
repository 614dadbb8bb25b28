package patch

import (
	"context"
	"io"
)

// Filter is a writer for a patch that takes only some paths. The lines of the others are not counted.
type Filter interface {
	io.Writer
	// Wants is asked before each path's part is made. To read the store, it must pass ctx on.
	Wants(ctx context.Context, path string) bool
}
