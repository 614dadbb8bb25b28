package fsdir

import (
	"context"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/scope"
)

// Status says how a path changed.
type Status string

// Modified covers content, type, mode and owner.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Removed  Status = "removed"
)

// Type is what a path stands for.
type Type string

// The types that a checkpoint holds.
const (
	File    Type = "file"
	Folder  Type = "folder"
	Symlink Type = "symlink"
)

var types = [...]Type{object.File: File, object.Folder: Folder, object.Symlink: Symlink}

// Change is one path that differs between two states.
type Change struct {
	// Path is relative to the directory, which itself is ".".
	Path   string `json:"path"`
	Status Status `json:"status"`
	// Type is the path's new type, or the old one if it was removed.
	Type Type `json:"type"`
}

func changeOf(path string, before, after *object.Entry) Change {
	switch {
	case !before.Held():
		return Change{path, Added, types[after.Type]}
	case !after.Held():
		return Change{path, Removed, types[before.Type]}
	}
	return Change{path, Modified, types[after.Type]}
}

// isChange is false where either side left the path out: nothing is known then.
func isChange(p object.Pair) bool {
	return p.Old.Type != object.Omitted && p.New.Type != object.Omitted && !p.Old.Same(p.New)
}

// Note is a path and the reason for naming it.
type Note struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// CompareOptions adjusts [Handler.Compare].
type CompareOptions struct {
	// To is the later checkpoint. If it is zero, the disk takes its place.
	To ulid.ULID
	// Paths limits the comparison. They are absolute, or relative to the directory.
	Paths []string
}

// Comparison is how one state differs from an earlier one.
type Comparison struct {
	// Changes are in path order, a folder before what it holds.
	Changes []Change `json:"changes"`
	// Unknown are the paths that may differ, but that one side left out.
	Unknown  []Note   `json:"unknown,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Compare returns what changed from one of dir's checkpoints to another, or to
// the disk. It stores nothing. A new modification time alone is no change.
func (h *Handler) Compare(ctx context.Context, dir string, from ulid.ULID, opts CompareOptions) (Comparison, error) {
	res := Comparison{Changes: []Change{}}
	err := h.on(ctx, dir, reading, func(ctx context.Context, op *operation) error {
		pairs, err := op.compare(ctx, from, opts)
		for _, p := range pairs {
			switch {
			case isChange(p):
				res.Changes = append(res.Changes, changeOf(p.Path, p.Old, p.New))
			case p.New.Skipped() || p.New.Type == object.Omitted && p.Old.Held():
				res.Unknown = append(res.Unknown, Note{p.Path, "the later state left it out: " + p.New.Detail})
			case p.Old.Type == object.Omitted && p.New.Held():
				res.Unknown = append(res.Unknown, Note{p.Path, "the earlier state left it out: " + p.Old.Detail})
			}
		}
		res.Warnings = op.warnings
		return err
	})
	return res, err
}

func (op *operation) compare(ctx context.Context, from ulid.ULID, opts CompareOptions) ([]object.Pair, error) {
	paths, err := op.inside(opts.Paths...)
	if err != nil {
		return nil, err
	}
	in := scope.New(paths, nil)
	before, err := op.own(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := op.laterState(ctx, opts.To, in)
	if err != nil {
		return nil, err
	}
	pairs, err := op.forest.Diff(ctx, before.Root.Entry(), after, func(path string) bool { return !in.At(path).Out() })
	return slices.DeleteFunc(pairs, func(p object.Pair) bool { return !in.At(p.Path).In() }), err
}

func (op *operation) laterState(ctx context.Context, id ulid.ULID, in *scope.Scope) (*object.Entry, error) {
	if !id.IsZero() {
		rec, err := op.own(ctx, id)
		return rec.Root.Entry(), err
	}
	now, err := op.capture(ctx, captureOptions{scope: in, dry: true, force: true})
	if err != nil {
		return nil, err
	}
	defer now.close()
	return &now.Root, nil
}
