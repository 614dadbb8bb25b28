package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

const (
	endMarker  = 1024
	maxTrailer = 16 << 20 // of padding after the end marker
	maxTarget  = 4095

	// A zstd stream says how much of its past must be kept in memory: its window.
	maxZstdWindow    = 64 << 20
	forcedZstdWindow = 128 << 20 // the most that the zstd command takes by default

	// Every path and symlink target is held in memory. Together they may have
	// pathBytes, and pathBytesEach more for each entry.
	pathBytes     = 16 << 20
	pathBytesEach = 512
)

// Read stores the content of a tar archive, plain or compressed with gzip or
// zstd, through put. root is the top folder unless the archive has its own.
// Any limit at all also refuses an archive that is made to take much more memory
// than its number of entries calls for.
func Read(ctx context.Context, r io.Reader, root object.Entry, limits scan.Limits, put object.Put) (*Tree, error) {
	window := uint64(maxZstdWindow)
	if limits == (scan.Limits{}) {
		window = forcedZstdWindow
	}
	plain, done, err := decompress(r, window)
	if err != nil {
		return nil, malformed(err)
	}
	defer done()
	in := &counter{Reader: plain}
	rd := &reader{tar: tar.NewReader(in), tree: newTree(root), limits: limits, put: put, phase: progress.Begin(ctx, "importing", 0, 0)}
	for ctx.Err() == nil {
		in.zeros = 0
		h, err := rd.tar.Next()
		// Next also gives io.EOF where the input stops between two headers.
		if errors.Is(err, io.EOF) && in.zeros >= endMarker {
			// A compressed stream has its checksum at its very end.
			_, err := io.Copy(io.Discard, io.LimitReader(in, maxTrailer))
			return rd.tree, malformed(err)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // the tree has its own check
			return nil, malformed(err)
		}
		if err := rd.entry(h); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func malformed(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errs.New(errs.ErrInvalid, "it is cut short, or is no tar archive")
	case errors.Is(err, scan.ErrTooLarge):
		return err
	}
	return errs.New(errs.ErrInvalid, "it cannot be read as a tar archive: %w", err)
}

func decompress(r io.Reader, window uint64) (plain io.Reader, done func(), err error) {
	buffered := bufio.NewReaderSize(r, 1<<20)
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		plain, err = gzip.NewReader(buffered)
		return plain, func() {}, err
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		dec, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
		return zstdReader{dec, window}, dec.Close, err
	}
	return buffered, func() {}, nil
}

// zstdReader tells a window that is too large from a stream that is broken.
type zstdReader struct {
	decoder *zstd.Decoder
	window  uint64
}

func (z zstdReader) Read(p []byte) (int, error) {
	n, err := z.decoder.Read(p)
	if !errors.Is(err, zstd.ErrWindowSizeExceeded) && !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return n, err
	}
	if z.window == forcedZstdWindow {
		return n, fmt.Errorf("its zstd window is over %s, so decompress it first", text.Bytes(forcedZstdWindow))
	}
	return n, errs.New(scan.ErrTooLarge, "it has over %s of zstd window to hold in memory", text.Bytes(maxZstdWindow))
}

// counter counts the zeros at the end of what has been read.
type counter struct {
	io.Reader
	zeros int
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	zeros := n - len(bytes.TrimRight(p[:n], "\x00"))
	if zeros < n {
		c.zeros = 0
	}
	c.zeros = min(c.zeros+zeros, endMarker)
	return n, err
}

type reader struct {
	tar      *tar.Reader
	tree     *Tree
	limits   scan.Limits
	put      object.Put
	phase    *progress.Phase
	splitter object.Splitter
	entries  int64
	bytes    int64
}

func (r *reader) entry(h *tar.Header) error {
	r.entries++
	h.Size = max(h.Size, 0) // only a file's has been checked
	if err := r.checkLimits(h); err != nil || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	r.phase.Add(1, h.Size)
	refuse := func(why string) error {
		return errs.New(errs.ErrInvalid, "its entry %.300s %s", text.Name(h.Name), why)
	}
	e := object.Entry{
		Perm: uint32(h.Mode & 0o7777), UID: uint32(h.Uid), GID: uint32(h.Gid),
		Mtime: sys.Nanos(h.ModTime.Unix(), int64(h.ModTime.Nanosecond())),
	}
	var twin *node
	switch h.Typeflag {
	case tar.TypeDir:
		e.Type = object.Folder
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		e.Type = object.File
		e.Size = h.Size
		e.Sparse = isSparse(h)
	case tar.TypeSymlink:
		if h.Linkname == "" || len(h.Linkname) > maxTarget {
			return refuse("is a symlink with no target, or too long a one")
		}
		e.Type = object.Symlink
		e.Perm = 0o777
		e.Target = strings.Clone(h.Linkname) // a substring would keep its whole header in memory
	case tar.TypeLink:
		twin = r.tree.find(h.Linkname)
		if twin == nil || twin.entry.Type == object.Folder {
			return refuse("is a hard link to no earlier file of the archive")
		}
		e = twin.entry
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		e = object.Entry{Type: object.Omitted, Reason: object.Special, Detail: "socket, pipe or device"}
	default:
		return refuse("is of an unknown type")
	}
	n, why := r.tree.add(h.Name, e, twin)
	if why != "" {
		return refuse(why)
	}
	if err := r.tooManyEntries(); err != nil { // now with the folders that its path implies
		return err
	}
	if err := r.pathsTooLong(); err != nil {
		return err
	}
	if n == nil || n.entry.Type != object.File || twin != nil {
		_, err := io.Copy(io.Discard, r.tar)
		return malformed(err)
	}
	var err error
	n.entry.ID, err = r.splitter.Split(stream{r.tar}, h.Size, r.put)
	return err
}

func (r *reader) tooManyEntries() error {
	if r.limits.Entries > 0 && max(r.entries, r.tree.size) > r.limits.Entries {
		return errs.New(scan.ErrTooLarge, "it has over %d entries", r.limits.Entries)
	}
	return nil
}

func (r *reader) pathsTooLong() error {
	// A header that repeats a path, or a folder that is only implied, does not add to
	// the allowance for paths.
	allowed := pathBytes + pathBytesEach*min(r.entries, r.tree.size)
	if r.limits != (scan.Limits{}) && r.tree.pathBytes > allowed {
		return errs.New(scan.ErrTooLarge, "it has over %s of paths and symlink targets", text.Bytes(allowed))
	}
	return nil
}

func (r *reader) checkLimits(h *tar.Header) error {
	r.bytes += min(h.Size, math.MaxInt64-r.bytes)
	if r.limits.NewBytes > 0 && r.bytes > r.limits.NewBytes {
		return errs.New(scan.ErrTooLarge, "it has over %s of content", text.Bytes(r.limits.NewBytes))
	}
	return r.tooManyEntries()
}

func isSparse(h *tar.Header) bool {
	for key := range h.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return h.Typeflag == tar.TypeGNUSparse
}

// stream is a source for a Splitter, which reads one without holes in order.
type stream struct{ io.Reader }

func (s stream) NextData(off int64) int64 { return off }

func (s stream) ReadAt(p []byte, _ int64) (int, error) {
	n, err := io.ReadFull(s.Reader, p)
	return n, malformed(err)
}
