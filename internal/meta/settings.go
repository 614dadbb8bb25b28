package meta

import "github.com/oklog/ulid/v2"

const (
	formatKey     = "format"
	generationKey = "generation"
)

// Format returns the database's copy of the format version.
func (tx *Tx) Format() int { return mustGetJSON[int](tx, settings, []byte(formatKey)) }

// SetFormat writes what Format returns.
func (tx *Tx) SetFormat(version int) { putJSON(tx, settings, []byte(formatKey), version) }

// Generation changes whenever the store may have lost an object. It is random,
// so it also tells stores apart, and survives no loss of the database.
func (tx *Tx) Generation() ulid.ULID {
	return mustGetJSON[ulid.ULID](tx, settings, []byte(generationKey))
}

// NewGeneration starts the next generation.
func (tx *Tx) NewGeneration() { putJSON(tx, settings, []byte(generationKey), NewID()) }
