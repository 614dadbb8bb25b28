package runs

import (
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
)

func memoryKey(name, key string) []byte { return []byte(name + "\x00" + key) }

// Recall returns a copy of a value in an agent's memory.
func Recall(r meta.Records, name, key string) ([]byte, bool) {
	value, ok := r.Get(meta.Memory, memoryKey(name, key))
	return slices.Clone(value), ok
}

// MemoryKeys returns an agent's keys in order.
func MemoryKeys(r meta.Records, name string) []string {
	var keys []string
	prefix := memoryKey(name, "")
	for key := range r.Scan(meta.Memory, prefix) {
		keys = append(keys, string(key[len(prefix):]))
	}
	return keys
}

// Memorize sets a value, or removes it unless Present. Each open run of that
// memory first remembers what the key held, if it has not yet.
type Memorize struct {
	Memory, Key string
	Value       []byte
	Present     bool
}

// Apply implements meta.Change.
func (c Memorize) Apply(e meta.Editor) {
	key := memoryKey(c.Memory, c.Key)
	for _, run := range All(e.Records) {
		if run.Memory == c.Memory {
			remember(e, run.ID, key)
		}
	}
	cell{key: key, value: slices.Clone(c.Value), present: c.Present}.write(e)
}

// cell is the state of one key of a memory.
type cell struct {
	key, value []byte
	present    bool
}

func (c cell) write(e meta.Editor) {
	if c.present {
		e.Put(meta.Memory, c.key, c.value)
	} else {
		e.Delete(meta.Memory, c.key)
	}
}

// remember notes what a key holds: nothing if it has no value, and else a marker and the value.
func remember(e meta.Editor, run ulid.ULID, key []byte) {
	at := slices.Concat(run[:], key)
	if _, known := e.Get(meta.Remembered, at); known {
		return
	}
	var note []byte
	if value, present := e.Get(meta.Memory, key); present {
		note = append([]byte{1}, value...)
	}
	e.Put(meta.Remembered, at, note)
}

// takeRemembered removes a run's notes, and returns what they say.
func takeRemembered(e meta.Editor, run ulid.ULID) []cell {
	var cells []cell
	for at, note := range e.Scan(meta.Remembered, run[:]) {
		c := cell{key: slices.Clone(at[len(run):]), present: len(note) > 0}
		if c.present {
			c.value = slices.Clone(note[1:])
		}
		cells = append(cells, c)
	}
	for _, c := range cells {
		e.Delete(meta.Remembered, slices.Concat(run[:], c.key))
	}
	return cells
}
