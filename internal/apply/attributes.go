package apply

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/sys"
	"github.com/ckpt/ckpt/internal/vfs"
)

// setAttributes gives an entry its owner where the process may, then its mode,
// which a change of owner can clear, and its time.
func setAttributes(d vfs.Dir, name string, e *object.Entry, setTime bool, now *sys.Stat) error {
	if e.UID != now.UID || e.GID != now.GID {
		err := d.Chown(name, e.UID, e.GID)
		if mayNotChown(err) {
			err = d.Chown(name, now.UID, e.GID)
		}
		if err != nil && !mayNotChown(err) {
			return err
		}
	}
	if e.Type == object.File || e.Type == object.Folder && e.Perm != now.Perm {
		if err := d.Chmod(name, e.Perm); err != nil {
			return err
		}
	}
	if !setTime {
		return nil
	}
	return d.Chtime(name, e.Mtime)
}

// mayNotChown includes EINVAL, for an owner that a user namespace does not map.
func mayNotChown(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

// setAttributesDurably opens the file first, since its new mode may not allow that.
func setAttributesDurably(d vfs.Dir, name string, e *object.Entry, setTime bool, now *sys.Stat) error {
	f, err := d.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := setAttributes(d, name, e, setTime, now); err != nil {
		return err
	}
	return f.Sync()
}
