package fsdir

import (
	"context"
	"io"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/renames"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/guide"
	"github.com/ckpt/ckpt/store"
)

// Status says how a path changed.
type Status string

// The ways in which a path can change.
const (
	Added    Status = "added"
	Modified Status = "modified" // in content, type, mode, owner or extended attributes
	Removed  Status = "removed"
	Renamed  Status = "renamed" // only where [CompareOptions.Renames] asks for it
)

// Change is one path that differs between two states.
type Change struct {
	// Path is relative to the directory, which itself is ".". The path of a file outside it is absolute.
	Path   string `json:"path"`
	Status Status `json:"status"`
	// From is where a renamed file was.
	From string `json:"from,omitempty"`
	// Type is the path's new type, or the old one if it was removed.
	Type store.Type `json:"type"`
	// Lines is set where a comparison has written the path to a patch.
	Lines *Lines `json:"lines,omitempty"`
}

// Lines counts a path's part of a patch.
type Lines struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Binary marks a file that is not text, or has over 8 MiB. Its lines are not counted.
	Binary bool `json:"binary,omitempty"`
}

func changeOf(path string, before, after *object.Entry) Change {
	switch {
	case !before.Held():
		return Change{Path: path, Status: Added, Type: store.Type(after.Type.String())}
	case !after.Held():
		return Change{Path: path, Status: Removed, Type: store.Type(before.Type.String())}
	}
	return Change{Path: path, Status: Modified, Type: store.Type(after.Type.String())}
}

// Note is a path and, in words that may change, the reason for naming it.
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
	// Patch is given the changes in git's patch format, which knows no folders or
	// owners, and of a mode only whether it is executable. The store is
	// held meanwhile, so it should not be slow.
	Patch io.Writer
	// Binary gives Patch the content of the files that are not text too, each of up to 256 MiB.
	Binary bool
	// Renames has a file that moved be one change, and not two. It may have been edited too, if it keeps half of its lines.
	Renames bool
	// LeftOut asks for all that the later state leaves out.
	LeftOut bool
	// Git asks how git's repositories differ.
	Git bool
	// Outside has the files beyond the directory that both states hold count among the changes. See [RollbackOptions].
	Outside bool
	// Steps, unless it is nil, takes the place of both checkpoints: the result is what they changed as
	// one [Work]. A file has several patches if the same lines also changed between two of them.
	Steps []Step
	// Sources is for ckpt's own packages. A handler of your own passes it on.
	guide.Sources
}

// CompareResult is how one state differs from an earlier one.
type CompareResult struct {
	// Changes are in path order, a folder before what it holds.
	Changes []Change `json:"changes"`
	// Outside are the changes beyond the directory, unless the option of that name has put them among Changes.
	Outside []Change `json:"outside,omitempty"`
	// Unknown are the paths that may differ, but that one side left out.
	Unknown  []Note           `json:"unknown,omitempty"`
	LeftOut  []store.Omission `json:"left_out,omitempty"`
	Git      []GitChange      `json:"git,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
}

// Compare returns what changed from one of dir's checkpoints to another, or to
// the disk; a zero from stands for an empty directory. It stores nothing.
// A new modification time alone is no change.
func (h *Handler) Compare(ctx context.Context, dir string, from ulid.ULID, opts CompareOptions) (CompareResult, error) {
	res := CompareResult{Changes: []Change{}}
	mode := historyOnly
	if opts.To.IsZero() && opts.Steps == nil {
		mode = reading
	}
	_, err := h.on(ctx, dir, mode, func(ctx context.Context, op *operation) error {
		err := op.compare(ctx, from, opts, &res)
		res.Warnings = op.warnings
		return err
	})
	return res, err
}

func (op *operation) compare(ctx context.Context, from ulid.ULID, opts CompareOptions, res *CompareResult) error {
	paths, outside := op.splitPaths(opts.Paths, opts.Outside)
	paths, err := op.inside(paths...)
	if err != nil {
		return err
	}
	if opts.Steps != nil {
		return op.compareSteps(ctx, paths, outside, opts, res)
	}
	before, err := op.stateAt(ctx, from)
	if err != nil {
		return err
	}
	after, err := op.stateAt(ctx, opts.To)
	if err != nil {
		return err
	}
	op.warnOfUnknownPaths(ctx, paths, before.root, after.root)
	paths, err = op.spellings(ctx, paths, before.root, after.root)
	if err != nil {
		return err
	}
	in := scopeOf(len(opts.Paths) == 0, paths, nil)
	if after.root == nil {
		after, err = op.stateOnDisk(ctx, in, opts.Git)
		if err != nil {
			return err
		}
	}
	if before.root == nil {
		before.root = new(op.forest.Emptied(*after.root))
	}
	pairs, err := op.forest.Diff(ctx, before.root, after.root, func(path string) bool { return !in.At(path).Out() })
	if err != nil {
		return err
	}
	var changed []object.Pair
	for _, p := range pairs {
		switch {
		case !in.At(p.Path).In():
		case p.Known(before.attributes && after.attributes).Changed():
			changed = append(changed, p)
			res.Changes = append(res.Changes, changeOf(p.Path, p.Old, p.New))
		case p.New.Skipped() || p.New.Type == object.Omitted && p.Old.Held():
			res.Unknown = append(res.Unknown, Note{p.Path, "the later state left it out: " + p.New.Detail})
		case p.Old.Type == object.Omitted && p.New.Held():
			res.Unknown = append(res.Unknown, Note{p.Path, "the earlier state left it out: " + p.Old.Detail})
		}
	}
	if in == nil || opts.Outside {
		back, err := op.outsideBack(ctx, before, after, opts)
		if err != nil {
			return err
		}
		back = op.narrowRoots(back, in.In(), outside, outsidePaths{})
		changed = append(changed, res.addOuter(back.outer(), opts.Outside)...)
	}
	if opts.LeftOut {
		res.LeftOut, err = op.leftOut(ctx, after.root)
		if err != nil {
			return err
		}
	}
	if opts.Git && !from.IsZero() && in == nil {
		res.Git, err = op.compareGit(ctx, before, after)
		if err != nil {
			return err
		}
	}
	if opts.Patch == nil && !opts.Renames {
		return nil
	}
	saved := renames.Stored(ctx, op.session)
	if !after.onDisk {
		return res.readContent(ctx, opts, changed, saved, saved)
	}
	return op.withDisk(func(disk source) error { return res.readContent(ctx, opts, changed, saved, disk) })
}

// outsideBack returns the way back from one state to an earlier one, for the files outside the directory.
func (op *operation) outsideBack(ctx context.Context, before, after state, opts CompareOptions) (back roots, err error) {
	back = op.newRoots()
	if after.onDisk {
		_, err = op.outsideBackTo(ctx, before.checkpoint, opts.OutsideAt, opts.Outside, &back)
	} else {
		err = op.outsideBetween(ctx, after.outside, before.outside, everyPath, &back)
	}
	return back, err
}

// addOuter takes in what the edits of outer roots lead back from. It returns what a patch is to show of that.
func (res *CompareResult) addOuter(back roots, asked bool) (shown []object.Pair) {
	for _, r := range back {
		changes, pairs := r.turnedRound(nil)
		res.Unknown = append(res.Unknown, notes(r.named(r.passed))...)
		if !asked {
			res.Outside = append(res.Outside, changes...)
			continue
		}
		res.Changes = append(res.Changes, changes...)
		shown = append(shown, pairs...)
	}
	return shown
}

// readContent does the part of a comparison that needs the files' bytes.
func (res *CompareResult) readContent(ctx context.Context, opts CompareOptions, pairs []object.Pair, earlier, later source) error {
	w := &patcher{out: opts.Patch, earlier: earlier, later: later, binary: opts.Binary}
	if opts.Renames {
		w.moved = renames.Find(pairs, earlier, later)
		pairs = res.joinRenames(pairs, w.moved)
	}
	if opts.Patch == nil {
		return nil
	}
	counts, err := w.write(ctx, pairs)
	for i := range res.Changes {
		res.Changes[i].Lines = counts[res.Changes[i].Path]
	}
	return err
}

// joinRenames drops the removal of each file that has moved, also from pairs.
func (res *CompareResult) joinRenames(pairs []object.Pair, moved map[string]object.Pair) []object.Pair {
	left := make(map[string]bool)
	for i, change := range res.Changes {
		if from, has := moved[change.Path]; has {
			res.Changes[i].Status = Renamed
			res.Changes[i].From = from.Path
			left[from.Path] = true
		}
	}
	res.Changes = slices.DeleteFunc(res.Changes, func(c Change) bool { return left[c.Path] })
	return slices.DeleteFunc(pairs, func(p object.Pair) bool { return left[p.Path] })
}

func (op *operation) leftOut(ctx context.Context, root *object.Entry) (all []store.Omission, err error) {
	entries, err := op.forest.Walk(ctx, root)
	for _, p := range entries {
		if e := p.New; e.Type == object.Omitted && e.Reason != object.Unnamed {
			all = append(all, store.Omission{Path: p.Path, Reason: e.Reason.String(), Detail: e.Detail, Skipped: e.Skipped()})
		}
	}
	return all, err
}

// state is one side of a comparison.
type state struct {
	root       *object.Entry
	attributes bool // it knows of extended attributes
	git        []meta.Repository
	outside    []meta.OutsideFile
	checkpoint *meta.Checkpoint // nil for the disk
	onDisk     bool
}

// stateAt returns the state that one of the directory's checkpoints holds. For a zero id it has no tree.
func (op *operation) stateAt(ctx context.Context, id ulid.ULID) (state, error) {
	if id.IsZero() {
		return state{}, nil
	}
	rec, err := op.own(ctx, id)
	if err != nil {
		return state{}, err
	}
	return stateOf(&rec), nil
}

func stateOf(rec *meta.Checkpoint) state {
	return state{root: rec.Root.Entry(), attributes: rec.Attributes, git: rec.Git, outside: rec.Outside, checkpoint: rec}
}

func (op *operation) stateOnDisk(ctx context.Context, in *scope.Scope, git bool) (state, error) {
	now, err := op.capture(ctx, captureOptions{scope: in, dry: true, force: true, watched: true, git: git})
	if err != nil {
		return state{}, err
	}
	defer now.close()
	return state{root: &now.Root, attributes: now.Attributes, git: now.git.Saved, onDisk: true}, nil
}
