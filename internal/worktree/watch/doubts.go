package watch

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// doubts are the paths whose events may be about a file that has another name.
//
// A write is reported only under the name that the file was opened by, and to
// inotify a hard link looks like a new file. So a change anywhere may hide behind
// a new name that has a second link, or is gone before anyone has looked, and
// behind a write to a name that is not there.
type doubts struct {
	open map[string]doubt // by path, or by cookie while a new name is on the move
	last uint64
}

type doubt struct {
	serial uint64
	isNew  bool
}

func moving(cookie uint32) string { return "\x00" + strconv.FormatUint(uint64(cookie), 10) }

// note records an event that may hide a change to another name of the same file. It
// reports false if no later look could rule that out.
func (d *doubts) note(path string, e *sys.Event) bool {
	known, open := d.open[path]
	switch {
	case e.IsFolder && (e.What == sys.Born || e.What == sys.Changed):
	case e.IsFolder:
		for name := range d.open {
			if _, inside := vfs.Within(path, name); inside {
				return false
			}
		}
	case e.What == sys.Changed && open:
	case e.What == sys.Born && open:
		return false
	case e.What == sys.Changed || e.What == sys.Born:
		d.last++
		if d.open == nil {
			d.open = make(map[string]doubt)
		}
		d.open[path] = doubt{d.last, e.What == sys.Born}
	case known.isNew && e.What == sys.MovedOut:
		delete(d.open, path)
		d.open[moving(e.Cookie)] = known
	case known.isNew:
		return false
	case e.What == sys.MovedIn && d.open[moving(e.Cookie)].isNew:
		d.open[path] = d.open[moving(e.Cookie)]
		delete(d.open, moving(e.Cookie))
	case e.What != sys.MovedIn:
		delete(d.open, path) // it was there until now
	}
	return true
}

// checkDoubts looks at the names that are in doubt so far. A look at a name counts only
// once the events up to then have shown that it was still the same file.
func (t *tree) checkDoubts() {
	const tries = 3 // a name may be on the move
	known := t.doubts.last
	for try := 0; ; try++ {
		due := maps.Clone(t.doubts.open)
		maps.DeleteFunc(due, func(_ string, d doubt) bool { return d.serial > known })
		if len(due) == 0 {
			return
		}
		if try == tries || !t.keepHarmless(due) {
			t.doubt()
			return
		}
		t.notifier.Drain(t.handle)
		maps.DeleteFunc(t.doubts.open, func(path string, d doubt) bool { return due[path] == d })
	}
}

// keepHarmless drops the paths that are not there. It reports false if a new one
// has a second link.
func (t *tree) keepHarmless(due map[string]doubt) bool {
	root, err := t.openRoot()
	if err != nil {
		return false
	}
	defer root.Close()
	cursor := vfs.NewCursor(vfs.Of(root))
	defer cursor.Close()
	for _, path := range slices.Sorted(maps.Keys(due)) {
		var st sys.Stat
		parent, name, err := cursor.Parent(path)
		if err == nil && !strings.HasPrefix(name, "\x00") {
			st, _ = parent.Lstat(name)
		}
		if st.Links > 1 && due[path].isNew {
			return false
		}
		if st.Links == 0 {
			delete(due, path)
		}
	}
	return true
}
