package scan

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/ckpt/ckpt/internal/githead"
	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/parallel"
	"github.com/ckpt/ckpt/internal/progress"
	"github.com/ckpt/ckpt/internal/rules"
	"github.com/ckpt/ckpt/internal/scope"
	"github.com/ckpt/ckpt/internal/statcache"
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
	group  *errgroup.Group
	phase  *progress.Phase
	device uint64
	store  string // the store's path inside the directory, if it is
	count  atomic.Int64
	mu     sync.Mutex // guards folders and Warnings
}

// setting is what a folder inherits.
type setting struct {
	depth int
	scope *scope.Scope
	rules *rules.Set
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
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallel.Width())
	w := &walker{Snapshot: s, group: group, phase: progress.Begin(ctx, "scanning", 0, 0), device: st.Dev}
	w.store, _ = vfs.Within(s.req.Dir, s.req.Store)
	group.Go(func() error {
		return w.visit(running, root, &folder{path: vfs.Root, entry: &s.Root, stat: st}, setting{scope: s.req.Scope})
	})
	err = group.Wait()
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

func (w *walker) visit(ctx context.Context, d vfs.Dir, f *folder, in setting) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	cached := w.req.Cache.Folder(f.path)
	names, err := list(d, f, &cached)
	if err != nil {
		return giveUp(f.entry, err)
	}
	if reason, detail := w.marked(d, f.path, names, &in); reason != 0 {
		if keep, err := w.exclude(f.path, f.entry, reason, detail, &in); !keep {
			return err
		}
	}
	in.rules = w.readRules(d, f.path, names, in.rules)

	f.cached, f.entries = cached.Tree, make(object.Tree, len(names))
	w.mu.Lock()
	w.folders = append(w.folders, f)
	w.mu.Unlock()
	w.phase.Add(int64(len(names)), 0)
	if in.scope.In() && w.count.Add(int64(len(names))) > w.req.Limits.entries() {
		return ErrTooLarge
	}

	f.stats = make([]sys.Stat, len(names))
	next := 0 // of the cached names, which are sorted too
	for i, name := range names {
		f.entries[i].Name = name
		if err := w.examine(ctx, d, f, i, in); err != nil {
			return err
		}
		if f.stats[i].Kind != sys.Regular || f.entries[i].Type != object.File {
			continue
		}
		for next < len(cached.Names) && cached.Names[next] < name {
			next++
		}
		known := next < len(cached.Names) && cached.Names[next] == name
		if known {
			f.entries[i].ID, known = cached.Content(next, &f.stats[i])
		}
		if !known {
			f.unread = append(f.unread, i)
		}
	}
	return nil
}

func list(d vfs.Dir, f *folder, cached *statcache.Folder) ([]string, error) {
	if cached.Unchanged(&f.stat) {
		return cached.Names, nil
	}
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

// examine fills in a folder's i-th entry, all but a file's content.
func (w *walker) examine(ctx context.Context, d vfs.Dir, f *folder, i int, in setting) (err error) {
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
	if in.all && reason != object.Repository {
		reason = 0
	} else if reason == 0 {
		reason, detail = in.reason, in.detail
	}
	if reason != 0 {
		if keep, err := w.exclude(vfs.Join(f.path, e.Name), e, reason, detail, &in); !keep {
			return err
		}
	}

	if e.Type == object.Symlink {
		if e.Target, err = d.Readlink(e.Name); err != nil {
			return giveUp(e, err)
		}
	}
	if e.Type == object.Folder {
		return w.descend(ctx, d, &folder{path: vfs.Join(f.path, e.Name), entry: e, stat: *st}, in)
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

// descend hands a subfolder to an idle worker, or else visits it itself.
func (w *walker) descend(ctx context.Context, parent vfs.Dir, f *folder, in setting) error {
	if in.depth++; in.depth > object.MaxDepth {
		omit(f.entry, object.TooDeep, fmt.Sprintf("over %d folders deep", object.MaxDepth))
		return nil
	}
	d, err := parent.Enter(f.entry.Name)
	if err != nil {
		return giveUp(f.entry, err)
	}
	visit := func() error {
		defer d.Close()
		return w.visit(ctx, d, f, in)
	}
	if w.group.TryGo(visit) {
		return nil
	}
	return visit()
}
