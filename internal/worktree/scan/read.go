package scan

import (
	"cmp"
	"context"
	"iter"

	"github.com/ckpt/ckpt/internal/base/parallel"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// file is the i-th entry of a folder.
type file struct {
	*folder
	i int
}

func (f file) entry() *object.Entry { return &f.entries[f.i] }
func (f file) stat() *sys.Stat      { return &f.stats[f.i] }
func (f file) path() string         { return vfs.Join(f.folder.path, f.entry().Name) }

// files yields those of the folders that are not as cached.
func (s *Snapshot) files() iter.Seq[file] {
	return func(yield func(file) bool) {
		for _, f := range s.folders {
			for i := range f.entries {
				if f.entries[i].Type == object.File && !yield(file{f, i}) {
					return
				}
			}
		}
	}
}

func (s *Snapshot) unread() (files []file, bytes int64) {
	for _, f := range s.folders {
		for _, i := range f.unread {
			files = append(files, file{f, i})
			bytes += dataSize(&f.stats[i])
		}
	}
	return files, bytes
}

func dataSize(st *sys.Stat) int64 { return min(st.Size, st.Allocated) }

// read is the scan's second pass: it reads the files whose content the cache does not
// know.
func (s *Snapshot) read(ctx context.Context, root vfs.Dir) error {
	files, bytes := s.unread()
	phase := progress.Begin(ctx, "reading", len(files), bytes)
	busy := make([]bool, len(files))
	err := parallel.Run(ctx, len(files), func(jobs iter.Seq[int]) error {
		cursor := vfs.NewCursor(root)
		defer cursor.Close()
		sink := s.newSink()
		var sinkErr error
		reader := Reader{Put: func(id object.ID, data []byte) error {
			phase.Add(0, int64(len(data)))
			sinkErr = cmp.Or(ctx.Err(), sink.Put(ctx, id, data))
			return sinkErr
		}}
		for i := range jobs {
			f := files[i]
			writers, err := s.readFile(ctx, &reader, cursor, f)
			if stopped := cmp.Or(sinkErr, ctx.Err()); stopped != nil {
				return stopped // which is not the file's fault
			}
			if err != nil {
				err = giveUp(f.entry(), err)
			}
			if err != nil {
				return err
			}
			busy[i] = s.mayBeWritten(f.stat(), writers)
			phase.Add(1, 0)
		}
		return sink.Flush(ctx)
	})
	for i, f := range files {
		if busy[i] {
			f.distrust()
		}
	}
	return err
}

func (s *Snapshot) readFile(ctx context.Context, reader *Reader, cursor *vfs.Cursor, f file) (sys.Writers, error) {
	d, err := cursor.Folder(f.folder.path)
	if err != nil {
		return sys.UnknownWriters, err
	}
	opened, err := d.Open(f.entry().Name)
	if err != nil {
		return sys.UnknownWriters, err
	}
	defer opened.Close()
	// A write sets the file's time when it starts, and only to the clock's last
	// step. So the stat shows every write only if none is under way, and that step is over.
	writers := opened.Writers()
	trustStat := isSettled(f.stat(), s.filesSettled) && !s.mayBeWritten(f.stat(), writers)
	return writers, reader.read(ctx, source{opened, f.stat()}, f.entry(), trustStat)
}

type discard struct{}

func (discard) Put(context.Context, object.ID, []byte) error { return nil }
func (discard) Flush(context.Context) error                  { return nil }

func (s *Snapshot) newSink() Sink {
	if s.req.NewSink == nil {
		return discard{}
	}
	return s.req.NewSink()
}
