package meta

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// Run is a guarded step that has begun and not ended.
type Run struct {
	ID         ulid.ULID `json:"id"`
	Dir        Text      `json:"dir"`
	Name       Text      `json:"name"`
	Checkpoint ulid.ULID `json:"checkpoint"`
	Started    time.Time `json:"started"`
	Memory     string    `json:"memory,omitempty"`
	Plan       ulid.ULID `json:"plan,omitzero"`
}

// Runs returns every open run, oldest first.
func (tx *Tx) Runs() []Run { return allJSON[Run](tx, runs) }

// PutRun opens a run.
func (tx *Tx) PutRun(run Run) { putJSON(tx, runs, run.ID.Bytes(), run) }

// KeepRun closes a run, if it is open, and keeps what it wrote to memory.
func (tx *Tx) KeepRun(id ulid.ULID) { tx.closeRun(id, false) }

// RollBackRun closes a run, if it is open, and puts back as they were its memory
// and the progress of the plans whose work goes with it.
func (tx *Tx) RollBackRun(id ulid.ULID) {
	if run, open := getJSON[Run](tx, runs, id[:]); open {
		tx.reopenSteps(run)
		tx.closeRun(id, true)
	}
}

// reopenSteps forgets that steps were finished in a run's directory since it
// began. A plan with an open step is spared: it resumes from that step's
// checkpoint, which has their work.
func (tx *Tx) reopenSteps(run Run) {
	open := tx.Runs()
	for _, p := range tx.AllProgress() {
		_, inside := vfs.Within(string(run.Dir), string(p.Dir))
		first := slices.IndexFunc(p.Done, func(done DoneStep) bool { return done.Finished.After(run.Started) })
		if inside && first >= 0 && !slices.ContainsFunc(open, func(r Run) bool { return r.Plan == p.ID }) {
			p.Done, p.State, p.Error = p.Done[:first], PlanFailed, "rolled back with "+run.Name
			tx.PutProgress(p)
		}
	}
}

func (tx *Tx) closeRun(id ulid.ULID, rollBack bool) {
	if _, open := tx.get(runs, id[:]); !open {
		return
	}
	tx.delete(runs, id[:])
	var keys, values [][]byte
	for key, value := range tx.scan(remembered, id[:]) {
		keys, values = append(keys, slices.Clone(key)), append(values, slices.Clone(value))
	}
	for i, key := range keys {
		// An enclosing run has remembered the key too, and no later.
		if existed := len(values[i]) > 0; rollBack {
			tx.writeMemory(key[len(id):], values[i][min(len(values[i]), 1):], existed)
		}
		tx.delete(remembered, key)
	}
}

func memoryKey(name, key string) []byte { return []byte(name + "\x00" + key) }

// Recall returns a copy of a value in an agent's memory.
func (tx *Tx) Recall(name, key string) ([]byte, bool) {
	value, ok := tx.get(memory, memoryKey(name, key))
	return slices.Clone(value), ok
}

// MemoryKeys returns an agent's keys in order.
func (tx *Tx) MemoryKeys(name string) []string {
	var keys []string
	prefix := memoryKey(name, "")
	for key := range tx.scan(memory, prefix) {
		keys = append(keys, string(key[len(prefix):]))
	}
	return keys
}

// Memorize sets a value, or removes it unless present. Each open run of that
// memory first remembers what the key held, if it has not yet.
func (tx *Tx) Memorize(name, key string, value []byte, present bool) {
	full := memoryKey(name, key)
	for _, run := range tx.Runs() {
		at := slices.Concat(run.ID[:], full)
		if _, known := tx.get(remembered, at); known || run.Memory != name {
			continue
		}
		var before []byte // empty if there was none, and else a marker and the value
		if old, ok := tx.get(memory, full); ok {
			before = append([]byte{1}, old...)
		}
		tx.put(remembered, at, before)
	}
	tx.writeMemory(full, slices.Clone(value), present)
}

func (tx *Tx) writeMemory(key, value []byte, present bool) {
	if present {
		tx.put(memory, key, value)
	} else {
		tx.delete(memory, key)
	}
}

// PlanFailed is the State of a plan that has ended with steps left to do.
const PlanFailed = "failed"

// Progress is how far a plan has come.
type Progress struct {
	ID      ulid.ULID  `json:"id"`
	Dir     Text       `json:"dir"`
	Name    Text       `json:"name"`
	File    Text       `json:"file,omitempty"`
	State   string     `json:"state"`
	Error   Text       `json:"error,omitempty"`
	Steps   int        `json:"steps"`
	Done    []DoneStep `json:"done,omitempty"`
	Started time.Time  `json:"started"`
}

// DoneStep is a finished step, and the checkpoint of its result.
type DoneStep struct {
	Name       Text      `json:"name"`
	Checkpoint ulid.ULID `json:"checkpoint"`
	Finished   time.Time `json:"finished"`
}

// AllProgress returns that of every plan, newest first.
func (tx *Tx) AllProgress() []Progress {
	all := allJSON[Progress](tx, progress)
	slices.SortFunc(all, func(a, b Progress) int { return b.Started.Compare(a.Started) })
	return all
}

// Progress returns that of one plan.
func (tx *Tx) Progress(id ulid.ULID) (Progress, bool) { return getJSON[Progress](tx, progress, id[:]) }

// PutProgress writes what Progress returns.
func (tx *Tx) PutProgress(p Progress) { putJSON(tx, progress, p.ID.Bytes(), p) }

// DropProgress forgets a plan.
func (tx *Tx) DropProgress(id ulid.ULID) { tx.delete(progress, id[:]) }

// MoveWork gives the runs and plans of one path to another.
func (tx *Tx) MoveWork(from, to Text) {
	for _, run := range tx.Runs() {
		if run.Dir == from {
			run.Dir = to
			tx.PutRun(run)
		}
	}
	for _, p := range tx.AllProgress() {
		if p.Dir != from {
			continue
		}
		if file, inside := vfs.Within(string(from), string(p.File)); inside {
			p.File = Text(filepath.Join(string(to), file))
		}
		p.Dir = to
		tx.PutProgress(p)
	}
}

// promptsKept bounds how far "@prompt~N" reaches.
const promptsKept = 100

// Prompts returns the checkpoints at which a directory's prompts were sent, the latest first.
func (tx *Tx) Prompts(dir ulid.ULID) []ulid.ULID {
	all, _ := getJSON[[]ulid.ULID](tx, prompts, dir[:])
	return all
}

// MarkPrompt adds to what Prompts returns for the checkpoint's directory.
func (tx *Tx) MarkPrompt(checkpoint ulid.ULID) {
	if cp, ok := tx.Checkpoint(checkpoint); ok {
		all := slices.Insert(tx.Prompts(cp.Dir), 0, checkpoint)
		putJSON(tx, prompts, cp.Dir.Bytes(), all[:min(len(all), promptsKept)])
	}
}
