package fsdir

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// outsidePaths are what some given paths say of the files outside the directory.
type outsidePaths struct {
	// named are those that lie outside themselves.
	named []string
	// reached also has where each leads, since a symlink in the directory stands for its target.
	reached []string
}

// splitPaths returns the paths in the directory, as they were given, and the rest. Unless files
// outside are asked for, all count as the former, and fail as such.
func (op *operation) splitPaths(given []string, asked bool) (inside []string, outside outsidePaths) {
	if !asked {
		return given, outside
	}
	for _, path := range given {
		absolute := filepath.Clean(path)
		if !filepath.IsAbs(path) {
			absolute = filepath.Join(op.path, path)
		}
		if target, err := vfs.Canonical(op.fs, absolute); err == nil {
			outside.reached = append(outside.reached, target)
		}
		if _, isInside := vfs.Inside(op.fs, op.path, absolute); isInside {
			inside = append(inside, path)
			continue
		}
		if folder, err := vfs.Canonical(op.fs, filepath.Dir(absolute)); err == nil {
			absolute = filepath.Join(folder, filepath.Base(absolute))
		}
		outside.named = append(outside.named, absolute)
		outside.reached = append(outside.reached, absolute)
	}
	return inside, outside
}

func (o outsidePaths) hold(file string) bool {
	return slices.ContainsFunc(o.reached, func(path string) bool { return isWithin(path, file) })
}

func isWithin(folder, path string) bool {
	_, within := vfs.Within(folder, path)
	return within
}

// narrowOutside drops the files that the paths are not about, and names each path that is about none.
func (op *operation) narrowOutside(o outsideChanges, whole bool, only, leave outsidePaths) outsideChanges {
	files := o.edits.Paths()
	for _, note := range o.unknown {
		files = append(files, note.Path)
	}
	for _, path := range slices.Concat(only.named, leave.named) {
		target, _ := vfs.Canonical(op.fs, path)
		if !slices.ContainsFunc(files, outsidePaths{reached: []string{path, target}}.hold) {
			op.warn("%s lies outside the directory, and no change to it is on record there", text.Name(path))
		}
	}
	dropped := func(file string) bool { return leave.hold(file) || !whole && !only.hold(file) }
	maps.DeleteFunc(o.edits, func(file string, _ []plan.Step) bool { return dropped(file) })
	o.unknown = slices.DeleteFunc(o.unknown, func(note plan.Note) bool { return dropped(note.Path) })
	return o
}
