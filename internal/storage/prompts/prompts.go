// Package prompts records the checkpoints at which an agent was given its prompts.
// Hooks write them, and a REF or a prune reads them.
package prompts

import (
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
)

// kept bounds how far "@prompt~N" reaches.
const kept = 100

const table = meta.Table[[]ulid.ULID](meta.Prompts)

// Of returns those of a directory, the latest first.
func Of(r meta.Records, dir ulid.ULID) []ulid.ULID {
	all, _ := table.Get(r, dir[:])
	return all
}

// Mark adds a prompt.
type Mark struct{ Dir, Checkpoint ulid.ULID }

// Apply implements meta.Change.
func (c Mark) Apply(e meta.Editor) {
	all := slices.Insert(Of(e.Records, c.Dir), 0, c.Checkpoint)
	table.Put(e, c.Dir.Bytes(), all[:min(len(all), kept)])
}
