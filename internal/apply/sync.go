package apply

import (
	"context"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/parallel"
	"github.com/ckpt/ckpt/internal/vfs"
)

// syncers is how many syncs wait at once, so that the disk can answer many with
// one commit of its journal.
const syncers = 32

// syncEach makes things durable one by one. To sync the whole filesystem instead
// would wait for every other program's writes, promise nothing on FUSE, and
// report no error before Linux 5.8.
func (j *Job) syncEach(ctx context.Context, steps []int, sync func(*worker, int) error) error {
	return j.withWorkers(ctx, parallel.Affordable(syncers), "syncing", steps, sync)
}

// syncStaging makes the staged files, and the way to them, durable.
func (j *Job) syncStaging(ctx context.Context, steps []int) error {
	err := j.syncEach(ctx, steps, func(_ *worker, i int) error {
		e := &j.steps[i].New
		if j.states[i] == left || e.Type != object.File || shutsOutOwner(e) {
			return nil
		}
		return j.stageFailed(i, j.staging.Sync(slot(i)))
	})
	if err != nil {
		return err
	}
	return j.syncFolders(j.staging, j.home)
}

// shutsOutOwner reports whether a file may be closed to ckpt once it has its mode.
// Such a one is synced at once, through a descriptor from before.
func shutsOutOwner(e *object.Entry) bool { return e.Perm&ownerRead == 0 }

// syncFolders makes the folders' names durable, and all that was synced before.
func (j *Job) syncFolders(folders ...vfs.Dir) error {
	for _, folder := range folders {
		if err := folder.Sync(vfs.Root); err != nil {
			return err
		}
	}
	return j.root.Flush()
}
