package meta

import (
	"slices"

	"github.com/oklog/ulid/v2"
)

// Intents returns every open intent, ancestors before descendants.
func (tx *Tx) Intents() []Intent { return allJSON[Intent](tx, intents) }

// Intent returns the open intent of the directory at path.
func (tx *Tx) Intent(path Text) (Intent, bool) { return getJSON[Intent](tx, intents, []byte(path)) }

// Logged returns the intent that the next undo reverses.
func (tx *Tx) Logged(dir ulid.ULID) (Intent, bool) { return getJSON[Intent](tx, undos, dir[:]) }

// Plan returns the encoded plan of an open or logged intent.
func (tx *Tx) Plan(id ulid.ULID) []byte {
	plan, ok := tx.get(plans, id[:])
	if !ok {
		tx.corrupt(plans)
	}
	return slices.Clone(plan)
}

// PutIntent opens an intent, or records its next phase.
type PutIntent Intent

// Apply implements Change.
func (c PutIntent) Apply(e Editor) { putJSON(e.tx, intents, []byte(c.Path), Intent(c)) }

// PutPlan records the encoded steps of an intent.
type PutPlan struct {
	Intent ulid.ULID
	Steps  []byte
}

// Apply implements Change.
func (c PutPlan) Apply(e Editor) { e.Put(plans, c.Intent.Bytes(), c.Steps) }

// DropIntent closes an intent and forgets its plan.
type DropIntent Intent

// Apply implements Change.
func (c DropIntent) Apply(e Editor) {
	e.Delete(intents, []byte(c.Path))
	e.Delete(plans, c.ID[:])
}

// MoveIntent gives the open intent of one path, if there is one, to another.
type MoveIntent struct{ From, To Text }

// Apply implements Change.
func (c MoveIntent) Apply(e Editor) {
	intent, open := e.tx.Intent(c.From)
	if !open {
		return
	}
	e.Delete(intents, []byte(c.From))
	intent.Path = c.To
	PutIntent(intent).Apply(e)
}

// LogIntent closes an intent and keeps it, with its plan, for the next undo.
type LogIntent struct {
	Dir    ulid.ULID
	Intent Intent
}

// Apply implements Change.
func (c LogIntent) Apply(e Editor) {
	// The logged intent is this very one if an earlier commit reported a failure but
	// took effect.
	if earlier, _ := e.tx.Logged(c.Dir); earlier.ID != c.Intent.ID {
		e.tx.dropLogged(c.Dir)
	}
	e.Delete(intents, []byte(c.Intent.Path))
	putJSON(e.tx, undos, c.Dir.Bytes(), c.Intent)
}

// dropLogged leaves a directory with nothing to undo.
func (tx *Tx) dropLogged(dir ulid.ULID) {
	if in, ok := tx.Logged(dir); ok {
		tx.delete(undos, dir[:])
		tx.delete(plans, in.ID[:])
	}
}
