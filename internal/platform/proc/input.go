package proc

import (
	"context"
	"io"
)

// UntilDone returns a reader of r that fails with ctx's error once ctx ends, even
// in the middle of a read. A read of standard input cannot be interrupted, so it
// is left to a goroutine that may last as long as the process. It reads ahead, so
// nothing else may read r afterwards.
func UntilDone(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}
