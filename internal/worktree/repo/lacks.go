package repo

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/git"
)

// NoteLacks finds what the saved repositories hold beside git's own objects, or of submodules that
// are not checked out, and warns of it once. It comes after the last Save.
func (s *Saver) NoteLacks() {
	for i := range s.Saved {
		rec := &s.Saved[i]
		folder := OnDisk(s.Dir, rec.Folder)
		for _, path := range append(s.unsavedModules(folder, git.OwnPath(string(rec.Worktree), "modules")), "lfs/objects", "annex/objects") {
			if len(s.names(filepath.Join(folder, path), "")) > 0 {
				rec.Lacks = append(rec.Lacks, meta.Text(path))
			}
		}
		if earlier := Find(s.Earlier, rec.Path); len(rec.Lacks) > 0 && (earlier == nil || !slices.Equal(earlier.Lacks, rec.Lacks)) {
			s.warn("git's state is saved without %s", Lacking(rec))
		}
	}
}

// Lacking names a repository's Lacks.
func Lacking(rec *meta.Repository) string {
	var names []string
	for _, path := range rec.Lacks {
		names = append(names, text.Name(filepath.Join(string(rec.Folder), string(path))))
	}
	return strings.Join(names, ", ")
}

// unsavedModules returns the repositories at or below path, in a folder, that have no record of their own.
func (s *Saver) unsavedModules(folder, path string) (paths []string) {
	onDisk := filepath.Join(folder, path)
	if st, _ := vfs.Lstat(s.Fs, onDisk); st.Kind != sys.Folder {
		return nil
	}
	names := s.names(onDisk, "")
	if !slices.Contains(names, head) {
		for _, name := range names {
			paths = append(paths, s.unsavedModules(folder, vfs.Join(path, name))...)
		}
		return paths
	}
	if slices.ContainsFunc(s.Saved, func(rec meta.Repository) bool { return OnDisk(s.Dir, rec.Folder) == onDisk }) {
		return nil
	}
	return []string{path}
}
