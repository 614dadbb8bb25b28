// Command ckpt checkpoints a directory and rolls it back. Run "ckpt help" for
// its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// signalGrace is how long further signals are taken for echoes of the first.
const signalGrace = time.Second

func main() {
	putOffGarbageCollection()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, func() {
		time.Sleep(signalGrace)
		stop()
		_, _ = os.Stderr.WriteString("ckpt: finishing what it has begun; another signal ends it now, and leaves the rest to 'ckpt recover'\n")
	})
	os.Exit(run(ctx, os.Args[1:]))
}
