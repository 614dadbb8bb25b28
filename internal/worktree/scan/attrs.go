package scan

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// readTopAttrs gives the top folder its attributes, and finds out whether the disk has any.
func (s *Snapshot) readTopAttrs(root vfs.Dir, top *object.Entry) {
	attrs, err := root.Attrs(vfs.Root)
	s.Attributes = !errors.Is(err, errors.ErrUnsupported)
	s.readAttrs(vfs.Root, top, func() (sys.Attrs, error) { return attrs, err })
}

// readAttrs gives an entry its attributes. One that cannot be had is no reason to skip the entry.
func (s *Snapshot) readAttrs(path string, e *object.Entry, read func() (sys.Attrs, error)) {
	if !s.Attributes {
		return
	}
	attrs, err := read()
	e.Attrs = object.AttrsOf(attrs.Values)
	switch {
	case vfs.Gone(err), sys.Denied(err): // the scan is about to meet that itself
	case err != nil:
		s.warn(fmt.Sprintf("the attributes of %s are not saved: %v", text.Name(path), vfs.Cause(err)))
	case len(attrs.Missed) > 0:
		s.warn(fmt.Sprintf("these attributes of %s are too large or unreadable, and are not saved: %s",
			text.Name(path), text.Name(strings.Join(attrs.Missed, ","))))
	}
}
