package repo

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/git"
)

// A repository's state is made of parts, each of which is restored whole or not at all: a ref
// with its log, the index, or one other file. A part has the name of its file, or of its ref.
const (
	head  = "HEAD"
	index = "index"
	stash = "refs/stash"
	// tables stands for all refs where git keeps them in its reftable format.
	tables = "reftable/tables.list"
	logs   = "logs/"
)

// underWay are the folders of an operation that has stopped for the user.
var underWay = []string{"rebase-merge/", "rebase-apply/", "sequencer/"}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func isRemote(name string) bool { return hasAnyPrefix(name, "refs/remotes/", "refs/prefetch/") }

// isOwn reports whether each worktree has its own part of that name.
func isOwn(name string) bool {
	switch name {
	case head, index, tables, "AUTO_MERGE", "SQUASH_MSG", "config.worktree", "info/sparse-checkout", "gitdir", "commondir":
		return true
	case "FETCH_HEAD":
		return false
	}
	if !strings.Contains(name, "/") {
		return strings.HasSuffix(name, "_HEAD") || hasAnyPrefix(name, "MERGE_", "BISECT_")
	}
	return hasAnyPrefix(name, underWay...) || hasAnyPrefix(name, "refs/bisect/", "refs/worktree/", "refs/rewritten/")
}

// isShared reports whether all worktrees have one part of that name. What is neither this nor
// a worktree's own, such as another tool's files, only comes back with a whole repository.
func isShared(name string) bool {
	return !isOwn(name) && (name == "config" || name == "hooks" || name != "info/refs" && hasAnyPrefix(name, "refs/", "hooks/", "info/"))
}

// partOf returns the name of the part that a path in a repository's folder belongs to, if that
// repository has the say over it. A linked worktree has that over its own parts, and some branches.
func partOf(rec *meta.Repository, path string, branches ...meta.Text) (name string, ok bool) {
	path, own := strings.CutPrefix(path, git.OwnPath(string(rec.Worktree), ""))
	name = strings.TrimPrefix(path, logs)
	switch {
	case rec.Worktree == "":
		return name, isOwn(name) || isShared(name)
	case own:
		return name, isOwn(name)
	}
	return name, name == tables || slices.Contains(branches, meta.Text(name))
}

// part is the files of one. Either may be absent.
type part struct {
	file, log object.Entry
	packed    string // the object that a ref names, if it has no file
}

// state is a repository's, taken apart.
type state struct {
	*meta.Repository
	entries map[string]*object.Entry // all that its folder holds, by path
	packed  map[string]string        // the refs in packed-refs
	parts   map[string]part
}

// load reads a state. For a linked worktree, branches are those that count as its own.
func (r Reader) load(ctx context.Context, rec *meta.Repository, branches ...meta.Text) (*state, error) {
	s := &state{Repository: rec, entries: make(map[string]*object.Entry), packed: make(map[string]string), parts: make(map[string]part)}
	all, err := r.Forest.Walk(ctx, rec.State.Entry())
	if err != nil {
		return nil, err
	}
	packed, err := r.read(ctx, rec, "packed-refs")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(packed)) {
		target, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(ref, "refs/") && fs.ValidPath(ref) && !strings.Contains(ref, "\x00") {
			s.packed[ref] = target
			if _, ok := partOf(rec, ref, branches...); ok {
				s.parts[ref] = part{packed: target}
			}
		}
	}
	for _, p := range all {
		if p.New.Held() {
			s.entries[p.Path] = p.New
		}
		name, ok := partOf(rec, p.Path, branches...)
		if !ok || !p.New.Leaf() {
			continue
		}
		found := s.parts[name]
		if p.Path == s.pathOf(name, logs) {
			found.log = *p.New
		} else {
			found.file = *p.New
			found.packed = ""
		}
		s.parts[name] = found
	}
	return s, nil
}

// pathOf returns where a part's file lies in the folder, or with the prefix logs its log.
func (s *state) pathOf(name, prefix string) string {
	if isOwn(name) {
		return git.OwnPath(string(s.Worktree), prefix+name)
	}
	return prefix + name
}

// value is a hash of what a part says, or zero if there is none. It is the same whether or not a
// ref is packed, and whatever the index knows of the stats of files. Only the stash's log counts.
func (s *state) value(name string) object.ID {
	p := s.parts[name]
	switch {
	case p.packed != "" && name != stash:
		return object.Sum([]byte(p.packed + "\n"))
	case p.packed == "" && !p.file.Held():
		return object.ID{}
	case name == index:
		return s.Staged
	case name == stash:
		return object.Sum(append(p.log.ID[:], stash...))
	case strings.HasPrefix(name, "hooks/") || p.file.Type == object.Symlink:
		return object.Sum(fmt.Append(p.file.ID[:], p.file.Perm, p.file.Target))
	}
	return p.file.ID
}

func (s *state) has(name string) bool { return s.value(name) != object.ID{} }

// differing returns the parts whose value or log differs, sorted.
func differing(a, b *state) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a.parts)), maps.Keys(b.parts))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return a.value(name) == b.value(name) && a.parts[name].log.ID == b.parts[name].log.ID
	})
}

// Differ reports whether the repositories have changed in more than git's housekeeping. It
// reads only the trees that differ. What it cannot read counts as changed.
func (r Reader) Differ(ctx context.Context, before, after []meta.Repository) bool {
	return !slices.EqualFunc(before, after, func(a, b meta.Repository) bool {
		pairs, err := r.Forest.Diff(ctx, a.State.Entry(), b.State.Entry(), nil)
		changed := func(p object.Pair) bool {
			name, isPart := partOf(&b, p.Path, b.Branch)
			matters := isPart && name != index || p.Path == "packed-refs" && b.Worktree == "" || p.Path == "shallow" || losesSharedIndex(p)
			return matters && p.Changed() && (p.Old.Leaf() || p.New.Leaf())
		}
		same := a.Path == b.Path && a.Folder == b.Folder && a.Staged == b.Staged && HasObjects(&a) == HasObjects(&b) && !losesPacks(&a, &b)
		return err == nil && same && !slices.ContainsFunc(pairs, changed)
	})
}

// losesPacks reports whether packs have gone with no new one in their place, as there is after a repack.
func losesPacks(before, after *meta.Repository) bool {
	isNew := func(pack meta.Text) bool { return !slices.Contains(before.Packs, pack) }
	return len(after.Packs) < len(before.Packs) && !slices.ContainsFunc(after.Packs, isNew)
}

func losesSharedIndex(p object.Pair) bool {
	return p.Old.Held() && !p.New.Held() && strings.HasPrefix(p.Old.Name, "sharedindex.")
}
