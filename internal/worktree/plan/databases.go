package plan

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/worktree/sqlite"
)

// databasesAmong returns the paths that may be a database to which one of the changes belongs.
func databasesAmong(changes iter.Seq[object.Pair]) []string {
	var paths []string
	for p := range changes {
		if p.Old.Type != object.File && p.New.Type != object.File {
			continue
		}
		if owner, beside := sqlite.Owner(p.Path); beside {
			paths = append(paths, owner)
		}
		if sqlite.MayBe(p.Old.Size) || sqlite.MayBe(p.New.Size) {
			paths = append(paths, p.Path)
		}
	}
	slices.SortFunc(paths, object.ComparePaths)
	return slices.Compact(paths)
}

// locateFiles readies the files at paths for a look at their headers.
func locateFiles(ctx context.Context, forest *object.Forest, loader object.Loader, root *object.Entry, paths []string) error {
	var ids []object.ID
	for _, path := range paths {
		e, err := forest.Find(ctx, root, path)
		if err != nil {
			return err
		}
		ids = append(ids, e.ID)
	}
	return loader.Locate(ctx, ids)
}

// besideWantedDatabase reports whether a path belongs to a database of the target. No rule excludes such a one.
func (b *builder) besideWantedDatabase(ctx context.Context, path string) (bool, error) {
	owner, beside := sqlite.Owner(path)
	if !beside {
		return false, nil
	}
	return sqlite.IsSaved(ctx, b.Forest, b.Loader, b.Target, owner)
}

// uniteDatabases gives each database that changes a step for every one of its files.
func (b *builder) uniteDatabases(ctx context.Context) error {
	planned := make(map[string]int, len(b.Steps))
	paths := databasesAmong(func(yield func(object.Pair) bool) {
		for i := range b.Steps {
			s := &b.Steps[i]
			planned[s.Path] = i
			yield(object.Pair{Path: s.Path, Old: &s.Old, New: &s.New})
		}
	})
	if err := locateFiles(ctx, b.Forest, b.Loader, b.Target, paths); err != nil {
		return err
	}
	for _, path := range paths {
		members, err := b.membersOf(ctx, path)
		if err != nil {
			return err
		}
		onDisk := (members[0].Old.Type == object.Omitted || sqlite.MayBe(members[0].Old.Size)) && b.IsDatabase(path)
		wanted, err := sqlite.IsSaved(ctx, b.Forest, b.Loader, b.Target, path)
		if err != nil {
			return err
		}
		if !onDisk && !wanted {
			continue
		}
		if h, hindered := hindranceTo(members, planned); hindered {
			b.hindrances = append(b.hindrances, h)
			continue
		}
		for _, member := range members {
			b.addMember(path, member, planned)
		}
	}
	return nil
}

// membersOf returns what a database's files are and are to be, its own first.
func (b *builder) membersOf(ctx context.Context, database string) ([]object.Pair, error) {
	var members []object.Pair
	for _, path := range sqlite.Members(database) {
		cur, err := b.Forest.Find(ctx, b.Current, b.spellings.present(path))
		if err != nil {
			return nil, err
		}
		want, err := b.Forest.Find(ctx, b.Target, path)
		if err != nil {
			return nil, err
		}
		// A checkpoint or a plan of format 1 may say nothing of a log. Whatever is there now is not its own.
		unknown := want.Type == object.Omitted || b.recorded != nil && b.recorded.Find(path) == nil
		if path != database && unknown {
			want = new(object.Entry)
		}
		members = append(members, object.Pair{Path: path, Old: cur, New: want})
	}
	return members, nil
}

// hindranceTo returns why a database cannot be replaced whole, if it cannot.
func hindranceTo(members []object.Pair, planned map[string]int) (Hindrance, bool) {
	own := members[0]
	paths := sqlite.Members(own.Path)
	h := Hindrance{Covers: func(s *Step) bool { return slices.Contains(paths, s.Path) }}
	_, changes := planned[own.Path]
	if own.Old.Type == object.Omitted || !changes && !own.Old.SameContent(own.New) {
		return h, true // the database stays, and has been named
	}
	for _, member := range members {
		if member.Old.Type == object.Omitted {
			h.Left = Note{own.Path, fmt.Sprintf("%s belongs to this database, and cannot be saved first: %s", member.Path, member.Old.Detail)}
			return h, true
		}
	}
	return h, false
}

func (b *builder) addMember(database string, member object.Pair, planned map[string]int) {
	i, found := planned[member.Path]
	if !found && (member.Old.Type == object.Folder || member.New.Type == object.Folder) {
		return
	}
	if !found {
		i = len(b.Steps)
		planned[member.Path] = i
		b.Kept = slices.DeleteFunc(b.Kept, func(n Note) bool { return n.Path == member.Path })
		b.Steps = append(b.Steps, Step{Path: member.Path, Old: *member.Old, New: b.attainable(member.Old, member.New)})
	}
	b.Steps[i].Database = database
}

// addDatabases has a branch change all files of a database if it changes one. It passes
// over a database of which either end has left a part out.
func (d *Differ) addDatabases(ctx context.Context, from, to *object.Entry, changes Steps) (whole Steps, passed []Note, err error) {
	paths := databasesAmong(func(yield func(object.Pair) bool) {
		for i := range changes {
			if s := &changes[i]; !s.Idle {
				yield(object.Pair{Path: s.Path, Old: &s.Old, New: &s.New})
			}
		}
	})
	if err := errors.Join(locateFiles(ctx, d.Forest, d.Loader, from, paths), locateFiles(ctx, d.Forest, d.Loader, to, paths)); err != nil {
		return nil, nil, err
	}
	for _, database := range paths {
		was, wasErr := sqlite.IsSaved(ctx, d.Forest, d.Loader, from, database)
		is, isErr := sqlite.IsSaved(ctx, d.Forest, d.Loader, to, database)
		if err := errors.Join(wasErr, isErr); err != nil {
			return nil, nil, err
		}
		if !was && !is {
			continue
		}
		var unit Steps
		for _, path := range sqlite.Members(database) {
			before, beforeErr := d.Forest.Find(ctx, from, path)
			after, afterErr := d.Forest.Find(ctx, to, path)
			if err := errors.Join(beforeErr, afterErr); err != nil {
				return nil, nil, err
			}
			unit = append(unit, Step{Path: path, Old: *before, New: *after, Database: database})
		}
		changes = slices.DeleteFunc(changes, func(s Step) bool { return slices.Contains(sqlite.Members(database), s.Path) })
		if slices.ContainsFunc(unit, func(s Step) bool { return s.Old.Type == object.Omitted || s.New.Type == object.Omitted }) {
			passed = append(passed, Note{database, "a part of this database was left out"})
			continue
		}
		changes = append(changes, unit...)
	}
	return changes, passed, nil
}
