package scan

import (
	"path/filepath"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// To forbid writing to a path that does not exist, an agent's sandbox mounts something over it, and makes an
// empty entry for that while a command runs. A scan takes such a placeholder to be absent. Were it saved, a
// rollback would leave a read-only file where a folder or settings belong.

// Claude Code makes files that nobody may write, at these paths below its working folder.
var (
	placeholderFiles = []string{
		".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile", ".ripgreprc", ".vscode", ".zprofile", ".zshrc",
	}
	placeholdersHome = ".claude" // whatever their names
)

// Codex makes folders.
var placeholderFolders = []string{".agents", ".aws", ".codex"}

func isPlaceholderFile(folder string, e *object.Entry) bool {
	if e.Type != object.File || e.Size > 0 || e.Perm != 0o444 {
		return false
	}
	return filepath.Base(folder) == placeholdersHome || slices.Contains(placeholderFiles, e.Name)
}

func isPlaceholderFolder(f *folder, names []string) bool {
	return len(names) == 0 && f.path != vfs.Root && slices.Contains(placeholderFolders, f.entry.Name)
}

// dropPlaceholder makes an entry absent, unless it is the user's own or stands in a rollback's way.
func (w *walker) dropPlaceholder(path string, e *object.Entry, in *setting) (dropped bool, err error) {
	working := filepath.Dir(path)
	if filepath.Base(working) == placeholdersHome {
		working = filepath.Dir(working)
	}
	if w.req.Sandboxed == nil || !w.req.Sandboxed(working, path) {
		return false, nil
	}
	need := NeedNothing
	if w.req.Need != nil {
		need, err = w.req.Need(path)
	}
	if need != NeedNothing || in.all {
		return false, err
	}
	*e = object.Entry{Name: e.Name}
	return true, err
}
