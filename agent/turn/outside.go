package turn

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent/turn/internal/shell"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/internal/worktree/guide"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

// This file works out what is to be saved outside the directory before a call is made.

// place is a directory as its records spell paths: relative in it, and absolute outside.
type place struct {
	dir string
	// isVast says that the directory is the home or the root. It is not saved itself, so every path counts as outside.
	isVast bool
}

func placeOf(dir string) place { return place{dir, scan.RefuseVast(afero.NewOsFs(), dir) != nil} }

// spell returns a canonical path as the records have it. A path in a linked worktree counts as outside, even below the directory.
func (p place) spell(path string) meta.Text {
	disk := afero.NewOsFs()
	if rel, inside := vfs.Inside(disk, p.dir, path); inside && !p.isVast && !p.inWorktree(rel) {
		return meta.Text(vfs.Respell(disk, p.dir, rel))
	}
	return meta.Text(path)
}

func (p place) inWorktree(path string) bool {
	for ; path != vfs.Root; path = slash.Dir(path) {
		if git.IsLinkedWorktree(afero.NewOsFs(), slash.Join(p.dir, path)) {
			return true
		}
	}
	return false
}

// spellTree is spell for a path that counts with all below it. That may be the whole directory, or some of its linked worktrees.
func (p place) spellTree(path string) []meta.Text {
	spelt := []meta.Text{p.spell(path)}
	if p.isVast || !isFolder(path) {
		return spelt
	}
	if path != p.dir && isWithin(path, p.dir) {
		spelt = append(spelt, vfs.Root)
	}
	if !isWithin(path, p.dir) && !isWithin(p.dir, path) {
		return spelt
	}
	for _, root := range (realDisk{}).Worktrees(p.dir) {
		if root != path && isWithin(path, root) && isWithin(p.dir, root) {
			spelt = append(spelt, meta.Text(root))
		}
	}
	return spelt
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// wishes gathers the paths to save, each with its largest extent.
type wishes map[meta.Text]meta.Extent

func (w wishes) add(extent meta.Extent, paths ...meta.Text) {
	for _, path := range paths {
		if !slash.IsAbs(string(path)) {
			continue
		}
		needed := extent
		if _, err := os.Lstat(string(path)); extent == meta.EntryAlone && err != nil {
			needed = meta.WholeTree // since it may become a folder
		}
		w[path] = max(w[path], needed)
	}
}

// sortOut returns the paths that can be saved, with none that lies in another's tree, and names the others.
func (w wishes) sortOut(dir, store string) (saved []prompts.OutsidePath, unsaved []prompts.Loss) {
	tree := ""
	for _, path := range slices.SortedFunc(maps.Keys(w), func(a, b meta.Text) int { return object.ComparePaths(string(a), string(b)) }) {
		if tree != "" && isWithin(tree, string(path)) && !isWithin(dir, string(path)) {
			continue
		}
		if reason := whyUnsaved(string(path), w[path], store); reason != "" {
			unsaved = append(unsaved, prompts.Loss{Path: path, Reason: reason})
			continue
		}
		saved = append(saved, prompts.OutsidePath{Path: path, Extent: w[path]})
		if w[path] == meta.WholeTree {
			tree = string(path)
		}
	}
	return saved, unsaved
}

// whyUnsaved returns why ckpt does not even try to save a path, if it does not.
func whyUnsaved(path string, extent meta.Extent, store string) string {
	_, inStore := vfs.Inside(afero.NewOsFs(), store, path)
	switch {
	case inStore:
		return "it lies in ckpt's own store"
	case !meta.NamesAFile(path), extent != meta.EntryAlone && holdsHome(path):
		return "it holds the whole home directory"
	case extent != meta.EntryAlone && isFolder(path) && isCache(path):
		return "it is a cache outside the directory"
	}
	return ""
}

// wishesOf returns what is to be saved for a call, whose command has these effects.
func (p place) wishesOf(call *prompts.Call, effects *shell.Effects) wishes {
	w := make(wishes)
	for _, file := range call.Files {
		if slash.IsAbs(string(file)) && isFolder(string(file)) {
			w[file] = meta.WholeTree
		} else if slash.IsAbs(string(file)) {
			w[file] = meta.EntryAlone
		}
	}
	isRepository := func(path meta.Text) bool {
		return slash.Base(string(path)) == ".git" && len(effects.Repositories) > 0
	}
	// Of a package manager's paths, only the manifest and the lock files are saved. It can install the packages again.
	isFolderOfPackages := func(path meta.Text) bool { return isFolder(string(path)) || isCache(string(path)) }
	w.add(meta.EntryAlone, call.Writes...)
	w.add(meta.EntryAlone, slices.DeleteFunc(slices.Clone(call.Packages), isFolderOfPackages)...)
	w.add(meta.Checkout, p.spellAll(effects.Checkouts)...)
	w.add(meta.WholeTree, slices.DeleteFunc(slices.Clone(call.Trees), isRepository)...)
	w.add(meta.WholeTree, call.Removes...)
	w.add(meta.WholeTree, p.spellTrees(slices.Concat(effects.Reaches, effects.Destroys), false)...)
	for _, path := range effects.Destroys {
		// "git worktree remove" also removes the worktree's own part of the repository.
		if at, err := git.Locate(afero.NewOsFs(), path); err == nil && at.Worktree != "" && len(effects.Repositories) > 0 {
			w.add(meta.WholeTree, meta.Text(slash.Join(at.Folder, at.Own("."))))
		}
	}
	return w
}

// outside adds to some options the paths outside the directory that the interval's calls, and the next call, have named.
func (i *interval) outside(ctx context.Context, opts *fsdir.CreateOptions) {
	for _, call := range append(slices.Clone(i.calls), i.begun) {
		for _, named := range call.Outside {
			path := string(named.Path)
			switch {
			case !engine.Reaches(ctx, path):
			case named.Repository:
				opts.OutsideRepositories = append(opts.OutsideRepositories, slash.Dir(path))
			case named.Extent == meta.EntryAlone:
				opts.Outside = append(opts.Outside, path)
			default:
				opts.OutsideFolders = append(opts.OutsideFolders, guide.OutsideFolder{Path: path, Checkout: named.Extent == meta.Checkout})
			}
		}
	}
	slices.Sort(opts.OutsideRepositories)
	opts.OutsideRepositories = slices.Compact(opts.OutsideRepositories)
}

// giveUpOutside has none of the call's paths outside the directory saved.
func (r *running) giveUpOutside(reason string) {
	for _, named := range r.Outside {
		r.Unsaved = append(r.Unsaved, prompts.Loss{Path: named.Path, Reason: reason})
	}
	r.Outside = nil
}

// dropUnsaved takes out of a call that has begun each outside path that its checkpoint has left out whole, so that no later event scans it.
func (r *running) dropUnsaved(leftOut []scan.Omission) {
	r.Outside = slices.DeleteFunc(r.Outside, func(named prompts.OutsidePath) bool {
		i := slices.IndexFunc(leftOut, func(o scan.Omission) bool { return o.Path == string(named.Path) })
		if i < 0 || named.Repository {
			return false
		}
		if exists(string(named.Path)) {
			r.Unsaved = append(r.Unsaved, prompts.Loss{Path: named.Path, Reason: leftOut[i].Detail})
		}
		return true
	})
}

// isScratch reports whether a path outside the directory is one that the agent has made for itself in the system's temporary
// folder. changed are all the paths that it has changed, in order.
func (a Account) isScratch(path string, changed []string) bool {
	temporary := temporaryFolderOf(path)
	below, _ := vfs.Within(temporary, path)
	name, _, _ := strings.Cut(below, "/")
	_, isChanged := slices.BinarySearch(changed, slash.Join(temporary, name))
	return temporary != "" && isChanged && !a.removed[slash.Join(temporary, name)]
}
