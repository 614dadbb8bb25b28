package plan

import (
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// On a disk that is blind to letter case or Unicode form, "Lib" and "lib" are one
// entry. A plan must not remove the one and add the other: what has to stay inside
// it would keep the wrong name, and a step made twice would meet its own result.
// So the two are paired, and the step has the target's path, which leads to the
// entry both before and after.

// pair is what the present tree and the target have under one name.
type pair struct{ cur, want *object.Entry }

// pairs returns the entries of the folder at path, in both trees.
func (b *builder) pairs(path string, have, wanted object.Tree) []pair {
	var all []pair
	going := make(map[string]int) // the names that only have has, folded
	for cur, want := range object.Pairs(have, wanted) {
		if want.Type == object.Absent {
			going[vfs.Fold(cur.Name)] = len(all)
		}
		all = append(all, pair{cur, want})
	}
	if len(going) == 0 {
		return all
	}
	for i, p := range all {
		if p.cur.Type != object.Absent {
			continue
		}
		folded := vfs.Fold(p.want.Name)
		twin, found := going[folded]
		wantedPath := vfs.Join(path, p.want.Name)
		if found && b.Exists(wantedPath) {
			all[i].cur = all[twin].cur
			all[twin].want = nil
			delete(going, folded)
			b.spellings[wantedPath] = all[i].cur.Name
		}
	}
	return slices.DeleteFunc(all, func(p pair) bool { return p.want == nil })
}

// spellings has the present name of each path that the target spells otherwise.
type spellings map[string]string

// present returns a path of the plan as the present tree has it.
func (s spellings) present(path string) string {
	if len(s) == 0 || path == vfs.Root {
		return path
	}
	folder, name := vfs.Split(path)
	if other, differs := s[path]; differs {
		name = other
	}
	return vfs.Join(s.present(folder), name)
}

// holdsFixed reports whether a folder must not be renamed, which takes two steps.
func (b *builder) holdsFixed(folder string) bool {
	return slices.ContainsFunc(b.Fixed, func(path string) bool {
		_, inside := vfs.Within(vfs.Fold(folder), vfs.Fold(path))
		return inside
	})
}
