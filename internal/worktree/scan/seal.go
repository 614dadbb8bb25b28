package scan

import (
	"context"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/worktree/statcache"
)

// groupHardLinks names each inode that the scan met more than once after the
// first of its paths, so that a tree does not depend on inode numbers.
func (s *Snapshot) groupHardLinks() {
	// Names that were read at different moments may differ, and then stay apart.
	type inode struct {
		dev, ino uint64
		content  object.ID
		perm     uint32
	}
	first := make(map[inode]file)
	for f := range s.files() {
		if f.stat().Links < 2 {
			continue
		}
		key := inode{f.stat().Dev, f.stat().Ino, f.entry().ID, f.entry().Perm}
		leader, met := first[key]
		if !met {
			first[key] = f
			continue
		}
		if leader.entry().Group == "" {
			leader.entry().Group = leader.path()
		}
		f.entry().Group = leader.entry().Group
	}
}

// seal is the scan's third pass: it hashes the folders into trees, from the bottom up.
func (s *Snapshot) seal(ctx context.Context) error {
	sink := s.newSink()
	put := func(id object.ID, data []byte) error { return sink.PutTree(ctx, id, data) }
	var buf []byte
	for _, f := range slices.Backward(s.folders) {
		switch {
		case !f.entry.Held():
		case f.passed:
			f.summary = f.cached
		case f.asCached:
			f.summary.Tree = f.cached.Tree
			s.req.Forest.AddCoded(f.summary.Tree, f.record)
		default:
			if err := s.sealChanged(f, &buf, put); err != nil {
				return err
			}
		}
		f.tellParent()
	}
	top := s.folders[0]
	s.Root = top.entry
	s.Inode = top.stat.Ino
	s.Counts = top.summary.Counts
	if err := s.listLeftOut(ctx); err != nil {
		return err
	}
	return sink.Flush(ctx)
}

func (s *Snapshot) sealChanged(f *folder, buf *[]byte, put object.Put) (err error) {
	tree := f.tally()
	f.summary.Tree, err = tree.Encode(buf, put)
	s.req.Forest.Add(f.summary.Tree, tree)
	if f.record != "" { // most likely the head's, with which it will be compared
		s.req.Forest.AddCoded(f.cached.Tree, f.record)
	}
	return err
}

// tally counts a folder's own entries afresh, and returns those that are there.
func (f *folder) tally() object.Tree {
	vanished := false
	f.own = statcache.Summary{}
	for i := range f.entries {
		vanished = vanished || f.entries[i].Type == object.Absent
		count(&f.own, &f.entries[i])
	}
	if !vanished {
		return f.entries
	}
	return slices.DeleteFunc(slices.Clone(f.entries), func(e object.Entry) bool { return e.Type == object.Absent })
}

// tellParent hands up a sealed folder's entry and its summary.
func (f *folder) tellParent() {
	if f.entry.Held() {
		add(&f.summary, &f.own)
		f.entry.ID = f.summary.Tree
	}
	if f.parent == nil {
		return
	}
	if f.entry.Held() {
		add(&f.parent.summary, &f.summary)
	}
	if !f.entry.Held() || f.entry.ID != f.expected {
		f.parent.expand()
		i, _ := f.parent.find(f.entry.Name)
		f.parent.entries[i] = f.entry
	}
}
