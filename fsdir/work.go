package fsdir

import (
	"context"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/merge"
	"github.com/ckpt/ckpt/internal/exchange/renames"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// Step is what changed from one of a directory's checkpoints to a later one.
type Step struct {
	From, To ulid.ULID
	// Paths, unless it is nil, has the only ones that count, as [Change.Path] spells them.
	// What lies below one does not count with it. Git's state counts if a .git is among them.
	// A path that the step has not changed gives [store.ErrNotFound].
	Paths []string
	// Before has the files in which only some lines count. For each, it has the content that the
	// file would have at To without the changes to those lines.
	Before map[string][]byte
}

// Work is steps taken as one, such as an agent's for one prompt. What changed between them is no part of it.
type Work struct {
	// Steps are oldest first.
	Steps []Step
	// Files, unless it is nil, has the only paths that count. If it lists hunks of the patch
	// that [Handler.Compare] writes for the steps, counted from 0 in each file, only those count.
	Files map[string][]int
	// Yielding are paths that are not worth a conflict. One that has changed again, or is open
	// for writing, stays as it is. It is among the result's Kept.
	Yielding []string
	// Renamed has the present path of each file that has been renamed since the steps.
	Renamed map[string]string
}

// wayBack is what takes some work back.
type wayBack struct {
	roots roots
	// withGit has the steps whose changes to git count too, newest first and leading back.
	withGit []branchEnds
	// outsideGit has the same for the repositories outside the directory, with one of those in each step.
	outsideGit []branchEnds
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
	back := wayBack{roots: op.newRoots()}
	differ := &plan.Differ{Forest: op.forest, Loader: op.session, Attributes: knowAttributes(ends)}
	for i, e := range ends {
		changes, passed, err := differ.Changes(ctx, e.from.Root.Entry(), e.to.Root.Entry())
		if err != nil {
			return back, err
		}
		passed = plan.WithReasons(passed)
		paths := work.Steps[len(ends)-1-i].Paths
		if err := checkChanged(paths, changes, passed, &e); err != nil {
			return back, err
		}
		counts := everyPath
		if paths != nil {
			counts = among(paths)
			changes, passed = narrow(changes, passed, counts)
		}
		step := op.newRoots()
		step.inner().edits.Add(changes...)
		step.inner().passed = passed
		if err := op.outsideBetween(ctx, e.from.Outside, e.to.Outside, counts, &step); err != nil {
			return back, err
		}
		step.leadTo(work.Steps[len(ends)-1-i].Before, merger.Made)
		back.roots.join(step)
		if work.Files == nil && (paths == nil || slices.ContainsFunc(paths, isOwnDotGit)) {
			back.withGit = append(back.withGit, e)
		}
		if work.Files == nil {
			back.outsideGit = append(back.outsideGit, e.outsideRepositories(counts)...)
		}
	}
	for _, r := range back.roots {
		var err error
		r.edits, err = merger.Net(ctx, r.edits)
		if err != nil {
			return back, err
		}
	}
	back.roots.inner().follow(work.Renamed)
	if work.Files == nil {
		return back, nil
	}
	return back, back.onlyFiles(ctx, work.Files, merger)
}

// checkChanged fails unless a step has changed each of some paths, or may have.
func checkChanged(paths []string, changes plan.Steps, passed []plan.Note, step *branchEnds) error {
	for _, path := range paths {
		change := changes.Find(path)
		switch {
		case change != nil && !change.Old.Same(&change.New):
		case isDotGit(path), slash.IsAbs(path) && len(step.from.Outside) > 0:
		case slices.ContainsFunc(passed, func(note plan.Note) bool { return note.Path == path }):
		default:
			return errs.New(errs.ErrNotFound, "%s did not change from checkpoint %d to %d", text.Name(path), step.to.Number, step.from.Number)
		}
	}
	return nil
}

func (back *wayBack) onlyFiles(ctx context.Context, files map[string][]int, merger *merge.Merger) error {
	home := back.roots.inner()
	for path, hunks := range files {
		if home.edits[path] == nil {
			return errs.New(errs.ErrNotFound, "those steps did not change %s", text.Name(path))
		}
		if len(hunks) == 0 {
			continue
		}
		if err := merger.OnlyHunks(ctx, home.edits[path], hunks); err != nil {
			return err
		}
	}
	home.narrow(func(path string) bool {
		_, listed := files[path]
		return listed
	})
	back.roots = roots{home}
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
	var trees []*object.Entry
	for _, e := range ends {
		trees = append(trees, e.from.Root.Entry(), e.to.Root.Entry())
	}
	op.warnOfUnknownPaths(ctx, paths, trees...)
	in := scopeOf(len(opts.Paths) == 0, op.withSpellings(paths...), nil)
	changes, pairs := back.roots.inner().turnedRound(in)
	res.Changes = append(res.Changes, changes...)
	if in == nil || opts.Outside {
		narrowed := op.narrowRoots(back.roots, in.In(), outside, outsidePaths{})
		pairs = append(pairs, res.addOuter(narrowed.outer(), opts.Outside)...)
	}
	for _, note := range back.roots.inner().passed {
		if in.At(note.Path).In() {
			res.Unknown = append(res.Unknown, Note{note.Path, "one of the checkpoints left it out"})
		}
	}
	if opts.Git && in == nil {
		res.Git, err = op.gitChangesOf(ctx, slices.Concat(back.outsideGit, back.withGit))
	}
	if err != nil {
		return err
	}
	saved := renames.Stored(ctx, merger.Made.Over(op.session))
	return res.readContent(ctx, opts, pairs, saved, saved)
}

// turnedRound returns the changes that the root's edits take back, and their parts for a patch.
func (r *root) turnedRound(in *scope.Scope) (changes []Change, pairs []object.Pair) {
	for _, path := range r.edits.Paths() {
		steps := r.edits[path]
		first := &steps[len(steps)-1].New
		last := &steps[0].Old
		if steps[0].Idle || !in.At(path).In() || first.Same(last) && (len(steps) == 1 || !first.Held()) {
			continue
		}
		changes = append(changes, changeOf(r.name(path), first, last))
		for _, step := range slices.Backward(steps) {
			pairs = append(pairs, object.Pair{Path: r.name(path), Old: &step.New, New: &step.Old})
		}
	}
	return changes, pairs
}

func narrow(steps plan.Steps, notes []plan.Note, keep func(path string) bool) (plan.Steps, []plan.Note) {
	return steps.Narrow(keep), slices.DeleteFunc(notes, func(n plan.Note) bool { return !keep(n.Path) })
}

func isDotGit(path string) bool { return slash.Base(path) == ".git" }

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
