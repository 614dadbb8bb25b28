package fsdir

import (
	"context"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/guide"
	"github.com/ckpt/ckpt/store"
)

// CreateOptions adjusts [Handler.Create].
type CreateOptions struct {
	// Message is at most 16 KiB.
	Message string
	// Tags must not name other checkpoints, unless Force is set.
	Tags []string
	// Labels are at most 64, with keys of 128 bytes and values of 4 KiB.
	Labels map[string]string
	// Automatic gives the checkpoint the kind [store.Automatic].
	Automatic bool
	// IfChanged returns the head, with Tags added, if the directory still
	// matches it. A new modification time alone is no change.
	IfChanged bool
	// Rehash reads every file, whatever its stat says, and also the store's
	// copy of it, which it replaces if that has rotted.
	Rehash bool
	// Force lifts [ErrTooLarge], and moves Tags.
	Force bool
	// Guidance is for ckpt's own packages. A handler of your own passes it on.
	guide.Guidance
}

// CreateResult is a checkpoint, and what happened on the way to it. A path that
// could not be saved is no error: see Counts.Skipped and LeftOut.
type CreateResult struct {
	store.Checkpoint
	// Unchanged says that IfChanged found the head to be enough.
	Unchanged bool `json:"unchanged"`
	// Recovered are the interrupted rollbacks that had to be settled first.
	Recovered []RollbackResult `json:"recovered,omitempty"`
	Warnings  []string         `json:"warnings,omitempty"`
	// Findings is for ckpt's own packages. A handler of your own passes it on.
	guide.Findings
}

// Create saves the present state of dir and makes it the head. Once it has
// returned, the checkpoint survives a crash or a power cut.
func (h *Handler) Create(ctx context.Context, dir string, opts CreateOptions) (CreateResult, error) {
	var res CreateResult
	if err := opts.check(); err != nil {
		return res, err
	}
	recovered, err := h.on(ctx, dir, writing, func(ctx context.Context, op *operation) error {
		id, err := op.create(ctx, opts, &res)
		res.Warnings = op.warnings
		if err != nil {
			return err
		}
		res.Unchanged = op.head != nil && op.head.ID == id
		res.Checkpoint, err = h.store.Get(context.WithoutCancel(ctx), id)
		return err
	})
	res.Recovered = recovered
	return res, err
}

func (opts *CreateOptions) check() error {
	for _, tag := range opts.Tags {
		if err := meta.CheckTag(tag); err != nil {
			return err
		}
	}
	return meta.CheckDescription(opts.Message, opts.Labels)
}

func (op *operation) create(ctx context.Context, opts CreateOptions, res *CreateResult) (id ulid.ULID, err error) {
	outside, err := op.outsideRequests(&opts)
	if err != nil {
		return id, err
	}
	var in *scope.Scope
	if opts.OnlyOutside {
		in = scope.Empty()
	}
	attached := opts.Attach.For(op.path)
	now, err := op.capture(ctx, captureOptions{
		scope: in, creates: true, force: opts.Force, rehash: opts.Rehash, watched: true, trust: opts.Watcher, hasty: opts.Hasty, expected: opts.Expected,
		outside: outside, outsideGit: opts.OutsideRepositories,
		room: op.roomFor(opts), leavesOut: opts.LeaveOutLargest, asOf: opts.AsOf, attached: opts.Attach != nil,
	})
	if err != nil {
		return id, err
	}
	defer now.close()
	now.warnOfUnsavedOutside()
	res.OutsideLeftOut = now.outside.leftOut
	changed, differs, err := now.sinceHead(ctx)
	if err != nil {
		return id, err
	}

	update := op.dir.Next()
	update.Dir.Handler = op.name
	reborn := now.identify(&update.Dir)
	var overtaken []meta.Text
	if opts.Unawaited != nil && opts.Unawaited() {
		overtaken = now.overtaken(opts.AsOf)
	}
	isNew := differs || len(overtaken) > 0 || !opts.IfChanged || op.dir.Handler != op.name
	if isNew {
		kind := store.Manual
		if opts.Automatic {
			kind = store.Automatic
		}
		rec := now.describe(update, kind, opts.Message, changed)
		rec.Labels = opts.Labels
		rec.Overtaken = overtaken
	}
	if err := op.tagHead(ctx, update, opts); err != nil {
		return id, err
	}
	head := update.Dir.Head
	if !isNew && !reborn && len(opts.Tags) == 0 && op.dir.MissingSince.IsZero() {
		update = nil // the history stays as it is
	}
	op.forest.Clear() // to make room for the transaction, which is the peak of a large checkpoint's memory
	if err := now.commit(ctx, update, attached.Changes(op.dir.ID, head)...); err != nil {
		return id, err
	}
	res.NowLeftOut = now.LeftOut
	res.WantsWatcher = !op.filtered() && now.WantsWatcher()
	attached.MarkApplied(head)
	return head, nil
}

func (op *operation) tagHead(ctx context.Context, u *meta.Update, opts CreateOptions) error {
	if len(opts.Tags) == 0 {
		return nil
	}
	u.Tag = make(map[string]ulid.ULID)
	return op.session.DB.View(ctx, func(tx *meta.Tx) error {
		for _, tag := range opts.Tags {
			if err := tx.CheckTagFree(u.Dir.ID, tag, u.Dir.Head); err != nil && !opts.Force {
				return err
			}
			u.Tag[tag] = u.Dir.Head
		}
		return nil
	})
}
