package pack

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/wire"
)

const (
	magic      = "ckptpak1"
	footerSize = 8 + 8 // the offsets of the index and of the records
)

// Item is where one object's frame lies in a pack.
type Item struct {
	ID     object.ID
	Offset int64
	Length int64
}

// Writer writes one pack. After an error the pack is useless.
type Writer struct {
	out   *bufio.Writer
	size  int64
	items []Item
}

// NewWriter starts a pack on w.
func NewWriter(w io.Writer) *Writer {
	p := &Writer{out: bufio.NewWriterSize(w, 256<<10)}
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

// Add writes an object's frame.
func (p *Writer) Add(id object.ID, frame []byte) error {
	p.items = append(p.items, Item{ID: id, Offset: p.size, Length: int64(len(frame))})
	return p.write(frame)
}

// Finish writes the index, the records and the footer, and returns the index.
// The index and each record are sealed apart, so one's rot spares the others.
func (p *Writer) Finish(records [][]byte) ([]Item, error) {
	var tail []byte
	for _, item := range p.items {
		tail = binary.AppendUvarint(append(tail, item.ID[:]...), uint64(item.Length))
	}
	tail = wire.Seal([]byte(magic), tail)
	indexAt, recordsAt := p.size, p.size+int64(len(tail))
	for _, record := range records {
		tail = append(tail, recordMagic...)
		tail = binary.LittleEndian.AppendUint32(tail, uint32(len(record)+wire.SealSize))
		tail = append(tail, wire.Seal([]byte(recordMagic), record)...)
	}
	tail = binary.LittleEndian.AppendUint64(tail, uint64(indexAt))
	tail = binary.LittleEndian.AppendUint64(tail, uint64(recordsAt))
	_ = p.write(tail)
	return p.items, p.out.Flush()
}

const recordMagic = "ckptrec1"
