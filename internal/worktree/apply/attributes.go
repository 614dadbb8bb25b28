package apply

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// subject is an entry that is to get attributes.
type subject struct {
	parent vfs.Dir
	name   string
	// file is set for a regular file. It is opened first, since its new mode may not allow that.
	file vfs.File
	// now has its present owner and, for a folder, its mode.
	now *sys.Stat
}

// setAttributes gives an entry its owner where the process may, then its mode,
// which a change of owner can clear, and its time.
func (s subject) setAttributes(e *object.Entry, setTime bool) error {
	if err := s.setOwner(e); err != nil {
		return err
	}
	if err := s.setMode(e); err != nil {
		return err
	}
	if !setTime {
		return nil
	}
	return s.parent.Chtime(s.name, e.Mtime)
}

func (s subject) setOwner(e *object.Entry) error {
	if e.UID == s.now.UID && e.GID == s.now.GID {
		return nil
	}
	err := s.parent.Chown(s.name, e.UID, e.GID)
	if mayNotChown(err) {
		err = s.parent.Chown(s.name, s.now.UID, e.GID)
	}
	if mayNotChown(err) {
		return nil
	}
	return err
}

// mayNotChown includes EINVAL, for an owner that a user namespace does not map.
func mayNotChown(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

func (s subject) setMode(e *object.Entry) error {
	switch {
	case e.Type == object.File:
		return s.file.Chmod(e.Perm)
	case e.Type == object.Folder && e.Perm != s.now.Perm:
		return s.parent.Chmod(s.name, e.Perm)
	}
	return nil
}
