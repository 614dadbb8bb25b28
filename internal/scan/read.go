package scan

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/parallel"
	"github.com/ckpt/ckpt/internal/progress"
	"github.com/ckpt/ckpt/internal/sys"
	"github.com/ckpt/ckpt/internal/vfs"
)

const (
	readTries = 5
	// clockTick is the longest that a kernel's file clock stands still.
	clockTick = 10 * time.Millisecond
)

var errUnstable = errors.New("it kept changing while it was read")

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
			files, bytes = append(files, file{f, i}), bytes+dataSize(&f.stats[i])
		}
	}
	return files, bytes
}

func dataSize(st *sys.Stat) int64 { return min(st.Size, st.Allocated) }

// read is the second pass.
func (s *Snapshot) read(ctx context.Context, root vfs.Dir) error {
	files, bytes := s.unread()
	phase := progress.Begin(ctx, "reading", len(files), bytes)
	return parallel.Run(ctx, len(files), func(jobs iter.Seq[int]) error {
		var splitter object.Splitter
		cursor, sink := vfs.NewCursor(root), s.newSink()
		defer cursor.Close()
		var stopped error // by the sink, as opposed to the file
		put := func(id object.ID, data []byte) error {
			phase.Add(0, int64(len(data)))
			if stopped = ctx.Err(); stopped == nil {
				stopped = sink.Put(ctx, id, data)
			}
			return stopped
		}
		for i := range jobs {
			f := files[i]
			d, err := cursor.Folder(f.folder.path)
			if err == nil {
				err = readFile(d, f.entry(), f.stat(), &splitter, put)
			}
			if err != nil && stopped == nil {
				stopped = giveUp(f.entry(), err)
			}
			if stopped != nil {
				return stopped
			}
			phase.Add(1, 0)
		}
		return sink.Flush(ctx)
	})
}

// readFile sets e to a state that the file really had, and st to its stat then.
// It starts from the stat that the caller saw.
func readFile(d vfs.Dir, e *object.Entry, st *sys.Stat, splitter *object.Splitter, put object.Put) error {
	src, err := d.Open(e.Name)
	if err != nil {
		return err
	}
	defer src.Close()
	var earlier object.ID
	for range readTries {
		// Within one tick a second write leaves the stat as it was. Only reading
		// the same bytes twice shows that none came.
		fresh := time.Since(time.Unix(0, st.Ctime)).Abs() < clockTick
		id, readErr := splitter.Split(src, st.Size, put)
		after, err := src.Stat()
		switch {
		case err != nil:
			return err
		case after.Kind != sys.Regular:
			return errUnstable
		case readErr != nil && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF):
			return readErr
		}
		still := readErr == nil && sameFile(st, &after) && (!fresh || id == earlier)
		if *st, earlier = after, id; still {
			*e = entryOf(e.Name, st)
			e.ID = id
			return nil
		}
	}
	return errUnstable
}

func sameFile(a, b *sys.Stat) bool {
	return a.Ino == b.Ino && a.Size == b.Size && a.Mtime == b.Mtime && a.Ctime == b.Ctime
}

// Observe describes one entry as a scan would, and hands a file's objects to
// put, which may be nil. It does not look into a folder. An entry that is not
// there is absent, and one that will not hold still is omitted.
func Observe(d vfs.Dir, name string, splitter *object.Splitter, put object.Put) (object.Entry, error) {
	if put == nil {
		put = func(object.ID, []byte) error { return nil }
	}
	st, err := d.Lstat(name)
	e := entryOf(name, &st)
	switch {
	case err != nil:
	case e.Type == object.Symlink:
		e.Target, err = d.Readlink(name)
	case e.Type == object.File:
		err = readFile(d, &e, &st, splitter, put)
	}
	if vfs.Gone(err) || errors.Is(err, errUnstable) {
		err = giveUp(&e, err)
	}
	return e, err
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
