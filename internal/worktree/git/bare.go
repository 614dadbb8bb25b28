package git

import (
	"slices"
	"strings"
	"sync"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// IsBare reports whether a folder is itself a repository, whatever its name: a bare one, or one
// that a file .git leads to.
func IsBare(fsys afero.Fs, dir string) bool {
	head := firstLine(fsys, dir, "HEAD")
	if !strings.HasPrefix(head, "ref: refs/") && !IsObjectName(head) {
		return false
	}
	return !vfs.Exists(fsys, slash.Join(dir, ".git")) && Place{Folder: dir}.IsRepository(fsys)
}

// Fixtures finds the repositories that are checked in as files of another, as those for tests
// are. It reads each index once, and is safe for concurrent use. The zero value is ready.
type Fixtures struct {
	mu    sync.Mutex
	heads map[Place][]string // the tracked paths that are named HEAD
}

// Has reports whether the nearest checkout above a repository's folder tracks its HEAD.
func (f *Fixtures) Has(fsys afero.Fs, folder string) bool {
	root := slash.Dir(folder)
	for !vfs.Exists(fsys, slash.Join(root, ".git")) {
		if root == slash.Dir(root) {
			return false
		}
		root = slash.Dir(root)
	}
	place, err := Locate(fsys, root)
	if err != nil || place.Folder == folder { // a checkout's own repository is no fixture, even after "git add ."
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.heads == nil {
		f.heads = make(map[Place][]string)
	}
	if _, read := f.heads[place]; !read {
		isNoHead := func(path string) bool { return !strings.HasSuffix(path, "/HEAD") }
		f.heads[place] = slices.Clone(slices.DeleteFunc(place.Tracked(fsys), isNoHead))
	}
	path, _ := vfs.Within(root, folder)
	return slices.Contains(f.heads[place], path+"/HEAD")
}

// Tracked returns the paths in the index. It returns nothing for an index that cannot be read.
func (p Place) Tracked(fsys afero.Fs) (paths []string) {
	own := func(name string) ([]byte, error) {
		content := readFile(fsys, slash.Join(p.Folder, p.Own(name)))
		return content, nil
	}
	content, _ := own("index")
	index, _ := ReadIndex(content, p.Config(fsys).HashSize(), own)
	for _, e := range index.Entries {
		paths = append(paths, e.Path)
	}
	return paths
}
