package a2a

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

func (b *builtins) checkpointServices() []Service {
	return []Service{
		onDir(b, Operation{
			Name:        "checkpoint.create",
			Description: "Save the directory as a checkpoint that it can be rolled back to.",
		}, b.create),
		onDir(b, Operation{
			Name: "checkpoint.list", ReadOnly: true,
			Description: "List the directory's checkpoints, newest first.",
		}, b.list),
		onDir(b, Operation{
			Name: "checkpoint.diff", ReadOnly: true,
			Description: "List the paths that differ between a checkpoint and the disk, or between two checkpoints.",
		}, b.diff),
		onDir(b, Operation{
			Name: "checkpoint.rollback", Destructive: true,
			Description: "Put the directory, or some paths, back as they were at a checkpoint. What is replaced is saved first, for undo.",
		}, b.rollback),
		onDir(b, Operation{
			Name: "checkpoint.undo", Destructive: true,
			Description: "Take back the latest rollback. A second undo is a redo.",
		}, b.undo),
		onDir(b, Operation{
			Name: "checkpoint.discard", Destructive: true,
			Description: "Forget checkpoints for good. The directory is not touched.",
		}, b.discard),
		NewService(Operation{
			Name: "store.verify", ReadOnly: true,
			Description: "Check that the store is sound, and name the checkpoints that are not.",
		}, b.verify),
	}
}

type createParams struct {
	dirParam
	Message   string            `json:"message,omitempty" jsonschema:"what this state is, or what is about to be done"`
	Tags      []string          `json:"tags,omitempty" jsonschema:"names for the checkpoint"`
	Labels    map[string]string `json:"labels,omitempty"`
	Handler   string            `json:"handler,omitempty" jsonschema:"fs-directory, or git-checkout for only what git sees; the directory remembers it"`
	IfChanged bool              `json:"if_changed,omitempty" jsonschema:"return the head if nothing has changed"`
	Rehash    bool              `json:"rehash,omitempty" jsonschema:"read every file, even if it seems unchanged"`
	Force     bool              `json:"force,omitempty" jsonschema:"go past the size limits, and move tags that are taken"`
}

func (b *builtins) create(ctx context.Context, w *workspace.Workspace, p createParams) (res fsdir.CreateResult, err error) {
	w.Choose(p.Handler)
	res, err = w.Create(ctx, fsdir.CreateOptions{
		Message: p.Message, Tags: p.Tags, Labels: p.Labels, IfChanged: p.IfChanged, Rehash: p.Rehash, Force: p.Force,
	})
	if err != nil {
		return res, err
	}
	if !res.Unchanged {
		b.events.publish(Event{Kind: CheckpointMade, Dir: w.Dir, Checkpoint: res.ID})
	}
	return res, nil
}

type listParams struct {
	dirParam
	Limit uint32 `json:"limit,omitempty" jsonschema:"at most this many"`
}

func (b *builtins) list(ctx context.Context, w *workspace.Workspace, p listParams) ([]store.Checkpoint, error) {
	return b.store.List(ctx, store.ListOptions{Dir: w.Dir, Limit: int(p.Limit)})
}

type diffParams struct {
	dirParam
	From  string   `json:"from,omitempty" jsonschema:"a checkpoint's number, id or tag, @ for the head, or @~N for an ancestor; @ by default"`
	To    string   `json:"to,omitempty" jsonschema:"a later checkpoint; the disk by default"`
	Paths []string `json:"paths,omitempty" jsonschema:"only these, relative to the directory"`
}

func (b *builtins) diff(ctx context.Context, w *workspace.Workspace, p diffParams) (res fsdir.CompareResult, err error) {
	from := cmp.Or(p.From, workspace.Head)
	opts := fsdir.CompareOptions{Paths: p.Paths}
	if p.To != "" {
		return w.Compare(ctx, from, p.To, opts)
	}
	_, res, err = w.CompareWithDisk(ctx, from, opts)
	return res, err
}

type rollbackParams struct {
	dirParam
	Ref       string   `json:"ref,omitempty" jsonschema:"a checkpoint's number, id or tag, @ for the head, or @~N for an ancestor; @ by default"`
	Paths     []string `json:"paths,omitempty" jsonschema:"only these, relative to the directory"`
	Leave     []string `json:"leave,omitempty" jsonschema:"paths to neither save nor touch"`
	DryRun    bool     `json:"dry_run,omitempty" jsonschema:"only say what would change"`
	KeepTimes bool     `json:"keep_times,omitempty" jsonschema:"restore modification times too"`
	Force     bool     `json:"force,omitempty" jsonschema:"go past the size limits"`
}

func (b *builtins) rollback(ctx context.Context, w *workspace.Workspace, p rollbackParams) (res fsdir.RollbackResult, err error) {
	_, res, err = w.Rollback(ctx, cmp.Or(p.Ref, workspace.Head), fsdir.RollbackOptions{
		Paths: p.Paths, Leave: p.Leave, DryRun: p.DryRun, KeepTimes: p.KeepTimes, Force: p.Force,
	})
	return b.rolledBack(res, err)
}

func (b *builtins) rolledBack(res fsdir.RollbackResult, err error) (fsdir.RollbackResult, error) {
	if err != nil {
		return res, err
	}
	if !res.DryRun {
		b.events.publish(Event{Kind: RollbackDone, Dir: res.Dir, Checkpoint: res.Target})
	}
	return res, nil
}

type undoParams struct {
	dirParam
	DryRun bool `json:"dry_run,omitempty" jsonschema:"only say what would change"`
	Force  bool `json:"force,omitempty" jsonschema:"go on even if the paths have changed since"`
}

func (b *builtins) undo(ctx context.Context, w *workspace.Workspace, p undoParams) (fsdir.RollbackResult, error) {
	return b.rolledBack(w.Undo(ctx, fsdir.UndoOptions{DryRun: p.DryRun, Force: p.Force}))
}

type discardParams struct {
	dirParam
	Refs []string `json:"refs" jsonschema:"the checkpoints, each by its number, id or tag"`
}

func (b *builtins) discard(ctx context.Context, w *workspace.Workspace, p discardParams) (doomed []store.Checkpoint, err error) {
	if len(p.Refs) == 0 || slices.Contains(p.Refs, "") {
		return nil, errs.New(errs.ErrInvalid, "refs must name at least one checkpoint, and none may be empty")
	}
	return w.Discard(ctx, p.Refs...)
}

type verifyParams struct {
	Data bool `json:"data,omitempty" jsonschema:"also read and hash all content"`
}

func (b *builtins) verify(ctx context.Context, p verifyParams) (store.VerifyResult, error) {
	res, err := b.store.Verify(ctx, store.VerifyOptions{Data: p.Data})
	res.Hurt = slices.DeleteFunc(res.Hurt, func(hurt store.Hurt) bool { return !b.allows(hurt.Dir) })
	if errors.Is(err, store.ErrDamaged) {
		err = withResult{err}
	}
	return res, err
}
