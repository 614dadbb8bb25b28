package meta

import (
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/content/object"
)

// maxLacking bounds how many lost objects a mark names.
const maxLacking = 256

// MarkDamaged records the objects that a checkpoint lacks. With none, it clears
// the mark.
func (tx *Tx) MarkDamaged(id ulid.ULID, lacking []object.ID) {
	if len(lacking) == 0 {
		tx.delete(damaged, id[:])
		return
	}
	var value []byte
	if len(lacking) <= maxLacking {
		for _, lost := range lacking {
			value = append(value, lost[:]...)
		}
	}
	tx.put(damaged, id.Bytes(), value)
}

// MarkedDamaged reports whether a checkpoint has a mark.
func (tx *Tx) MarkedDamaged(id ulid.ULID) bool {
	_, marked := tx.get(damaged, id[:])
	return marked
}

// StillDamaged reports whether a checkpoint has a mark that later checkpoints
// have not made void by storing all that it lacked. One that lacked very much
// counts as damaged until the next collection looks again.
func (tx *Tx) StillDamaged(id ulid.ULID) bool {
	value, marked := tx.get(damaged, id[:])
	for lost := range slices.Chunk(value, len(object.ID{})) {
		if _, healed := tx.Locate(object.ID(lost)); !healed {
			return true
		}
	}
	return marked && len(value) == 0
}
