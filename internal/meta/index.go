package meta

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/pack"
	"github.com/ckpt/ckpt/internal/wire"
)

// Pack is a finished pack file.
type Pack struct {
	ID   ulid.ULID
	Size int64
}

// Location is where an object's frame lies.
type Location struct {
	Pack           ulid.ULID
	Offset, Length int64
}

// Indexed is an object and its place.
type Indexed struct {
	ID object.ID
	Location
}

// Locate looks an object up in the index.
func (tx *Tx) Locate(id object.ID) (Location, bool) {
	value, ok := tx.get(objects, id[:])
	if !ok {
		return Location{}, false
	}
	return tx.decodeLocation(value), true
}

func (tx *Tx) decodeLocation(value []byte) (at Location) {
	r := wire.NewReader(string(value))
	r.Fill(at.Pack[:])
	at.Offset, at.Length = int64(r.Uint(math.MaxInt64-pack.MaxFrame)), int64(r.Uint(pack.MaxFrame))
	if r.Err() != nil {
		tx.corrupt(objects)
	}
	return at
}

// Index records where objects lie, in place of any earlier copies.
func (tx *Tx) Index(items []Indexed) {
	// bbolt splits pages only at commit, so unsorted inserts take quadratic time.
	slices.SortStableFunc(items, func(a, b Indexed) int { return a.ID.Compare(b.ID) })
	for i := range items {
		item := &items[i]
		value := append(make([]byte, 0, 32), item.Pack[:]...)
		value = binary.AppendUvarint(value, uint64(item.Offset))
		tx.put(objects, item.ID[:], binary.AppendUvarint(value, uint64(item.Length)))
	}
}

// PutPack records a pack.
func (tx *Tx) PutPack(p Pack) {
	tx.put(packs, p.ID.Bytes(), binary.AppendUvarint(nil, uint64(p.Size)))
}

// HasPack reports whether a pack is recorded.
func (tx *Tx) HasPack(id ulid.ULID) bool {
	_, ok := tx.get(packs, id[:])
	return ok
}

// Packs returns the oldest packs, up to limit.
func (tx *Tx) Packs(limit int) []Pack {
	var found []Pack
	for key, value := range tx.scan(packs, nil) {
		if len(found) == limit {
			break
		}
		size, _ := binary.Uvarint(value)
		found = append(found, Pack{ID: ulid.ULID(key), Size: int64(size)})
	}
	return found
}
