package pack

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
)

const recordHeader = len(recordMagic) + 4

// Contents is what could be read from a pack.
type Contents struct {
	// Items are the objects whose bytes match their IDs.
	Items   []Item
	Records [][]byte
	// Sound says that every byte is as it was written.
	Sound bool
}

// Read checks a whole pack, and saves what it can from a damaged one.
func Read(id ulid.ULID, data []byte) Contents {
	var c Contents
	listed, recordsAt, indexed := readIndex(id, data)
	if !indexed {
		c.Items = findFrames(data)
		c.Records, _ = findRecords(id, data)
		return c
	}
	var buf []byte
	for _, item := range listed {
		var err error
		buf, err = DecodeFrame(data[item.Offset:][:item.Length], buf)
		if err == nil && object.Sum(buf) == item.ID {
			c.Items = append(c.Items, item)
		}
	}
	tail := data[recordsAt : len(data)-footerSize]
	var covered int
	c.Records, covered = findRecords(id, tail)
	c.Sound = len(c.Items) == len(listed) && covered == len(tail) && bytes.HasPrefix(data, []byte(magic))
	return c
}

func readIndex(id ulid.ULID, data []byte) (items []Item, recordsAt uint64, ok bool) {
	footerAt := len(data) - footerSize
	if footerAt < len(magic) {
		return nil, 0, false
	}
	indexAt := binary.LittleEndian.Uint64(data[footerAt:])
	recordsAt = binary.LittleEndian.Uint64(data[footerAt+8:])
	if indexAt > recordsAt || recordsAt > uint64(footerAt) {
		return nil, 0, false
	}
	index, ok := wire.Unseal(id[:], data[indexAt:recordsAt])
	r := wire.NewReader(string(index))
	next := int64(len(magic))
	for r.More() {
		item := Item{Offset: next}
		r.Fill(item.ID[:])
		item.Length = int64(r.Uint(MaxFrame))
		items = append(items, item)
		next += item.Length
	}
	return items, recordsAt, ok && r.Err() == nil && uint64(next) == indexAt
}

// findRecords returns the sound records anywhere in data, and how many bytes they take.
func findRecords(id ulid.ULID, data []byte) (records [][]byte, covered int) {
	for {
		at := bytes.Index(data, []byte(recordMagic))
		if at < 0 || at+recordHeader > len(data) {
			return records, covered
		}
		length := int(binary.LittleEndian.Uint32(data[at+len(recordMagic):]))
		data = data[at+len(recordMagic):]
		if length > len(data)-4 {
			continue
		}
		frame, ok := wire.Unseal(id[:], data[4:][:length])
		if record, err := DecodeFrame(frame, nil); ok && err == nil {
			records = append(records, record)
			covered = covered + recordHeader + length
			data = data[4+length:]
		}
	}
}

// findFrames does without the index: an object is named by its bytes, so even a
// frame that has rotted can only yield one that nothing refers to.
//
// Anything can look like a raw frame, so one is believed only right after
// another frame. Past a bad header, the search goes on from the next compressed
// frame.
func findFrames(data []byte) (items []Item) {
	var buf []byte
	expected := len(magic) // where the frame before says that the next one starts
	for at := len(magic); at < len(data); {
		if at != expected && data[at] != codecZstd {
			at++
			continue
		}
		h, err := readHeader(data[at:])
		end := at + h.length + h.payload
		if err != nil || end > len(data) {
			at++
			continue
		}
		if at == expected {
			expected = end
		}
		buf, err = DecodeFrame(data[at:end], buf)
		if err != nil {
			at++
			continue
		}
		items = append(items, Item{ID: object.Sum(buf), Offset: int64(at), Length: int64(end - at)})
		at = end
		expected = end
	}
	return items
}

// FrameBytes returns how many bytes all frames of a pack of that size take, going by its
// footer. It is negative if that cannot be read.
func FrameBytes(file io.ReaderAt, size int64) int64 {
	var indexAt [8]byte
	_, _ = file.ReadAt(indexAt[:], size-footerSize)
	return int64(binary.LittleEndian.Uint64(indexAt[:])) - int64(len(magic))
}
