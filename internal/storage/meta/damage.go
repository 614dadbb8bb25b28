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
type MarkDamaged struct {
	Checkpoint ulid.ULID
	Lacking    []object.ID
}

// Apply implements Change.
func (c MarkDamaged) Apply(e Editor) {
	if len(c.Lacking) == 0 {
		e.Delete(damaged, c.Checkpoint[:])
		return
	}
	var value []byte
	if len(c.Lacking) <= maxLacking {
		for _, lost := range c.Lacking {
			value = append(value, lost[:]...)
		}
	}
	e.Put(damaged, c.Checkpoint.Bytes(), value)
}

// MarkedDamaged reports whether a checkpoint has a mark.
func (tx *Tx) MarkedDamaged(id ulid.ULID) bool {
	_, marked := tx.get(damaged, id[:])
	return marked
}

// StillDamaged reports whether a checkpoint is marked as damaged, and still lacks
// something: a later checkpoint may have stored the lost objects again. One that lacked
// more than maxLacking counts as damaged until the next collection looks again.
func (tx *Tx) StillDamaged(id ulid.ULID) bool {
	value, marked := tx.get(damaged, id[:])
	for lost := range slices.Chunk(value, len(object.ID{})) {
		if _, healed := tx.Locate(object.ID(lost)); !healed {
			return true
		}
	}
	return marked && len(value) == 0
}
