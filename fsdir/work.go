package fsdir

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/merge"
	"github.com/ckpt/ckpt/internal/exchange/renames"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// Step is what changed from one of a directory's checkpoints to a later one.
type Step struct {
	From, To ulid.ULID
	// Paths, unless it is nil, has the only ones that count, as [Change.Path] spells them.
	// What lies below one does not count with it. Git's state counts if a .git is among them.
	Paths []string
}

// Work is steps taken as one, such as an agent's for one prompt. What changed between them is no part of it.
type Work struct {
	// Steps are oldest first.
	Steps []Step
	// Files, unless it is nil, has the only paths that count. If it lists hunks of the patch
	// that [Handler.Compare] writes for the steps, counted from 0 in each file, only those count.
	Files map[string][]int
}

// wayBack is what takes some work back.
type wayBack struct {
	edits   merge.Edits
	passed  []plan.Note
	outside outsideChanges
	// withGit has the steps whose changes to git count too, newest first and leading back.
	withGit []branchEnds
}

// endsOfSteps returns the checkpoints of steps, newest first and leading back.
func (op *operation) endsOfSteps(ctx context.Context, steps []Step) ([]branchEnds, error) {
	var all []branchEnds
	for _, step := range slices.Backward(steps) {
		from, err := op.own(ctx, step.To)
		if err != nil {
			return nil, err
		}
		to, err := op.own(ctx, step.From)
		if err != nil {
			return nil, err
		}
		all = append(all, branchEnds{from, to})
	}
	return all, nil
}

// wayBackFrom works out the way back from some work, given its endsOfSteps.
func (op *operation) wayBackFrom(ctx context.Context, work Work, ends []branchEnds, merger *merge.Merger) (wayBack, error) {
	back := wayBack{outside: newOutsideChanges()}
	differ := &plan.Differ{Forest: op.forest, Loader: op.session, Attributes: knowAttributes(ends)}
	edits := make(merge.Edits)
	for i, e := range ends {
		changes, passed, err := differ.Changes(ctx, e.from.Root.Entry(), e.to.Root.Entry())
		if err != nil {
			return back, err
		}
		passed = plan.WithReasons(passed)
		paths := work.Steps[len(ends)-1-i].Paths
		counts := everyPath
		if paths != nil {
			counts = among(paths)
			changes, passed = narrow(changes, passed, counts)
		}
		if err := op.outsideBetween(ctx, e.from.Outside, e.to.Outside, counts, &back.outside); err != nil {
			return back, err
		}
		if work.Files == nil && (paths == nil || slices.ContainsFunc(paths, isDotGit)) {
			back.withGit = append(back.withGit, e)
		}
		edits.Add(changes...)
		back.passed = append(back.passed, passed...)
	}
	var err error
	back.outside.edits, err = merger.Net(ctx, back.outside.edits)
	if err != nil {
		return back, err
	}
	back.edits, err = merger.Net(ctx, edits)
	if err != nil || work.Files == nil {
		return back, err
	}
	return back, back.onlyFiles(ctx, work.Files, merger)
}

func (back *wayBack) onlyFiles(ctx context.Context, files map[string][]int, merger *merge.Merger) error {
	for path, hunks := range files {
		if back.edits[path] == nil {
			return errs.New(errs.ErrNotFound, "those steps did not change %s", text.Name(path))
		}
		if len(hunks) == 0 {
			continue
		}
		if err := merger.OnlyHunks(ctx, back.edits[path], hunks); err != nil {
			return err
		}
	}
	var steps plan.Steps
	steps, back.passed = narrow(back.edits.Steps(), back.passed, func(path string) bool {
		_, listed := files[path]
		return listed
	})
	clear(back.edits)
	back.edits.Add(steps...)
	back.outside = newOutsideChanges()
	return nil
}

// compareSteps returns the way back from steps, turned round. So a patch of theirs shows just what a revert takes back.
func (op *operation) compareSteps(ctx context.Context, paths []string, outside outsidePaths, opts CompareOptions, res *CompareResult) error {
	ends, err := op.endsOfSteps(ctx, opts.Steps)
	if err != nil {
		return err
	}
	merger := &merge.Merger{Loader: op.session, Made: make(object.Loose)}
	back, err := op.wayBackFrom(ctx, Work{Steps: opts.Steps}, ends, merger)
	if err != nil {
		return err
	}
	var roots []*object.Entry
	for _, e := range ends {
		roots = append(roots, e.from.Root.Entry(), e.to.Root.Entry())
	}
	op.warnOfUnknownPaths(ctx, paths, roots...)
	in := scopeOf(len(opts.Paths) == 0, op.withSpellings(paths...), nil)
	changes, pairs := turnedRound(back.edits, in)
	res.Changes = append(res.Changes, changes...)
	if in == nil || opts.Outside {
		back.outside = op.narrowOutside(back.outside, in.In(), outside, outsidePaths{})
		pairs = append(pairs, res.addOutside(back.outside, opts.Outside)...)
	}
	for _, note := range back.passed {
		if in.At(note.Path).In() {
			res.Unknown = append(res.Unknown, Note{note.Path, "one of the checkpoints left it out"})
		}
	}
	if opts.Git && in == nil {
		res.Git, err = op.gitChangesOf(ctx, back.withGit)
	}
	if err != nil {
		return err
	}
	saved := renames.Stored(ctx, merger.Made.Over(op.session))
	return res.readContent(ctx, opts, pairs, saved, saved)
}

// turnedRound returns the changes that some edits take back, and their parts for a patch.
func turnedRound(back merge.Edits, in *scope.Scope) (changes []Change, pairs []object.Pair) {
	for _, path := range back.Paths() {
		steps := back[path]
		first := &steps[len(steps)-1].New
		last := &steps[0].Old
		if steps[0].Idle || !in.At(path).In() || first.Same(last) && (len(steps) == 1 || !first.Held()) {
			continue
		}
		changes = append(changes, changeOf(path, first, last))
		for _, step := range slices.Backward(steps) {
			pairs = append(pairs, object.Pair{Path: path, Old: &step.New, New: &step.Old})
		}
	}
	return changes, pairs
}

func narrow(steps plan.Steps, notes []plan.Note, keep func(path string) bool) (plan.Steps, []plan.Note) {
	return steps.Narrow(keep), slices.DeleteFunc(notes, func(n plan.Note) bool { return !keep(n.Path) })
}

func isDotGit(path string) bool { return filepath.Base(path) == ".git" }

func among(paths []string) func(path string) bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return func(path string) bool { return set[path] }
}

func knowAttributes(ends []branchEnds) bool {
	return !slices.ContainsFunc(ends, func(e branchEnds) bool { return !e.from.Attributes || !e.to.Attributes })
}
