package pack

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
)

const (
	magic       = "ckptpak1"
	recordMagic = "ckptrec1"
	footerSize  = 8 + 8 // the offsets of the index and of the records
)

// Item is where one object's frame lies in a pack.
type Item struct {
	ID     object.ID
	Offset int64
	Length int64
	Member
}

// Writer writes one pack. After an error the pack is useless.
type Writer struct {
	id    ulid.ULID
	out   *bufio.Writer
	size  int64
	items []Item
}

// NewWriter starts a pack on w. Its seals depend on its ID, so that the pack of
// another store, saved as a file's content, never passes for part of this one.
func NewWriter(id ulid.ULID, w io.Writer) *Writer {
	p := &Writer{id: id, out: bufio.NewWriterSize(w, 256<<10)}
	_ = p.write([]byte(magic)) // bufio repeats an error at every later call
	return p
}

func (p *Writer) write(b []byte) error {
	p.size += int64(len(b))
	_, err := p.out.Write(b)
	return err
}

// Size returns the bytes written so far.
func (p *Writer) Size() int64 { return p.size }

// Add writes a frame, and gives the items in it their place.
func (p *Writer) Add(frame []byte, items ...Item) error {
	for _, item := range items {
		item.Offset = p.size
		item.Length = int64(len(frame))
		p.items = append(p.items, item)
	}
	return p.write(frame)
}

// Finish writes the index, the records and the footer, and returns the index.
// The index and each record are sealed apart, so one's rot spares the others.
func (p *Writer) Finish(records [][]byte) ([]Item, error) {
	tail := make([]byte, 0, len(p.items)*(len(object.ID{})+binary.MaxVarintLen32))
	for i, item := range p.items {
		if i > 0 && item.Offset == p.items[i-1].Offset {
			item.Length = 0 // it shares the frame before it
		}
		tail = binary.AppendUvarint(append(tail, item.ID[:]...), uint64(item.Length))
	}
	tail = wire.Seal(p.id[:], tail)
	indexAt := p.size
	recordsAt := p.size + int64(len(tail))
	for _, record := range records {
		sealed := wire.Seal(p.id[:], AppendFrame(nil, record))
		tail = binary.LittleEndian.AppendUint32(append(tail, recordMagic...), uint32(len(sealed)))
		tail = append(tail, sealed...)
	}
	tail = binary.LittleEndian.AppendUint64(tail, uint64(indexAt))
	tail = binary.LittleEndian.AppendUint64(tail, uint64(recordsAt))
	_ = p.write(tail)
	return p.items, p.out.Flush()
}
