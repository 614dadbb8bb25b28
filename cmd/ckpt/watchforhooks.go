package main

import (
	"context"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/internal/platform/proc"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/worktree/watch"
)

// watchForHooks is the watcher that a hook starts, with the canonical paths of the store and the directory as its flags.
// It opens the store only once a hook has need of that: one that has just been removed must not be made again.
func (a *app) watchForHooks(ctx context.Context) error {
	const idle = 30 * time.Minute
	proc.CloseInherited()
	running, err := os.Stat("/proc/self/exe")
	if err != nil {
		return err
	}
	self, err := proc.Self()
	if err != nil {
		return err
	}
	collectOnlyAtLimit()
	open := sync.OnceValue(a.open)
	resident := &hooks.Resident{Dir: a.dirFlag, Open: func() (*hooks.Recorder, error) {
		if err := open(); err != nil {
			return nil, err
		}
		return a.newRecorder(), nil
	}}
	w, err := watch.Start(layout.Store(a.storeFlag), a.dirFlag, watch.Config{Automatic: true, Sparing: true, Guest: resident.Serve})
	if err != nil {
		return err
	}
	defer w.Close()
	debug.FreeOSMemory()
	w.Linger(ctx, idle, func() bool {
		installed, _ := os.Stat(self)
		return !os.SameFile(running, installed)
	})
	return nil
}
