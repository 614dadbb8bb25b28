package meta

// Batch is one commit, as plain data. All of it takes effect, or none.
type Batch struct {
	// Updates change histories. They are applied first, and also copied into a pack,
	// from which a repair replays them.
	Updates []*Update
	// Changes are all else, in order. Only the database has them: to write a pack
	// for each would double the syncs of a rollback, or of a write to an agent's memory.
	Changes []Change
	// Restated is copied into the pack like Updates, but the database has it already.
	Restated []*Update
}

// Change is one write to the database. Each kind is a type, next to the records
// that it changes.
type Change interface {
	Apply(Editor)
}

// BatchOf returns a batch that changes no history.
func BatchOf(changes ...Change) Batch { return Batch{Changes: changes} }

// Empty reports whether there is nothing to commit.
func (b Batch) Empty() bool { return len(b.Updates)+len(b.Changes)+len(b.Restated) == 0 }

func (tx *Tx) apply(b Batch) {
	editor := Editor{tx.Records()}
	for _, u := range b.Updates {
		u.Apply(editor)
	}
	for _, change := range b.Changes {
		change.Apply(editor)
	}
}
