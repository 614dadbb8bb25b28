package apply

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/ckpt/ckpt/internal/base/parallel"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// syncers is how many syncs wait at once, so that the disk can answer many with
// one commit of its journal.
const syncers = 32

// syncsAll reports whether to sync the whole filesystem once, in place of n files one by
// one. That also waits for every other program's unwritten data, so it is chosen only
// while there is little of it.
func (j *Job) syncsAll(n int) bool {
	const (
		few = 256
		// costOfASync is about how much a disk could write in the time of one.
		costOfASync = 32 << 10
	)
	return n > few && j.root.CanSyncAll(int64(n)*costOfASync)
}

// writeAll stages the steps in parallel.
func (j *Job) writeAll(ctx context.Context, steps []int, write func(*worker, int) error) error {
	if !j.inBulk {
		return j.withWorkers(ctx, parallel.Affordable(syncers), "staging", steps, write)
	}
	// The disk is set to work on the first ones meanwhile, so that little is left for the end.
	const parts, smallest = 4, 1000
	part := int64(max(len(steps)/parts+1, smallest))
	var early errgroup.Group
	early.SetLimit(1)
	var written atomic.Int64
	err := j.inParallel(ctx, "staging", steps, func(w *worker, i int) error {
		if written.Add(1)%part == 0 {
			early.TryGo(j.root.SyncAll)
		}
		return write(w, i)
	})
	return cmp.Or(err, early.Wait()) // a failed write is reported to one sync only
}

// syncStaging makes all that is staged durable, and the way to it.
func (j *Job) syncStaging(ctx context.Context) error {
	progress.Begin(ctx, "syncing", 0, 0)
	if j.inBulk {
		return j.root.SyncAll()
	}
	var home errgroup.Group
	home.Go(func() error { return j.home.Sync(vfs.Root) })
	if err := cmp.Or(j.staging.Sync(vfs.Root), home.Wait()); err != nil {
		return err
	}
	return j.root.Flush()
}

// syncChanges makes all that Apply has done durable.
func (j *Job) syncChanges(ctx context.Context) error {
	folders := j.changedFolders()
	if j.syncsAll(len(folders)) {
		progress.Begin(ctx, "syncing", 0, 0)
		return j.root.SyncAll()
	}
	if err := j.withWorkers(ctx, parallel.Affordable(syncers), "syncing", folders, ifPresent((*worker).syncFolder)); err != nil {
		return err
	}
	return j.root.Flush()
}

// syncFolders makes the folders' names durable, and all that was synced before.
func (j *Job) syncFolders(folders ...vfs.Dir) error {
	for _, folder := range folders {
		if err := folder.Sync(vfs.Root); err != nil {
			return err
		}
	}
	return j.root.Flush()
}
