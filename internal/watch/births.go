package watch

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/sys"
	"github.com/ckpt/ckpt/internal/vfs"
)

// births are the new names that are not yet known to be new files.
//
// To inotify a hard link looks like a new file, and a write through it tells
// nothing to the folder of the file's other name. So a new name that has a
// second link, or is gone before anyone has looked, may hide a change anywhere.
type births struct {
	serials map[string]uint64 // by path, or by cookie while one is on the move
	last    uint64
}

func moving(cookie uint32) string { return "\x00" + strconv.FormatUint(uint64(cookie), 10) }

// note reports false if the event puts one of the names beyond checking.
func (b *births) note(path string, e *sys.Event) bool {
	serial, unchecked := b.serials[path]
	switch {
	case e.What == sys.Changed || e.IsFolder && e.What == sys.Born:
	case e.IsFolder:
		for name := range b.serials {
			if _, inside := vfs.Within(path, name); inside {
				return false
			}
		}
	case e.What == sys.Born:
		if b.last++; b.serials == nil {
			b.serials = make(map[string]uint64)
		}
		b.serials[path] = b.last
	case e.What == sys.MovedOut && unchecked:
		delete(b.serials, path)
		b.serials[moving(e.Cookie)] = serial
	case unchecked:
		return false
	case e.What == sys.MovedIn && b.serials[moving(e.Cookie)] != 0:
		b.serials[path] = b.serials[moving(e.Cookie)]
		delete(b.serials, moving(e.Cookie))
	}
	return true
}

// checkBirths settles those that are known so far. A look at a name counts only
// once the events up to then have shown that it was still the same file.
func (t *tree) checkBirths() {
	const tries = 3 // a name may be on the move
	known := t.births.last
	for try := 0; ; try++ {
		due := make(map[string]uint64)
		for path, serial := range t.births.serials {
			if serial <= known {
				due[path] = serial
			}
		}
		if len(due) == 0 {
			return
		}
		if try == tries || !t.keepLone(due) {
			t.lose()
			return
		}
		t.notifier.Drain(t.handle)
		maps.DeleteFunc(t.births.serials, func(path string, serial uint64) bool { return due[path] == serial })
	}
}

// keepLone drops the paths that are not there. It reports false if one has a second link.
func (t *tree) keepLone(paths map[string]uint64) bool {
	root, err := vfs.Open(afero.NewOsFs(), t.dir)
	if err != nil {
		return false
	}
	defer root.Close()
	cursor := vfs.NewCursor(root)
	defer cursor.Close()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		var st sys.Stat
		parent, name, err := cursor.Parent(path)
		if err == nil && !strings.HasPrefix(name, "\x00") {
			st, _ = parent.Lstat(name)
		}
		switch st.Links {
		case 0:
			delete(paths, path)
		case 1:
		default:
			return false
		}
	}
	return true
}
