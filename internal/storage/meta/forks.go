package meta

import "github.com/oklog/ulid/v2"

// forkPrefix starts the key of each fork among the settings.
const forkPrefix = "fork/"

// Fork is where a directory was copied from.
type Fork struct {
	ID   ulid.ULID `json:"id"`
	Path Text      `json:"path"`
	// Identity tells the copy from another directory that has since taken its path.
	Identity string    `json:"identity,omitempty"`
	Source   ulid.ULID `json:"source"`
	// Lacks are the paths that could not be copied, and so must not count as removed.
	Lacks []Text `json:"lacks,omitempty"`
}

// Forks returns every fork on record.
func (tx *Tx) Forks() (all []Fork) {
	for _, value := range tx.scan(settings, []byte(forkPrefix)) {
		all = append(all, decodeJSON[Fork](tx, settings, value))
	}
	return all
}

// PutFork records a fork, in place of any earlier one at its path.
type PutFork Fork

// Apply implements Change.
func (c PutFork) Apply(e Editor) { putJSON(e.tx, settings, []byte(forkPrefix+c.Path), Fork(c)) }

// DropFork forgets the fork at a path.
type DropFork Text

// Apply implements Change.
func (c DropFork) Apply(e Editor) { e.Delete(settings, []byte(forkPrefix+c)) }
