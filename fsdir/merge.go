package fsdir

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/lines"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// Branch is what changed from one checkpoint to another. Either may be of any
// directory, such as a fork.
type Branch struct {
	// From may be zero if To is a checkpoint of a fork of the directory. The branch is
	// then what has changed in that fork since it was made, or last merged.
	From, To ulid.ULID
}

// MergeOptions adjusts [Handler.Merge].
type MergeOptions struct {
	// Message says in the messages of its checkpoints what is merged.
	Message string
	// Within, DryRun and Force are as in [UndoOptions]. Force does not settle a
	// conflict between branches.
	Within string
	DryRun bool
	Force  bool
	// Git has a revert also take back what changed in git's repositories, as [RollbackOptions]
	// describes. For any other merge it is [store.ErrInvalid].
	Git bool
	// Outside has a revert also take back what changed in files beyond the directory, as [RollbackOptions] describes.
	Outside bool
	// Lines merges a text file that has changed on several sides by its lines, and a mode apart from
	// the content. With Force, it only merges the branches with each other.
	Lines bool
	// Markers goes on in spite of conflicts, and implies Lines. A text file gets git's conflict
	// markers, and is named in the result's Conflicts. Any other path is left.
	Markers bool
	// Select, unless it is nil, says what is merged.
	Select *Selection
	// Patch is given the changes before they are made, as in [CompareOptions]. On a conflict,
	// it is given the changes that the branches have made.
	Patch io.Writer
}

// Selection is what a merge is about.
type Selection struct {
	// Paths and Leave are as in [RollbackOptions].
	Paths, Leave []string
	// Revert takes the place of the branches. It is taken back in this order, so put the newest first.
	Revert []Work
}

// Revert takes back work in dir, and keeps all else. Put the newest work first. A text file that has changed
// again since is merged by its lines, and all else is as in [Handler.Merge].
func (h *Handler) Revert(ctx context.Context, dir string, work []Work, opts MergeOptions) (RollbackResult, error) {
	if len(work) == 0 {
		return RollbackResult{}, errs.New(errs.ErrInvalid, "a revert needs some work to take back")
	}
	selected := *cmp.Or(opts.Select, new(Selection))
	selected.Revert = work
	opts.Select = &selected
	opts.Lines = true
	return h.Merge(ctx, dir, nil, opts)
}

// Merge makes the changes of all the branches in dir, path by path, and keeps all else. It is as safe as a
// rollback, and [Handler.Undo] takes it back. [Handler.Revert] and [Handler.MergeForks] are its two usual forms.
//
// If two branches change a path differently, or one that they change has also
// changed in dir, and opts does not settle that, the error is a [*ConflictError]
// and nothing is changed.
func (h *Handler) Merge(ctx context.Context, dir string, branches []Branch, opts MergeOptions) (RollbackResult, error) {
	if err := meta.CheckDescription(opts.Message, nil); err != nil {
		return RollbackResult{}, err
	}
	return h.change(ctx, dir, writingUnless(opts.DryRun), func(ctx context.Context, op *operation) (*change, error) {
		return op.planMerge(ctx, branches, opts)
	})
}

const (
	mergeAction  = "merge"
	revertAction = "revert"
)

// merging is a merge on the way to its plan.
type merging struct {
	*change
	opts MergeOptions
	// trees are the top folders of the checkpoints that it draws on. A path may be named as any of them spells it.
	trees []*object.Entry
	ways  []way
	// back is the way back for git's state, if that is asked for and there is one.
	back *branchEnds
	// outsideGit has the steps in repositories outside the directory, newest first and leading back.
	outsideGit []branchEnds
}

func (op *operation) planMerge(ctx context.Context, branches []Branch, opts MergeOptions) (*change, error) {
	if !op.exists(op.path) {
		return nil, op.captureError(fs.ErrNotExist)
	}
	m := op.newMerging(opts)
	if err := m.gather(ctx, branches); err != nil {
		return nil, err
	}
	paths, err := m.selectEdits(ctx)
	if err != nil {
		return nil, err
	}
	edits := m.roots.inner().edits
	if !slices.ContainsFunc(edits.Steps(), func(step plan.Step) bool { return !step.Idle }) {
		m.intent.Merged = nil // which is no reason for a checkpoint
	}
	if disputed := edits.Disputed(); !m.byLines && len(disputed) > 0 {
		return nil, &ConflictError{Paths: disputed, Branches: true}
	}
	m.removedGit, err = m.requestGit(ctx, paths.scope)
	if err != nil {
		return nil, err
	}
	if err := m.requestOutsideGit(ctx, &paths); err != nil {
		return nil, err
	}
	if !opts.Force {
		if err := m.leaveChangedRepositories(ctx); err != nil {
			return nil, err
		}
	}
	for _, path := range paths.leave {
		m.intent.Leave = append(m.intent.Leave, meta.Text(path))
	}
	if err := m.captureEdits(ctx, m.ways, paths.leave, opts.DryRun); err != nil {
		return m.change, err
	}
	if err := m.planRoots(ctx, m.roots); err != nil {
		return m.change, err
	}
	if m.back != nil {
		m.leaveUnsavedRepositories(&m.back.to, paths.scope)
		if err := m.keepNewRepositories(ctx, m.back, paths.scope); err != nil {
			return m.change, err
		}
	}
	for i := range m.removedGit {
		if err := m.revertRemoval(ctx, &m.removedGit[i]); err != nil {
			return m.change, err
		}
	}
	return m.change, m.namePassed(ctx)
}

func (op *operation) newMerging(opts MergeOptions) *merging {
	c := op.newChange(mergeAction, ulid.ULID{}, false)
	c.purpose = cmp.Or(opts.Message, "merge")
	c.within = opts.Within
	c.setForce(opts.Force)
	c.byLines = opts.Lines || opts.Markers
	c.markers = opts.Markers
	c.patch = opts.Patch
	c.merger.Labels = lines.Labels{Ours: "current", Theirs: text.Line(fmt.Sprintf("%.200s", c.purpose))}
	c.intent.Result = meta.Text("after " + c.purpose)
	opts.Select = new(*cmp.Or(opts.Select, new(Selection))) // a copy, since each fork adds to Leave
	return &merging{change: c, opts: opts}
}

// gather reads the edits.
func (m *merging) gather(ctx context.Context, branches []Branch) error {
	switch {
	case len(m.opts.Select.Revert) == 0:
		return m.gatherBranches(ctx, branches)
	case len(branches) > 0:
		return errs.New(errs.ErrInvalid, "a merge takes branches or work to revert, but not both")
	}
	m.intent.Action = revertAction
	m.intent.Attributes = true
	m.yielding = make(map[string]bool)
	var withGit []branchEnds
	for _, work := range m.opts.Select.Revert {
		ends, err := m.endsOfSteps(ctx, work.Steps)
		if err != nil {
			return err
		}
		back, err := m.wayBackFrom(ctx, work, ends, m.merger)
		if err != nil {
			return err
		}
		for _, e := range ends {
			m.draw(&e)
			m.intent.Target = e.to.ID
		}
		m.intent.Attributes = m.intent.Attributes && knowAttributes(ends)
		m.roots.join(back.roots)
		for _, path := range work.Yielding {
			m.yielding[cmp.Or(work.Renamed[path], path)] = true
		}
		withGit = append(withGit, back.withGit...)
		m.outsideGit = append(m.outsideGit, back.outsideGit...)
	}
	if !m.opts.Git {
		m.removedGit = m.removedIn(withGit)
		return m.warnOfGitChanges(ctx, withGit, m.removedGit)
	}
	var err error
	m.back, err = m.gitSpan(ctx, withGit)
	return err
}

func (m *merging) gatherBranches(ctx context.Context, branches []Branch) error {
	ends, forks, err := m.endsOf(ctx, branches)
	if err != nil {
		return err
	}
	m.intent.Attributes = knowAttributes(ends)
	differ := &plan.Differ{Forest: m.forest, Loader: m.session, ObeyGit: m.followsGitignore(m.name), Attributes: m.intent.Attributes}
	if len(ends) == 1 && ends[0].leadsBackIn(m.dir.ID) {
		m.intent.Action = revertAction
		m.intent.Target = ends[0].to.ID
		differ.ObeyGit = false
		m.outsideGit = ends[0].outsideRepositories(everyPath)
		if err := m.outsideBetween(ctx, ends[0].from.Outside, ends[0].to.Outside, everyPath, &m.roots); err != nil {
			return err
		}
	}
	if m.opts.Git && m.intent.Action != revertAction {
		return errs.New(errs.ErrInvalid, "git's state can be reverted, but not merged")
	}
	if m.opts.Git {
		m.back = &ends[0]
	}
	for _, e := range ends {
		if err := m.gatherBranch(ctx, differ, &e, forks[e.to.ID]); err != nil {
			return err
		}
	}
	return nil
}

// draw notes that the merge takes content from a branch.
func (m *merging) draw(e *branchEnds) {
	m.intent.Sources = append(m.intent.Sources, e.from.ID, e.to.ID)
	m.trees = append(m.trees, e.from.Root.Entry(), e.to.Root.Entry())
	m.ways = append(m.ways, way{e.from.Root.Entry(), e.to.Root.Entry()})
}

// selectEdits drops the edits of the paths that were not asked for.
func (m *merging) selectEdits(ctx context.Context) (selection, error) {
	paths, err := m.selectPaths(ctx, m.opts.Select.Paths, m.opts.Select.Leave, m.opts.Outside, nil, m.trees...)
	if err != nil {
		return paths, err
	}
	m.roots = m.narrowRoots(m.roots, len(paths.only) == 0, paths.onlyOutside, paths.leaveOutside)
	if !m.opts.Outside {
		m.setAsideOuterRoots()
	}
	if paths.scope == nil {
		return paths, nil
	}
	for _, spellings := range paths.named {
		known, err := m.knows(ctx, spellings, m.trees...)
		if err != nil {
			return paths, err
		}
		if !known && len(m.roots.outer()) == 0 {
			return paths, errs.New(errs.ErrNotFound, "%s is neither in those checkpoints nor on the disk", text.Name(spellings[0]))
		}
	}
	m.roots.inner().narrow(func(path string) bool { return paths.scope.At(path).In() })
	return paths, nil
}

// requestGit adds the way back for the repositories that are asked for, and returns the repositories that are gone.
func (m *merging) requestGit(ctx context.Context, in *scope.Scope) (gone []meta.Repository, err error) {
	if m.back == nil {
		return m.lendersFirst(ctx, repositoriesIn(in, m.removedGit))
	}
	m.back.to.Git = repositoriesIn(in, m.back.to.Git)
	if !in.In() && len(m.back.to.Git) == 0 && len(m.outsideGit) == 0 {
		return nil, errs.New(errs.ErrInvalid, "checkpoint %d has no repository at or below those paths; to revert git's state too, name its .git", m.back.to.Number)
	}
	m.gitRequests, gone, err = m.revertGit(ctx, m.back)
	return gone, err
}

type branchEnds struct{ from, to meta.Checkpoint }

func (e *branchEnds) leadsBackIn(dir ulid.ULID) bool {
	return e.from.Dir == dir && e.to.Dir == dir && e.to.Number < e.from.Number
}

// endsOf returns the checkpoints of the branches. For each branch that is a fork's, it also returns the fork, by the branch's end.
func (m *merging) endsOf(ctx context.Context, branches []Branch) (all []branchEnds, forks map[ulid.ULID]*returning, err error) {
	forks = make(map[ulid.ULID]*returning)
	for _, branch := range branches {
		to, err := m.record(ctx, branch.To)
		if err != nil {
			return nil, nil, err
		}
		if branch.From.IsZero() && forks[to.ID] != nil {
			continue
		}
		if branch.From.IsZero() {
			fork, err := m.forkOf(ctx, &to)
			if err != nil {
				return nil, nil, err
			}
			forks[to.ID] = &fork
			branch.From = fork.starts.At(vfs.Root)
			m.opts.Select.Leave = slices.Concat(m.opts.Select.Leave, meta.Strings(fork.Lacks))
		}
		from, err := m.record(ctx, branch.From)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, branchEnds{from, to})
	}
	return all, forks, nil
}
