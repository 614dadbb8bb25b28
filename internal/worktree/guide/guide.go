// Package guide has what a turn or a guarded step tells a handler about the checkpoint or rollback that it asks for, and what
// the handler tells back. These types travel in the handler's public options and results, and are no part of the public API.
package guide

import (
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/watch"
)

// Guidance says where a checkpoint looks, how much room it may take, and what is committed with it.
type Guidance struct {
	// KeepFree is how many bytes of the store's disk must stay free. New content
	// that would take more is refused with scan.ErrTooLarge, even with Force.
	KeepFree int64
	// LeaveOutLargest skips the largest new files in place of such a refusal, and
	// of one for the limit of new content. Those that git ignores are the first.
	// Small files that it does not ignore may take a little of KeepFree.
	LeaveOutLargest bool
	// Outside are files outside the directory to save too, or whose absence to record. Their
	// paths are absolute and free of symlinks.
	Outside []string
	// OutsideFolders are saved with their content. With Outside, they may have 1 GiB and 100,000 entries in all.
	OutsideFolders []OutsideFolder
	// OutsideRepositories are the work trees of repositories whose state is saved, without their objects.
	OutsideRepositories []string
	// OnlyOutside saves nothing of the directory itself, which may then be the home directory. Paths in it may be among the outside ones.
	OnlyOutside bool
	// Watcher says which watcher's word is taken for the folders that have not changed.
	Watcher watch.Trust
	// Hasty says that a checkpoint without it will soon follow, as at the end of an agent's turn. An open database,
	// or an open log, is then read again only if its stat has changed.
	Hasty bool
	// Expected, unless it is nil, are the only paths that need to be looked at, each with all below it. They are relative. If no watcher knows
	// better, the rest is taken to be as the head has it. The scan is a full one if the last scan did not find the head.
	Expected []string
	// Unawaited, if set, reports whether the caller has stopped waiting for the state at AsOf. The
	// checkpoint then has as Overtaken the paths that had changed since AsOf when they were saved.
	Unawaited func() bool
	AsOf      time.Time
	// Attach has records to commit in one transaction with the checkpoint.
	Attach *engine.Attachment
}

// OutsideFolder is a folder outside the directory that is to be saved with its content. What a .ckptignore names is
// left out, and so are cache folders such as node_modules if it is too large with them.
type OutsideFolder struct {
	// Path is absolute, and its own folder is free of symlinks.
	Path string
	// Checkout leaves out .git and what git ignores. Otherwise a repository is saved as plain files.
	Checkout bool
}

// Findings is what the scan of a checkpoint has found, beyond what the checkpoint records.
type Findings struct {
	// NowLeftOut is what this scan has left out. If nothing has changed, the head may record other paths as left out.
	NowLeftOut []scan.Omission `json:"-"`
	// OutsideLeftOut is what the scan has left out at or below the paths outside the directory. Those paths are absolute.
	OutsideLeftOut []scan.Omission `json:"-"`
	// WantsWatcher says that a watcher would have made the scan much quicker.
	WantsWatcher bool `json:"-"`
}

// Sources says where a rollback, or a comparison with the disk, finds the files outside the directory.
type Sources struct {
	// OutsideAt, unless it is nil, takes the place of the checkpoint's own files outside the directory. It has the
	// path of each such file, and the checkpoint that holds the file as it is to be.
	OutsideAt map[string]ulid.ULID
}

// Rollback says where a rollback finds the files outside the directory, and what is committed with it.
type Rollback struct {
	Sources
	// Attach names the guarded step that the rollback takes back.
	Attach *engine.Attachment
}
