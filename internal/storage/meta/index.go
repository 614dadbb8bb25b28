package meta

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/pack"
)

// Pack is a finished pack file.
type Pack struct {
	ID   ulid.ULID
	Size int64
	// Doomed marks a pack that collection has given up. Its objects are no
	// longer in the store, and its file may or may not be gone yet.
	Doomed bool
}

// Location is where an object's frame lies.
type Location struct {
	Pack           ulid.ULID
	Offset, Length int64
	pack.Member
}

// Weight returns how many of the pack's bytes the object accounts for.
func (at Location) Weight() int64 { return cmp.Or(int64(at.Share), at.Length) }

// IndexOf returns the places of a pack's items.
func IndexOf(id ulid.ULID, items []pack.Item) iter.Seq[Indexed] {
	return func(yield func(Indexed) bool) {
		for _, item := range items {
			if !yield(Indexed{item.ID, Location{id, item.Offset, item.Length, item.Member}}) {
				return
			}
		}
	}
}

// Indexed is an object and its place.
type Indexed struct {
	ID object.ID
	Location
}

// Locate looks an object up in the index. An entry counts only while its pack
// is listed and not doomed, so one small write drops a whole pack's objects.
func (tx *Tx) Locate(id object.ID) (Location, bool) {
	value, ok := tx.get(objects, id[:])
	if !ok {
		return Location{}, false
	}
	return tx.decodeLocation(value)
}

// Objects yields every object that Locate would find, in order.
func (tx *Tx) Objects() iter.Seq[Indexed] {
	return func(yield func(Indexed) bool) {
		for key, value := range tx.scan(objects, nil) {
			if at, ok := tx.decodeLocation(value); ok && !yield(Indexed{object.ID(key), at}) {
				return
			}
		}
	}
}

func (tx *Tx) decodeLocation(value []byte) (at Location, ok bool) {
	r := wire.NewReader(string(value))
	r.Fill(at.Pack[:])
	at.Offset = int64(r.Uint(math.MaxInt64 - pack.MaxFrame))
	at.Length = int64(r.Uint(pack.MaxFrame))
	if r.More() {
		at.Start = uint32(r.Uint(pack.BlockSize))
		at.Size = uint32(r.Uint(pack.BlockSize))
		at.Share = uint32(r.Uint(pack.BlockSize))
	}
	if r.Err() != nil {
		tx.corrupt(objects)
	}
	listed, known := tx.listed[at.Pack]
	if !known {
		value, found := tx.get(packs, at.Pack[:])
		listed = found && !decodePack(at.Pack, value).Doomed
		tx.listed[at.Pack] = listed
	}
	if !listed {
		return Location{}, false
	}
	return at, true
}

// bulk is how many new objects are worth filling pages well for.
const bulk = 4096

// Index records where objects lie, in place of any earlier copies.
type Index []Indexed

// Apply implements Change.
func (items Index) Apply(e Editor) {
	tx := e.tx
	// bbolt splits pages only at commit, so unsorted inserts take quadratic time.
	slices.SortStableFunc(items, func(a, b Indexed) int { return a.ID.Compare(b.ID) })
	if len(items) >= bulk {
		tx.open(objects).FillPercent = packedFill
	}
	for i := range items {
		item := &items[i]
		value := append(make([]byte, 0, 40), item.Pack[:]...)
		value = binary.AppendUvarint(value, uint64(item.Offset))
		value = binary.AppendUvarint(value, uint64(item.Length))
		if item.InBlock() {
			for _, n := range [...]uint32{item.Start, item.Size, item.Share} {
				value = binary.AppendUvarint(value, uint64(n))
			}
		}
		tx.put(objects, item.ID[:], value)
	}
}

// PutPack records a pack.
type PutPack Pack

// Apply implements Change.
func (c PutPack) Apply(e Editor) {
	e.tx.listed[c.ID] = !c.Doomed
	value := binary.AppendVarint(nil, c.Size)
	e.Put(packs, c.ID.Bytes(), wire.AppendFlags(value, c.Doomed))
}

// PutPacks returns a PutPack for each.
func PutPacks(all []Pack) []Change {
	changes := make([]Change, len(all))
	for i, p := range all {
		changes[i] = PutPack(p)
	}
	return changes
}

// DropPack forgets a pack whose file is gone.
type DropPack ulid.ULID

// Apply implements Change.
func (c DropPack) Apply(e Editor) {
	e.tx.listed[ulid.ULID(c)] = false
	e.Delete(packs, c[:])
}

func decodePack(id ulid.ULID, value []byte) Pack {
	r := wire.NewReader(string(value))
	p := Pack{ID: id, Size: r.Int()}
	r.Flags(&p.Doomed)
	return p
}

// Packs yields the packs, oldest first.
func (tx *Tx) Packs() iter.Seq[Pack] {
	return func(yield func(Pack) bool) {
		for key, value := range tx.scan(packs, nil) {
			if !yield(decodePack(ulid.ULID(key), value)) {
				return
			}
		}
	}
}
