package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
)

// Merger joins the changes of several branches by path.
type Merger struct {
	Forest *object.Forest
	Loader object.Loader
	// ObeyGit passes over what a branch adds and its .gitignore files match.
	ObeyGit bool

	// Attributes says that every tree knows of extended attributes.
	Attributes bool
	// Passed are the paths that a branch's start or end left out, or that git ignores.
	Passed []Note

	steps     map[string]Step
	conflicts map[string]bool
}

// Add takes the changes that lead from one tree to another.
func (m *Merger) Add(ctx context.Context, from, to *object.Entry) error {
	if m.steps == nil {
		m.steps = make(map[string]Step)
		m.conflicts = make(map[string]bool)
	}
	pairs, err := m.Forest.Diff(ctx, from, to, nil)
	if err != nil {
		return err
	}
	var changes []Step
	ignores := make(map[string]*rules.Set) // by folder
	changed := make(map[string]bool)
	for _, p := range pairs {
		folder, _ := vfs.Split(p.Path)
		if m.ObeyGit && p.New.Type == object.Folder {
			ignores[p.Path], err = m.gitignores(ctx, p, ignores[folder])
			if err != nil {
				return err
			}
		}
		switch {
		case p.New.Type == object.Omitted:
			if p.Old.Held() {
				m.Passed = append(m.Passed, Note{p.Path, "it was left out at the end: " + p.New.Detail})
			}
		case !p.Old.Held() && ignores[folder].Ignores(p.Path, p.New.Type == object.Folder):
			if changed[folder] && p.New.Held() { // else its folder has been named
				m.Passed = append(m.Passed, Note{p.Path, "git ignores it"})
			}
		case p.Old.Type == object.Omitted:
			if p.New.Held() {
				m.Passed = append(m.Passed, Note{p.Path, "it was left out at the start: " + p.Old.Detail})
			}
		default:
			changed[p.Path] = true
			changes = append(changes, Step{Path: p.Path, Old: *p.Old, New: *p.New, Idle: !p.Known(m.Attributes).Changed()})
		}
	}
	changes, err = m.addDatabases(ctx, from, to, changes)
	if err != nil {
		return err
	}
	for _, step := range changes {
		m.add(step)
	}
	return nil
}

func (m *Merger) gitignores(ctx context.Context, folder object.Pair, set *rules.Set) (*rules.Set, error) {
	tree, err := m.Forest.Children(ctx, folder.New)
	if file := tree.Find(gitignoreName); file.Type == object.File {
		var content []byte
		content, err = readRuleFile(ctx, m.Loader, file)
		set, _ = set.With(folder.Path, gitignoreName, content)
	}
	return set, err
}

func (m *Merger) add(step Step) {
	other, met := m.steps[step.Path]
	switch {
	case step.Idle && (met || step.New.Type != object.Folder):
	case !met || other.Idle:
		m.steps[step.Path] = step
	case !other.New.Same(&step.New):
		m.conflicts[step.Path] = true
	}
}

// Steps returns the joined changes, to Replay. The conflicts are the paths that
// branches change differently, or that one needs inside a folder that another removes.
func (m *Merger) Steps() (steps Steps, conflicts []string) {
	steps = slices.SortedFunc(maps.Values(m.steps), func(a, b Step) int { return object.ComparePaths(a.Path, b.Path) })
	for _, step := range steps {
		folder, _ := vfs.Split(step.Path)
		if !step.Idle && step.New.Held() && m.steps[folder].New.Type != object.Folder {
			m.conflicts[step.Path] = true
		}
	}
	if len(steps) == 0 {
		steps = Steps{{Path: vfs.Root, Idle: true}}
	}
	return steps, slices.SortedFunc(maps.Keys(m.conflicts), object.ComparePaths)
}
