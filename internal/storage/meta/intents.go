package meta

import (
	"slices"

	"github.com/oklog/ulid/v2"
)

// Intents returns every open intent, ancestors before descendants.
func (tx *Tx) Intents() []Intent { return allJSON[Intent](tx, intents) }

// Pinned returns the checkpoints that unfinished operations need.
func (tx *Tx) Pinned() map[ulid.ULID]bool {
	pinned := make(map[ulid.ULID]bool)
	for _, in := range tx.Intents() {
		pinned[in.Target], pinned[in.Safety] = true, true
		for _, id := range in.Sources {
			pinned[id] = true
		}
	}
	for _, run := range tx.Runs() {
		pinned[run.Checkpoint] = true
	}
	return pinned
}

// Intent returns the open intent of the directory at path.
func (tx *Tx) Intent(path Text) (Intent, bool) { return getJSON[Intent](tx, intents, []byte(path)) }

// PutIntent opens an intent, or records its next phase.
func (tx *Tx) PutIntent(in Intent) { putJSON(tx, intents, []byte(in.Path), in) }

// DropIntent closes an intent and forgets its plan.
func (tx *Tx) DropIntent(in Intent) {
	tx.delete(intents, []byte(in.Path))
	tx.delete(plans, in.ID[:])
}

// MoveIntent gives the open intent of one path, if there is one, to another.
func (tx *Tx) MoveIntent(from, to Text) {
	if in, ok := tx.Intent(from); ok {
		tx.delete(intents, []byte(from))
		in.Path = to
		tx.PutIntent(in)
	}
}

// Plan returns the encoded plan of an open or logged intent.
func (tx *Tx) Plan(id ulid.ULID) []byte {
	plan, ok := tx.get(plans, id[:])
	if !ok {
		tx.corrupt(plans)
	}
	return slices.Clone(plan)
}

// PutPlan takes plan over.
func (tx *Tx) PutPlan(id ulid.ULID, plan []byte) { tx.put(plans, id.Bytes(), plan) }

// LogIntent closes an intent and keeps it, with its plan, for the next undo.
func (tx *Tx) LogIntent(dir ulid.ULID, in Intent) {
	if earlier, _ := tx.Logged(dir); earlier.ID != in.ID { // else a failed commit took effect
		tx.DropLogged(dir)
	}
	tx.delete(intents, []byte(in.Path))
	putJSON(tx, undos, dir.Bytes(), in)
}

// Logged returns the intent that the next undo reverses.
func (tx *Tx) Logged(dir ulid.ULID) (Intent, bool) { return getJSON[Intent](tx, undos, dir[:]) }

// DropLogged leaves a directory with nothing to undo.
func (tx *Tx) DropLogged(dir ulid.ULID) {
	if in, ok := tx.Logged(dir); ok {
		tx.delete(undos, dir[:])
		tx.delete(plans, in.ID[:])
	}
}
