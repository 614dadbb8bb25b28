package workspace

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/exchange/patch"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/store"
)

const gitignoreName = ".gitignore"

// Folds finds the folders that git ignores, whose content is only noise to a reader. Nil finds none.
type Folds struct {
	store *store.Store
	dir   string
	// checkpoints may have the rule files that are gone from the disk.
	checkpoints []ulid.ULID
	asked       []string
	folders     map[string]folder
	// tracked has the answers of trackedIn.
	tracked map[string][]string
}

type folder struct {
	rules *rules.Set
	fold  string // itself or one above it, if any
}

// Folds returns the directory's folders that a list shows as one line. A folder in which a path was asked for by name is not folded.
func (w *Workspace) Folds(asked []string, checkpoints ...ulid.ULID) *Folds {
	f := &Folds{store: w.finder.Store, dir: w.Dir, checkpoints: slices.DeleteFunc(checkpoints, ulid.ULID.IsZero), folders: make(map[string]folder)}
	f.tracked = make(map[string][]string)
	for _, path := range asked {
		rel, _ := relativeTo(w.Dir, path)
		f.asked = append(f.asked, rel)
	}
	return f
}

// Ends returns the last and the first of some checkpoints, if there are any. Their ignore files are enough to fold a turn's paths.
func Ends(checkpoints []ulid.ULID) []ulid.ULID {
	if len(checkpoints) == 0 {
		return nil
	}
	return []ulid.ULID{checkpoints[len(checkpoints)-1], checkpoints[0]}
}

// Holding returns the topmost ignored folder above a path, or "".
func (f *Folds) Holding(ctx context.Context, path string) string {
	if f == nil || path == vfs.Root || slash.IsAbs(path) {
		return ""
	}
	parent, _ := vfs.Split(path)
	return f.folder(ctx, parent).fold
}

// IsBuilt reports whether a change is to an ignored folder, or to something in one.
func (f *Folds) IsBuilt(ctx context.Context, change fsdir.Change) bool {
	return f.Holding(ctx, change.Path) != "" || change.Type == store.TypeFolder && f.Holding(ctx, vfs.Join(change.Path, "any name")) != ""
}

// IgnoresFile reports whether git ignores a file, or a folder above it.
func (f *Folds) IgnoresFile(ctx context.Context, path string) bool {
	parent, _ := vfs.Split(path)
	above := f.folder(ctx, parent)
	return above.fold != "" || above.rules.Ignores(path, false)
}

// Tracks reports whether a repository in the directory tracks a file. Git ignores no such file, whatever its rules say.
func (f *Folds) Tracks(path string) bool {
	for folder := path; folder != vfs.Root; {
		folder, _ = vfs.Split(folder)
		below, _ := vfs.Within(folder, path)
		if _, isTracked := slices.BinarySearch(f.trackedIn(folder), below); isTracked {
			return true
		}
	}
	return false
}

// trackedIn returns the sorted paths in the index of the repository whose work tree is a folder, if there is one.
func (f *Folds) trackedIn(folder string) []string {
	paths, isKnown := f.tracked[folder]
	if isKnown {
		return paths
	}
	disk := afero.NewOsFs()
	if root := slash.Join(f.dir, folder); vfs.Exists(disk, slash.Join(root, ".git")) {
		repository, _ := git.Locate(disk, root) // one that cannot be read tracks nothing
		paths = slices.Sorted(slices.Values(repository.Tracked(disk)))
	}
	f.tracked[folder] = paths
	return paths
}

func (f *Folds) folder(ctx context.Context, path string) folder {
	found, known := f.folders[path]
	if known {
		return found
	}
	if path == vfs.Root {
		found.rules, _ = found.rules.With(path, gitignoreName, f.read(ctx, ".git/info/exclude"))
	} else {
		parent, _ := vfs.Split(path)
		found = f.folder(ctx, parent)
	}
	if found.fold == "" {
		found = f.enter(ctx, path, found.rules)
	}
	f.folders[path] = found
	return found
}

// enter also folds a folder that ignores all it holds, its own rule file too, as a virtual environment does.
func (f *Folds) enter(ctx context.Context, path string, above *rules.Set) folder {
	asked := slices.ContainsFunc(f.asked, func(asked string) bool {
		_, within := vfs.Within(path, asked)
		return within
	})
	if path != vfs.Root && above.Ignores(path, true) {
		if asked {
			return folder{}
		}
		return folder{fold: path}
	}
	file := vfs.Join(path, gitignoreName)
	content := f.read(ctx, file)
	if content == nil {
		return folder{rules: above}
	}
	own, _ := above.With(path, gitignoreName, content)
	if path == vfs.Root || !own.Ignores(file, false) || !own.Ignores(vfs.Join(path, "any name"), true) {
		return folder{rules: own}
	}
	if asked {
		return folder{}
	}
	return folder{fold: path}
}

// read returns a rule file, or nil. One that cannot be read only means that more is shown.
func (f *Folds) read(ctx context.Context, path string) []byte {
	full := slash.Join(f.dir, path)
	if info, err := os.Lstat(full); err == nil && info.Mode().IsRegular() && info.Size() <= rules.MaxFileSize {
		content, _ := vfs.ReadPath(afero.NewOsFs(), full)
		return content
	}
	for _, id := range f.checkpoints {
		files, _ := f.store.Files(ctx, id, path)
		var content bytes.Buffer
		if len(files) == 1 && files[0].Size <= rules.MaxFileSize && f.store.Cat(ctx, id, path, &content) == nil {
			return content.Bytes()
		}
	}
	return nil
}

// Rows folds changes, which are in path order.
func (f *Folds) Rows(ctx context.Context, changes []fsdir.Change) (rows []Row) {
	for _, change := range changes {
		fold := f.Holding(ctx, change.Path)
		if fold == "" || change.From != "" && f.Holding(ctx, change.From) == "" {
			rows = append(rows, Row{Change: change})
			continue
		}
		if len(rows) == 0 || rows[len(rows)-1].Path != fold {
			rows = append(rows, Row{Change: fsdir.Change{Path: fold, Status: fsdir.Modified, Type: store.TypeFolder}})
		}
		last := &rows[len(rows)-1]
		last.Folded = append(last.Folded, change)
	}
	return rows
}

// Filter returns a writer for a patch without what is folded.
func (f *Folds) Filter(w io.Writer) patch.Filter { return foldingWriter{w, f} }

type foldingWriter struct {
	io.Writer
	folds *Folds
}

func (w foldingWriter) Wants(ctx context.Context, path string) bool {
	return w.folds.Holding(ctx, path) == ""
}
