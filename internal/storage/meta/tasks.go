package meta

import (
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
)

// Task is one call to a server.
type Task struct {
	// Scope stands for what the server may reach. No other server sees the task.
	Scope   string    `json:"scope"`
	ID      string    `json:"id"`
	Server  ulid.ULID `json:"server"`
	Version int64     `json:"version"`
	Updated time.Time `json:"updated"`
	Ended   bool      `json:"ended"`
	State   string    `json:"state"`
	Context string    `json:"context"`
}

func taskKey(scope, id string) []byte { return []byte(scope + "\x00" + id) }

// Task returns one task.
func (tx *Tx) Task(scope, id string) (Task, bool) {
	return getJSON[Task](tx, tasks, taskKey(scope, id))
}

// Tasks returns those of every scope, the latest updated first.
func (tx *Tx) Tasks() []Task {
	all := allJSON[Task](tx, tasks)
	slices.SortStableFunc(all, func(a, b Task) int { return b.Updated.Compare(a.Updated) })
	return all
}

// TaskBody returns a task as the A2A protocol has it, valid until tx ends. It is
// kept apart because it may be large, and a listing does not need it.
func (tx *Tx) TaskBody(t Task) []byte {
	body, _ := tx.get(taskBodies, taskKey(t.Scope, t.ID))
	return body
}

// PutTask writes what Task and TaskBody return.
func (tx *Tx) PutTask(t Task, body []byte) {
	putJSON(tx, tasks, taskKey(t.Scope, t.ID), t)
	tx.put(taskBodies, taskKey(t.Scope, t.ID), slices.Clip(body))
}

// DropTask forgets a task.
func (tx *Tx) DropTask(t Task) {
	tx.delete(tasks, taskKey(t.Scope, t.ID))
	tx.delete(taskBodies, taskKey(t.Scope, t.ID))
}
