package watch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ckpt/ckpt/internal/vfs"
	"github.com/ckpt/ckpt/internal/wire"
)

// Report is a watcher's answer to a scan.
type Report struct {
	// Token stands for the moment of the answer, in the next question.
	Token string
	// Complete says that the watcher has missed nothing since the question's token.
	Complete bool

	folders map[string]News
}

// News is what a watcher says of one folder. The zero value says that nothing
// has changed in it, nor below it.
type News struct {
	// Changed says that something has, and Blind that it cannot tell.
	Changed, Blind bool

	blurred bool
	names   []string // sorted
	// folders, also sorted, are all that the watcher knew in it, if it had an event itself.
	folders []string
	own     bool
}

// Of returns the news of the folder at path.
func (r *Report) Of(path string) News { return r.folders[path] }

// Spared reports whether a file or symlink of the folder is as it was.
func (n *News) Spared(name string) bool {
	_, named := slices.BinarySearch(n.names, name)
	return !named && !n.blurred
}

// Knows reports whether the watcher had a subfolder of that name. One that was away
// at the moment of the answer may be back, and its changes forgotten.
func (n *News) Knows(name string) bool {
	_, known := slices.BinarySearch(n.folders, name)
	return known || !n.own
}

// appendReport answers a question, and starts the next tick.
func (t *tree) appendReport(b []byte, since string) []byte {
	epoch, tick, _ := strings.Cut(since, " ")
	then, err := strconv.ParseUint(tick, 10, 64)
	complete := err == nil && epoch == t.epoch
	b = wire.AppendFlags(wire.AppendString(b, fmt.Sprint(t.epoch, " ", t.clock)), complete)
	t.clock++
	for path, f := range t.folders {
		changed, blind := complete && f.changed > then, f.watch == 0
		if !changed && !blind {
			continue
		}
		b = wire.AppendFlags(wire.AppendString(b, path), changed, blind, f.blurred > then)
		for name, at := range f.names {
			if at > then {
				b = wire.AppendString(b, name)
			}
		}
		b = wire.AppendString(b, "")
		for name := range f.children {
			b = wire.AppendString(b, name)
		}
		b = wire.AppendString(b, "")
	}
	return b
}

func readReport(r *wire.Reader) *Report {
	report := &Report{Token: r.Text(), folders: make(map[string]News)}
	for r.Flags(&report.Complete); r.More(); {
		var news News
		path := r.Text()
		r.Flags(&news.Changed, &news.Blind, &news.blurred)
		news.own, news.names, news.folders = true, readNames(r), readNames(r)
		news.Changed = news.Changed || report.folders[path].Changed
		for report.folders[path] = news; news.Changed && path != vfs.Root; {
			path, _ = vfs.Split(path)
			above := report.folders[path]
			above.Changed = true
			report.folders[path] = above
		}
	}
	if r.Err() != nil {
		return nil
	}
	return report
}

func readNames(r *wire.Reader) (names []string) {
	for name := r.Text(); name != ""; name = r.Text() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
