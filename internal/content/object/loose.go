package object

import (
	"bytes"
	"context"
)

// Loose is objects in memory, which the store may not hold.
type Loose map[ID][]byte

// Put is a Put.
func (l Loose) Put(id ID, data []byte) error {
	l[id] = bytes.Clone(data)
	return nil
}

// AddFile takes content, and returns like as a file that has it.
func (l Loose) AddFile(like Entry, content []byte) Entry {
	id, _ := new(Splitter).Split(Bytes(content), int64(len(content)), l.Put) // neither side can fail
	return Entry{Type: File, Perm: like.Perm, UID: like.UID, GID: like.GID, Mtime: like.Mtime, ID: id, Size: int64(len(content))}
}

// Bytes returns content as a Source.
func Bytes(content []byte) Source { return inMemory{bytes.NewReader(content)} }

type inMemory struct{ *bytes.Reader }

func (inMemory) NextData(off int64) int64 { return off }

// Over returns a loader that has these objects too.
func (l Loose) Over(below Loader) Loader { return overlay{l, below} }

type overlay struct {
	loose Loose
	below Loader
}

func (o overlay) Locate(ctx context.Context, ids []ID) error { return o.below.Locate(ctx, ids) }

func (o overlay) Read(ctx context.Context, id ID, buf []byte) ([]byte, error) {
	if data, ok := o.loose[id]; ok {
		return append(buf[:0], data...), nil
	}
	return o.below.Read(ctx, id, buf)
}
