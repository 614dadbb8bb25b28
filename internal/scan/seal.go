package scan

import (
	"context"
	"slices"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/vfs"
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
	for f := range s.files(func(f *folder) bool { return !f.asCached }) {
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

// seal is the third pass.
func (s *Snapshot) seal(ctx context.Context) error {
	sink := s.newSink()
	var encoded []byte
	for _, f := range slices.Backward(s.folders) {
		tree := s.tally(f)
		id := f.cached
		if !f.asCached || s.req.Confirm != nil {
			f.asCached, encoded = false, tree.Append(encoded[:0])
			id = object.Sum(encoded)
		}
		f.entry.ID = id
		s.req.Forest.Add(id, tree)
		if f.parent != nil && id != f.expected {
			f.parent.asCached = false
		}
		if id == f.cached && s.req.Confirm == nil {
			continue
		}
		if err := sink.Put(ctx, id, encoded); err != nil {
			return err
		}
	}
	slices.SortFunc(s.LeftOut, func(a, b Omission) int { return object.ComparePaths(a.Path, b.Path) })
	return sink.Flush(ctx)
}

// tally counts a folder's entries, and returns those that are there.
func (s *Snapshot) tally(f *folder) object.Tree {
	vanished := false
	for i := range f.entries {
		e := &f.entries[i]
		// A subfolder can turn out to be left out after its parent was visited.
		f.asCached = f.asCached && e.Held()
		vanished = vanished || e.Type == object.Absent
		s.Count(f.path, e)
	}
	if !vanished {
		return f.entries
	}
	return slices.DeleteFunc(slices.Clone(f.entries), func(e object.Entry) bool { return e.Type == object.Absent })
}

// Count adds an entry of the folder at path to Counts and LeftOut.
func (s *Snapshot) Count(path string, e *object.Entry) {
	switch {
	case e.Type == object.Absent:
	case e.Type == object.File:
		s.Counts.Files++
		s.Counts.Bytes += e.Size
	case e.Type == object.Folder:
		s.Counts.Folders++
	case e.Type == object.Symlink:
		s.Counts.Symlinks++
	case e.Skipped():
		s.Counts.Skipped++
		s.LeftOut = append(s.LeftOut, Omission{vfs.Join(path, e.Name), e})
	case e.Reason != object.Unnamed:
		s.Counts.Excluded++
		s.LeftOut = append(s.LeftOut, Omission{vfs.Join(path, e.Name), e})
	}
}
