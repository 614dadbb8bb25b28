package fsdir

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/lines"
	"github.com/ckpt/ckpt/internal/exchange/merge"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/sqlite"
)

// planEdits plans the edits on what was scanned, and fails on a conflict that the options do not settle.
func (m *merging) planEdits(ctx context.Context, outline plan.Steps, requests []repo.Request) error {
	out := merge.Outcome{Steps: outline}
	if m.opts.Lines {
		var err error
		out, err = m.merger.Onto(ctx, m.edits, m.startingPoint())
		if err != nil {
			return err
		}
	}
	unexpected, err := m.replay(ctx, out.Steps, requests)
	if err != nil {
		return err
	}
	conflicts := m.judge(out.Conflicts, unexpected)
	if len(conflicts) > 0 && !m.opts.Markers {
		return cmp.Or(m.writeEdits(ctx), m.conflictError(conflicts))
	}
	if m.force && m.opts.Lines && len(unexpected) > 0 {
		m.warn("this overwrites all other changes in %s", text.Some(unexpected))
	}
	if err := m.withdraw(conflicts); err != nil {
		return err
	}
	for _, note := range out.Marked {
		m.intent.Conflicts = append(m.intent.Conflicts, meta.Conflict{Path: meta.Text(note.Path), Reason: meta.Text(note.Reason), Marked: true})
	}
	// The plan keeps the merged content until it is carried out, so a crash cannot lose it.
	return m.merger.Keep(ctx, m.plan.Steps, m.made())
}

// startingPoint is the disk, or with force what the edits expect to find.
func (m *merging) startingPoint() merge.Present {
	present := merge.Present{Markers: m.opts.Markers}
	present.Entry = func(_ context.Context, step *plan.Step) (*object.Entry, error) { return new(step.Old), nil }
	if m.force {
		return present
	}
	present.Entry = func(ctx context.Context, step *plan.Step) (*object.Entry, error) {
		return m.forest.Find(ctx, m.current, step.Path)
	}
	present.Read = m.readScanned
	return present
}

// readScanned reads a file from the disk, since the scan has not been committed yet.
func (m *merging) readScanned(path string, file *object.Entry) (content []byte, err error) {
	m.inFolder(path, func(parent vfs.Dir, name string) { content, err = vfs.ReadFile(parent, name, lines.MaxText) })
	if err == nil && make(object.Loose).AddFile(*file, content).ID != file.ID {
		err = errors.New("it is being changed; try again")
	}
	return content, err
}

// judge returns the conflicts that stand, given those of the edits and the paths that the replay did not find as it expected.
func (m *merging) judge(found []merge.Conflict, unexpected []string) []merge.Conflict {
	standing := make(map[string]merge.Conflict)
	if !m.force {
		for _, path := range unexpected {
			standing[path] = merge.Conflict{Note: plan.Note{Path: path, Reason: "changed on both sides"}}
		}
	}
	for _, conflict := range found {
		_, confirmed := standing[conflict.Path]
		overruled := m.force && m.intent.Action == revertAction
		if confirmed || !conflict.Doubtful && !overruled {
			standing[conflict.Path] = conflict
		}
	}
	return slices.SortedFunc(maps.Values(standing), func(a, b merge.Conflict) int { return object.ComparePaths(a.Path, b.Path) })
}

func (m *merging) conflictError(conflicts []merge.Conflict) error {
	err := &ConflictError{Branches: m.intent.Action != revertAction}
	for _, conflict := range conflicts {
		err.Paths = append(err.Paths, conflict.Path)
		err.Branches = err.Branches && conflict.Between
		if m.opts.Lines {
			err.Details = append(err.Details, Note(conflict.Note))
		}
	}
	return err
}

// withdraw leaves the paths that conflict and cannot hold markers. What is git's own can only stop the whole.
func (m *merging) withdraw(conflicts []merge.Conflict) error {
	left := scope.Empty()
	folders := make(map[string]bool) // which stay folders, so that what they hold can still change
	for _, conflict := range conflicts {
		step := cmp.Or(m.plan.Steps.Find(conflict.Path), &plan.Step{Git: true})
		switch {
		case step.Git && m.edits[conflict.Path] == nil:
			return m.conflictError(conflicts)
		case step.Old.Type == object.Folder && step.New.Type == object.Folder:
			folders[step.Path] = true
		case step.Database != "":
			for _, member := range sqlite.Members(step.Database) {
				left.Include(member)
			}
		default:
			left.Include(conflict.Path)
		}
		m.intent.Conflicts = append(m.intent.Conflicts, meta.Conflict{Path: meta.Text(conflict.Path), Reason: meta.Text(conflict.Reason)})
	}
	m.plan.Withdraw(plan.Hindrance{Covers: func(s *plan.Step) bool { return folders[s.Path] || left.At(s.Path).In() }})
	return nil
}
