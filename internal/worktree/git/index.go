package git

import (
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/ckpt/ckpt/internal/base/wire"
)

// IndexEntry is what an index says of one path, apart from the stat of its file.
type IndexEntry struct {
	Path   string
	Mode   uint32
	Object string // as bytes
	Flags  uint32 // its stage, and marks such as intent-to-add
}

// ErrIndex is the error of an index that cannot be read.
var ErrIndex = errors.New("git's index is malformed, or of an unknown version")

// Index is what is staged.
type Index struct {
	Entries []IndexEntry
	// Trees are those that git remembers to have made of the entries, as bytes.
	Trees []string
}

// ReadIndex decodes an index of version 2 to 4, as gitformat-index(5) describes it. For a split
// one, it gets the shared part by its file's name. An index may be large, so the result points into data and the shared part,
// and neither may be changed afterwards.
func ReadIndex(data []byte, hashSize int, shared func(name string) ([]byte, error)) (Index, error) {
	index, link, err := decodeIndex(data, hashSize)
	if err != nil || len(link) < hashSize || strings.Trim(link[:hashSize], "\x00") == "" {
		return index, err
	}
	data, err = shared("sharedindex." + hex.EncodeToString([]byte(link[:hashSize])))
	if err != nil {
		return Index{}, err
	}
	base, _, err := decodeIndex(data, hashSize)
	if err != nil {
		return Index{}, err
	}
	index.Entries, err = joinSplit(base.Entries, index.Entries, link[hashSize:])
	return index, err
}

// decodeIndex also returns the extension that links to a shared index, if there is one.
func decodeIndex(data []byte, hashSize int) (index Index, link string, err error) {
	r := wire.NewReader(unsafe.String(unsafe.SliceData(data), max(len(data)-hashSize, 0)))
	r.Require(r.Take(4) == "DIRC")
	version := r.BigEndian(4)
	count := r.BigEndian(4)
	r.Require(version >= 2 && version <= 4)
	const shortestEntry = 64
	index.Entries = slices.Grow(index.Entries, int(min(count, uint64(len(data)/shortestEntry))))
	var last IndexEntry
	for ; count > 0 && r.Err() == nil; count-- {
		last = decodeEntry(&r, version, hashSize, last.Path)
		index.Entries = append(index.Entries, last)
	}
	for r.More() {
		name := r.Take(4)
		body := r.Take(r.BigEndian(4))
		switch name {
		case "link":
			link = body
		case "TREE":
			index.Trees = decodeTrees(body, hashSize)
		}
	}
	if r.Err() != nil {
		return Index{}, "", ErrIndex
	}
	return index, link, nil
}

// decodeTrees reads records of a name, a line of two counts and, unless the first of those is
// negative, an object.
func decodeTrees(body string, hashSize int) (trees []string) {
	for r := wire.NewReader(body); r.More(); {
		r.Take(uint64(strings.IndexByte(r.Rest(), 0)))
		counts := r.Take(uint64(strings.IndexByte(r.Rest(), '\n')))
		r.Byte()
		if !strings.HasPrefix(counts, "\x00-") {
			trees = append(trees, r.Take(uint64(hashSize)))
		}
	}
	return trees
}

func decodeEntry(r *wire.Reader, version uint64, hashSize int, previous string) IndexEntry {
	const (
		extended   = 0x4000
		nameLength = 0x0fff
	)
	start := len(r.Rest())
	var e IndexEntry
	r.Take(24) // times, device and inode
	e.Mode = uint32(r.BigEndian(4))
	r.Take(12) // owner and size
	e.Object = r.Take(uint64(hashSize))
	flags := r.BigEndian(2)
	e.Flags = uint32(flags &^ (extended | nameLength))
	if flags&extended != 0 {
		e.Flags |= uint32(r.BigEndian(2)) << 16
	}
	if version == 4 {
		drop := r.GitVarint()
		r.Require(drop <= uint64(len(previous)))
		e.Path = previous[:len(previous)-int(min(drop, uint64(len(previous))))]
	}
	e.Path += r.Take(uint64(strings.IndexByte(r.Rest(), 0)))
	padding := 1
	if version < 4 {
		padding = 8 - (start-len(r.Rest()))%8
	}
	r.Take(uint64(padding))
	return e
}

// joinSplit lays a split index's own entries over the shared ones. Two bitmaps say which of those
// are deleted, and which are replaced by its first entries.
func joinSplit(base, own []IndexEntry, bitmaps string) ([]IndexEntry, error) {
	r := wire.NewReader(bitmaps)
	var deleted, replaced []bool
	if r.More() {
		deleted = readBitmap(&r, len(base))
		replaced = readBitmap(&r, len(base))
	}
	var all []IndexEntry
	for i, e := range base {
		if i < len(replaced) && replaced[i] && len(own) > 0 {
			own[0].Path = e.Path
			e = own[0]
			own = own[1:]
		}
		if i >= len(deleted) || !deleted[i] {
			all = append(all, e)
		}
	}
	if r.Err() != nil {
		return nil, ErrIndex
	}
	all = append(all, own...)
	slices.SortStableFunc(all, func(a, b IndexEntry) int { return strings.Compare(a.Path, b.Path) })
	return all, nil
}

// readBitmap returns about the first limit bits of an EWAH bitmap. Each marker word tells of a
// run of words whose bits are all alike, and of how many plain words follow.
func readBitmap(r *wire.Reader, limit int) (bits []bool) {
	r.Take(4)
	words := wire.NewReader(r.Take(8 * r.BigEndian(4)))
	r.Take(4)
	for words.More() {
		marker := words.BigEndian(8)
		for n := 64 * (marker >> 1 & math.MaxUint32); n > 0 && len(bits) < limit; n-- {
			bits = append(bits, marker&1 != 0)
		}
		for n := marker >> 33; n > 0 && words.More(); n-- {
			word := words.BigEndian(8)
			for i := range 64 {
				bits = append(bits, word>>i&1 != 0)
			}
		}
	}
	return bits
}
