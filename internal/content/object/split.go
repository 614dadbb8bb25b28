package object

import (
	"bytes"
	"errors"
	"io"
	"slices"

	chunkers "github.com/PlakarKorp/go-cdc-chunkers"
	_ "github.com/PlakarKorp/go-cdc-chunkers/chunkers/fastcdc" // registers the algorithm
)

// These decide a large file's ID, and so are part of the format: with others,
// an unchanged file would look changed.
const (
	chunkAlgorithm = "fastcdc-v1.0.0"
	minChunk       = 32 << 10
	normalChunk    = 64 << 10
	maxChunk       = 256 << 10
	zeroBlock      = 64 << 10
	maxSublist     = 2048
)

var zeros [zeroBlock]byte

// AllZero reports whether data holds nothing but zeros.
func AllZero(data []byte) bool {
	for part := range slices.Chunk(data, len(zeros)) {
		if !bytes.Equal(part, zeros[:len(part)]) {
			return false
		}
	}
	return true
}

// Source is a file to split.
type Source interface {
	io.ReaderAt
	// NextData returns the first offset at or after off that may not be a hole.
	NextData(off int64) int64
}

// Put receives an object. The data is valid only during the call.
type Put func(id ID, data []byte) error

// Splitter turns files into objects. It reuses its buffers, so it serves one
// goroutine. The zero value is ready.
type Splitter struct {
	buf     []byte
	chunker *chunkers.Chunker
}

// Split hands the objects of the first size bytes of src to put, and returns
// the content's ID. A shorter file gives io.EOF or io.ErrUnexpectedEOF.
//
// The ID depends on the bytes alone, never on where the holes are: an aligned
// block of zeros is recorded as zeros whether or not the disk stores it.
func (s *Splitter) Split(src Source, size int64, put Put) (ID, error) {
	if size <= MaxWhole {
		data := s.buffer(int(size))
		if n, err := src.ReadAt(data, 0); n < len(data) {
			return ID{}, err
		}
		id := Sum(data)
		return id, put(id, data)
	}
	if s.chunker == nil {
		var err error
		opts := &chunkers.ChunkerOpts{MinSize: minChunk, NormalSize: normalChunk, MaxSize: maxChunk}
		s.chunker, err = chunkers.NewChunker(chunkAlgorithm, nil, opts)
		if err != nil {
			return ID{}, err
		}
	}
	runs := &runReader{src: src, size: size, block: s.buffer(zeroBlock)}
	lists := &listBuilder{put: put}
	for runs.off < size {
		if err := s.chunkRun(runs, lists); err != nil {
			return ID{}, err
		}
	}
	return lists.finish()
}

func (s *Splitter) buffer(n int) []byte {
	s.buf = slices.Grow(s.buf[:0], n)
	return s.buf[:n]
}

// chunkRun records one run of data and the zeros after it.
func (s *Splitter) chunkRun(runs *runReader, lists *listBuilder) error {
	s.chunker.Reset(runs)
	for last := false; !last; {
		chunk, err := s.chunker.Next()
		last = errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		}
		if len(chunk) == 0 {
			continue
		}
		id := Sum(chunk)
		if err := lists.put(id, chunk); err != nil {
			return err
		}
		if err := lists.add(Piece{Kind: Chunk, Size: int64(len(chunk)), ID: id}); err != nil {
			return err
		}
	}
	skipped, err := runs.skipZeros()
	if err != nil || skipped == 0 {
		return err
	}
	return lists.add(Piece{Kind: Zeros, Size: skipped})
}

// runReader reads a file block by block, and reports EOF at each block of zeros.
type runReader struct {
	src    Source
	size   int64
	off    int64
	block  []byte
	unread []byte // the part of block that starts at off
	zero   bool   // block is all zeros
}

func (r *runReader) load() error {
	if len(r.unread) > 0 || r.off == r.size {
		return nil
	}
	block := r.block[:min(zeroBlock, r.size-r.off)]
	if n, err := r.src.ReadAt(block, r.off); n < len(block) {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return err
	}
	r.unread = block
	r.zero = AllZero(block)
	return nil
}

func (r *runReader) Read(p []byte) (int, error) {
	if err := r.load(); err != nil {
		return 0, err
	}
	if r.zero || r.off == r.size {
		return 0, io.EOF
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	r.off += int64(n)
	return n, nil
}

// skipZeros moves to the next block that holds data, without reading holes.
func (r *runReader) skipZeros() (int64, error) {
	start := r.off
	for r.zero && r.off < r.size {
		next := r.src.NextData(r.off + int64(len(r.unread)))
		if next < r.size {
			next -= next % zeroBlock
		}
		r.off = min(next, r.size)
		r.unread = nil
		if err := r.load(); err != nil {
			return 0, err
		}
	}
	return r.off - start, nil
}

// listBuilder cuts a file's pieces into sublists where their hashes say so, so
// that a small edit of a huge file rewrites one sublist and not all of them.
type listBuilder struct {
	put       Put
	top, open List
}

func (b *listBuilder) add(p Piece) error {
	b.open = append(b.open, p)
	if len(b.open) == maxSublist || p.Kind == Chunk && p.ID[0] == 0 {
		return b.closeSublist()
	}
	return nil
}

func (b *listBuilder) closeSublist() error {
	sublist := Piece{Kind: Sublist}
	for _, p := range b.open {
		sublist.Size += p.Size
	}
	var err error
	sublist.ID, err = b.store(b.open)
	b.top = append(b.top, sublist)
	b.open = b.open[:0]
	return err
}

func (b *listBuilder) finish() (ID, error) { return b.store(append(b.top, b.open...)) }

func (b *listBuilder) store(list List) (ID, error) {
	data := list.Append(nil)
	id := Sum(data)
	return id, b.put(id, data)
}
