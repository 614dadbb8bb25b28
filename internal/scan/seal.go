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

// seal is the third pass.
func (s *Snapshot) seal(ctx context.Context) error {
	sink := s.newSink()
	var encoded []byte
	for _, f := range slices.Backward(s.folders) {
		tree := f.tree()
		encoded = tree.Append(encoded[:0])
		id := object.Sum(encoded)
		f.entry.ID = id
		s.req.Forest.Add(id, tree)
		s.tally(f.path, tree)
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

func (f *folder) tree() object.Tree {
	for i := range f.entries {
		if f.entries[i].Type == object.Absent {
			return slices.DeleteFunc(slices.Clone(f.entries), func(e object.Entry) bool { return e.Type == object.Absent })
		}
	}
	return f.entries
}

func (s *Snapshot) tally(path string, tree object.Tree) {
	for i := range tree {
		switch e := &tree[i]; {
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
}
