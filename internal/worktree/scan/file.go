package scan

import (
	"context"
	"errors"
	"io"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

const (
	readTries = 5
	// maxHeldBack is the size of the largest file that waits in memory until it has
	// been seen to hold still.
	maxHeldBack = 16 << 20
)

var (
	// errMoved fails one try at a file, and errUnstable gives the file up.
	errMoved    = errors.New("it changed while it was read")
	errUnstable = errors.New("it kept changing while it was read")
)

// Reader finds a state that a file really had, however others write to it. It
// reuses its buffers, so it serves one goroutine. The zero value stores nothing.
type Reader struct {
	// Put receives the objects of that state. Those of a file that changes under
	// the reader are kept from it as far as can be, since they would only fill the store.
	Put object.Put

	splitter object.Splitter
	heldBack heldBack
}

// Observe describes one entry as a scan would. It does not look into a folder. An
// entry that is not there is absent, and one that will not hold still is omitted.
// A file whose content is known, if that is not zero, is not handed to Put.
func (r *Reader) Observe(ctx context.Context, d vfs.Dir, name string, known object.ID) (object.Entry, error) {
	st, err := d.Lstat(name)
	e := entryOf(name, &st)
	switch {
	case err != nil:
	case e.Type == object.Symlink:
		e.Target, err = d.Readlink(name)
	case e.Type == object.File:
		e.ID = known
		err = r.observeFile(ctx, d, &e, &st)
	}
	if vfs.Gone(err) || errors.Is(err, errUnstable) {
		err = giveUp(&e, err)
	}
	return e, err
}

func (r *Reader) observeFile(ctx context.Context, d vfs.Dir, e *object.Entry, st *sys.Stat) error {
	file, err := d.Open(e.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.read(ctx, source{file, st}, e, false)
}

// read sets e to a state that the file had, and the source's stat to that of the
// time. If e has an ID, that is content which the store holds. One read is enough
// if the stat can be trusted to show any write.
func (r *Reader) read(ctx context.Context, src source, e *object.Entry, trustStat bool) error {
	var id object.ID
	err := errMoved
	if trustStat {
		id, err = r.pass(src, r.putWhileStill(src))
	}
	for try := 0; try < readTries && errors.Is(err, errMoved); try++ {
		id, err = r.readTwice(ctx, src, e.ID)
	}
	if errors.Is(err, errMoved) {
		return errUnstable
	}
	if err != nil {
		return err
	}
	*e = entryOf(e.Name, src.stat)
	e.ID = id
	return nil
}

// readTwice takes two reads that agree as proof that no write came between them.
// Content that is known was read before, and needs no second read.
func (r *Reader) readTwice(ctx context.Context, src source, known object.ID) (object.ID, error) {
	discard := func(object.ID, []byte) error { return ctx.Err() }
	first, second := discard, discard
	storesAsItGoes := r.Put != nil && src.stat.Size > maxHeldBack
	switch {
	case storesAsItGoes:
		second = r.putWhileStill(src)
	case r.Put != nil:
		first = r.heldBack.put
	}

	r.heldBack.reset()
	id, err := r.pass(src, first)
	if err != nil || id == known {
		return id, err
	}
	again, err := r.pass(src, second)
	if err == nil && again != id {
		err = errMoved
	}
	if errors.Is(err, errMoved) && storesAsItGoes {
		return id, errUnstable // each further try would store it once more
	}
	if err != nil {
		return id, err
	}
	return id, r.heldBack.handTo(r.Put)
}

// pass reads a file once.
func (r *Reader) pass(src source, put object.Put) (object.ID, error) {
	id, readErr := r.splitter.Split(src, src.stat.Size, put)
	cutShort := errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF)
	if readErr != nil && !cutShort {
		return id, readErr
	}
	if err := src.checkStill(); err != nil {
		return id, err
	}
	if cutShort {
		return id, errMoved
	}
	return id, nil
}

// putWhileStill returns a Put that stops a large file as soon as it changes.
func (r *Reader) putWhileStill(src source) object.Put {
	large := src.stat.Size > object.MaxWhole
	return func(id object.ID, data []byte) error {
		if large {
			if err := src.checkStill(); err != nil {
				return err
			}
		}
		return r.Put(id, data)
	}
}

// source is an open file, and its latest stat.
type source struct {
	vfs.File
	stat *sys.Stat
}

// checkStill brings the stat up to date, and fails if it has changed.
func (s source) checkStill() error {
	now, err := s.Stat()
	if err != nil {
		return err
	}
	if now.Kind != sys.Regular {
		return errUnstable
	}
	before := *s.stat
	*s.stat = now
	if before.Ino != now.Ino || before.Size != now.Size || before.Mtime != now.Mtime || before.Ctime != now.Ctime {
		return errMoved
	}
	return nil
}

// heldBack is the objects of one read.
type heldBack struct {
	ids  []object.ID
	ends []int // where each ends in data
	data []byte
}

func (h *heldBack) reset() {
	h.ids = h.ids[:0]
	h.ends = h.ends[:0]
	h.data = h.data[:0]
}

func (h *heldBack) put(id object.ID, data []byte) error {
	h.data = append(h.data, data...)
	h.ids = append(h.ids, id)
	h.ends = append(h.ends, len(h.data))
	return nil
}

func (h *heldBack) handTo(put object.Put) error {
	start := 0
	for i, end := range h.ends {
		if err := put(h.ids[i], h.data[start:end]); err != nil {
			return err
		}
		start = end
	}
	return nil
}
