package engine

import (
	"context"
	"slices"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// Recognize returns the path under which the store knows the directory at a
// canonical path. That is another one if the directory was first reached through a
// bind mount, or was spelled otherwise on a disk that is blind to that.
func (s *Session) Recognize(ctx context.Context, fsys afero.Fs, path string) (string, error) {
	var others []meta.Dir
	err := s.DB.View(ctx, func(tx *meta.Tx) error {
		if _, known := tx.DirAt(path); !known {
			others = tx.Dirs()
		}
		return nil
	})
	if twin, found := FindTwin(fsys, others, path); found {
		return string(twin.Path), err
	}
	return path, err
}

// FindTwin returns the one of dirs that is the directory at a canonical path.
func FindTwin(fsys afero.Fs, dirs []meta.Dir, path string) (twin meta.Dir, found bool) {
	if len(dirs) == 0 {
		return meta.Dir{}, false
	}
	info, err := fsys.Stat(path)
	if err != nil {
		return meta.Dir{}, false
	}
	var st sys.Stat
	sys.Enrich(&st, info)
	folded := vfs.Fold(path)
	i := slices.IndexFunc(dirs, func(dir meta.Dir) bool {
		// Only a likely one is looked at, since any other may lie on a mount that hangs.
		known := string(dir.Path)
		likely := dir.Inode != 0 && dir.Inode == st.Ino || vfs.Fold(known) == folded
		return likely && vfs.SameFolder(fsys, known, path) && vfs.FreeOfSymlinks(fsys, known)
	})
	if i < 0 {
		return meta.Dir{}, false
	}
	return dirs[i], true
}
