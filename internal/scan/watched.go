package scan

import (
	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/rules"
	"github.com/ckpt/ckpt/internal/vfs"
)

// passOver reports whether a folder can be taken from the cache with all below it.
func (w *walker) passOver(f *folder, in *setting) bool {
	if w.req.Watch == nil {
		return false
	}
	if w.req.Watch.Blind(f.path) {
		f.summary.Volatile, in.watched = true, false
	}
	// A folder that the last scan did not hold has no record of that time.
	in.watched = in.watched && f.expected != object.ID{}
	if !in.watched || in.scope != nil || f.parent == nil || w.req.Watch.LeadsToChange(f.path) {
		return false
	}
	f.cached = w.req.Cache.Summary(f.path)
	f.passed = f.cached.Tree == f.expected && !f.cached.Volatile && f.cached.Print.Matches(&f.stat)
	return f.passed
}

// sameRules reports whether the rule file that was just read is the one that
// the folder's record was made with.
func (v *visitor) sameRules(d vfs.Dir) bool {
	was, _ := seek(v.cached, rules.FileName)
	if !has(v.names, rules.FileName) {
		return was.Type == object.Absent
	}
	st, err := d.Lstat(rules.FileName)
	return err == nil && was.Print.Matches(&st)
}
