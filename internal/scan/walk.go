package scan

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ckpt/ckpt/internal/githead"
	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/parallel"
	"github.com/ckpt/ckpt/internal/progress"
	"github.com/ckpt/ckpt/internal/rules"
	"github.com/ckpt/ckpt/internal/scope"
	"github.com/ckpt/ckpt/internal/sys"
	"github.com/ckpt/ckpt/internal/vfs"
)

const (
	cacheTagName      = "CACHEDIR.TAG"
	cacheTagSignature = "Signature: 8a477f597d28d172789f06886806bc55"
)

// walker is the first pass. Each folder is the work of one goroutine.
type walker struct {
	*Snapshot
	phase  *progress.Phase
	device uint64
	store  string // the store's path inside the directory, if it is
	count  atomic.Int64
	mu     sync.Mutex // guards folders and Warnings
}

type job struct {
	folder *folder
	in     setting
}

// setting is what a folder inherits.
type setting struct {
	depth   int
	scope   *scope.Scope
	rules   *rules.Set
	ignored map[string]bool // by the nearest repository
	// In a folder that is captured only because it is needed, all else stays
	// out for the folder's own reason.
	reason object.Reason
	detail string
	all    bool // no rule applies
}

func (s *Snapshot) walk(ctx context.Context, root vfs.Dir) error {
	st, err := root.Lstat(vfs.Root)
	if err != nil {
		return err
	}
	s.Root = entryOf("", &st)
	w := &walker{Snapshot: s, phase: progress.Begin(ctx, "scanning", 0, 0), device: st.Dev}
	w.store, _ = vfs.Within(s.req.Dir, s.req.Store)
	top := job{&folder{path: vfs.Root, entry: &s.Root, stat: st}, setting{scope: s.req.Scope}}
	err = parallel.Tree(ctx, top, func(jobs iter.Seq[job], spawn func(job)) error {
		cursor := vfs.NewCursor(root)
		defer cursor.Close()
		for job := range jobs {
			if err := w.visit(cursor, job.folder, job.in, spawn); err != nil {
				return err
			}
		}
		return nil
	})
	if w.count.Load() > s.req.Limits.entries() {
		return s.tooManyEntries()
	}
	if err == nil && s.Root.Type != object.Folder {
		err = fmt.Errorf("its top folder cannot be read: %s", s.Root.Detail)
	}
	slices.SortFunc(s.folders, func(a, b *folder) int { return object.ComparePaths(a.path, b.path) })
	slices.Sort(s.Warnings)
	return err
}

func (w *walker) visit(cursor *vfs.Cursor, f *folder, in setting, spawn func(job)) error {
	if in.depth > object.MaxDepth {
		omit(f.entry, object.TooDeep, fmt.Sprintf("over %d folders deep", object.MaxDepth))
		return nil
	}
	d, err := cursor.Folder(f.path)
	if err != nil {
		return giveUp(f.entry, err)
	}
	cached := w.req.Cache.Folder(f.path)
	names := cached.Names
	if f.asCached = cached.Unchanged(&f.stat); !f.asCached {
		if names, err = list(d); err != nil {
			return giveUp(f.entry, err)
		}
	}
	if reason, detail := w.marked(d, f.path, names, &in); reason != 0 {
		if keep, err := w.exclude(f.path, f.entry, reason, detail, &in); !keep {
			return err
		}
	}
	in.rules = w.readRules(d, f.path, names, in.rules)
	if w.req.Excluded != nil && in.reason == 0 && (f.path == vfs.Root || has(names, ".git")) {
		if in.ignored, err = w.askExcluded(f.path); err != nil {
			return err
		}
	}

	f.cached, f.entries = cached.Tree, make(object.Tree, len(names))
	w.mu.Lock()
	w.folders = append(w.folders, f)
	w.mu.Unlock()
	w.phase.Add(int64(len(names)), 0)
	if in.scope.In() && w.count.Add(int64(len(names))) > w.req.Limits.entries() {
		return ErrTooLarge
	}

	f.stats = make([]sys.Stat, len(names))
	in.depth++
	for i, name := range names {
		e, below := &f.entries[i], in
		e.Name = name
		if err := w.examine(d, f, i, &below); err != nil {
			return err
		}
		id, known := cached.Lookup(name, &f.stats[i])
		switch e.Type {
		case object.File:
			if e.ID = id; !known {
				f.unread = append(f.unread, i)
			}
			known = known && f.stats[i].Links < 2 // its group depends on other folders
		case object.Folder:
			spawn(job{&folder{path: vfs.Join(f.path, name), entry: e, stat: f.stats[i], parent: f, expected: id}, below})
		case object.Symlink:
		case object.Absent, object.Omitted:
			known = false
		}
		f.asCached = f.asCached && known
	}
	return nil
}

func list(d vfs.Dir) ([]string, error) {
	names, err := d.Names()
	slices.Sort(names)
	return slices.Compact(names), err // a name that moves during a listing can come twice
}

func has(names []string, name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found
}

// marked returns why a folder's own content excludes it, if it does.
func (w *walker) marked(d vfs.Dir, path string, names []string, in *setting) (reason object.Reason, detail string) {
	if path == vfs.Root || in.all || in.reason != 0 {
		return 0, ""
	}
	if has(names, cacheTagName) {
		if tag, _ := vfs.ReadFile(d, cacheTagName, int64(len(cacheTagSignature))); string(tag) == cacheTagSignature {
			reason, detail = object.Cache, "marked by "+cacheTagName
		}
	}
	if has(names, ".git") && githead.IsLinkedWorktree(w.req.Fs, filepath.Join(w.req.Dir, path)) {
		reason, detail = object.Worktree, "linked git worktree"
	}
	if reason == 0 || in.rules.BringsBack(path, true) {
		return 0, ""
	}
	return reason, detail
}

// readRules adds a folder's rule file. One that cannot be read excludes
// nothing, and is named when the scan fails to save it.
func (w *walker) readRules(d vfs.Dir, path string, names []string, inherited *rules.Set) *rules.Set {
	if !has(names, rules.FileName) {
		return inherited
	}
	content, err := vfs.ReadFile(d, rules.FileName, rules.MaxFileSize)
	set, faults := inherited.With(path, rules.FileName, content)
	if err != nil {
		faults = append(faults, fmt.Sprintf("%s has no effect: it is not a regular file that can be read", vfs.Join(path, rules.FileName)))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Warnings = append(w.Warnings, faults...)
	return set
}

func (w *walker) askExcluded(folder string) (map[string]bool, error) {
	paths, err := w.req.Excluded(folder)
	ignored := make(map[string]bool, len(paths))
	for _, path := range paths {
		ignored[vfs.Join(folder, path)] = true
	}
	return ignored, err
}

// exclude omits an entry, unless it is needed. Then it sets what its content inherits.
func (w *walker) exclude(path string, e *object.Entry, reason object.Reason, detail string, in *setting) (keep bool, err error) {
	need := NeedNothing
	if w.req.Need != nil {
		need, err = w.req.Need(path)
	}
	if need == NeedNothing || err != nil {
		omit(e, reason, detail)
		return false, err
	}
	in.reason, in.detail, in.all = reason, detail, need == NeedAll
	return true, nil
}

// examine fills in a folder's i-th entry, all but its content, and turns in into
// what that inherits.
func (w *walker) examine(d vfs.Dir, f *folder, i int, in *setting) (err error) {
	e, st := &f.entries[i], &f.stats[i]
	if in.scope = in.scope.Child(e.Name); in.scope.Out() {
		omit(e, object.Unnamed, "not among the paths that were named")
		return nil
	}
	if *st, err = d.Lstat(e.Name); err != nil {
		return giveUp(e, err)
	}
	if *e = entryOf(e.Name, st); !e.Held() {
		return nil
	}
	if reason, detail := w.offLimits(f.path, e.Name, st); reason != 0 {
		omit(e, reason, detail)
		return nil
	}
	reason, detail := in.rules.Exclude(f.path, e.Name, e.Type == object.Folder)
	if reason == 0 && len(in.ignored) > 0 && in.ignored[vfs.Join(f.path, e.Name)] {
		reason, detail = object.Ignored, "git ignores it"
	}
	if in.all && reason != object.Repository {
		reason = 0
	} else if reason == 0 {
		reason, detail = in.reason, in.detail
	}
	if reason != 0 {
		if keep, err := w.exclude(vfs.Join(f.path, e.Name), e, reason, detail, in); !keep {
			return err
		}
	}
	if e.Type == object.Symlink {
		if e.Target, err = d.Readlink(e.Name); err != nil {
			return giveUp(e, err)
		}
	}
	return nil
}

// offLimits returns why an entry is left out whatever any rule or need says.
func (w *walker) offLimits(folder, name string, st *sys.Stat) (object.Reason, string) {
	// On overlayfs a file's device may differ from its folder's, so only
	// folders are compared.
	isFolder := st.Kind == sys.Folder
	switch {
	case st.Mount || isFolder && st.Dev != w.device:
		return object.Mount, "another filesystem"
	case isFolder && rules.IsStaging(name):
		return object.Staging, "ckpt's staging"
	case isFolder && strings.HasSuffix(w.store, name) && vfs.Join(folder, name) == w.store:
		return object.Store, "ckpt's store"
	}
	return 0, ""
}
