package runs

import (
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// planFailed is the State of a plan that has ended with steps left to do.
const planFailed = "failed"

// Progress is how far a plan has come.
type Progress struct {
	ID      ulid.ULID  `json:"id"`
	Dir     meta.Text  `json:"dir"`
	Name    meta.Text  `json:"name"`
	File    meta.Text  `json:"file,omitempty"`
	State   string     `json:"state"`
	Error   meta.Text  `json:"error,omitempty"`
	Steps   int        `json:"steps"`
	Done    []DoneStep `json:"done,omitempty"`
	Started time.Time  `json:"started"`
}

// DoneStep is a finished step, and the checkpoint of its result.
type DoneStep struct {
	Name       meta.Text `json:"name"`
	Checkpoint ulid.ULID `json:"checkpoint"`
	Finished   time.Time `json:"finished"`
}

const progressTable = meta.Table[Progress](meta.Progress)

// Plans returns the progress of every plan, newest first.
func Plans(r meta.Records) []Progress {
	all := progressTable.All(r)
	slices.SortFunc(all, func(a, b Progress) int { return b.Started.Compare(a.Started) })
	return all
}

// Plan returns the progress of one plan.
func Plan(r meta.Records, id ulid.ULID) (Progress, bool) { return progressTable.Get(r, id[:]) }

// PutProgress writes what Plan returns.
type PutProgress Progress

// Apply implements meta.Change.
func (c PutProgress) Apply(e meta.Editor) { progressTable.Put(e, c.ID.Bytes(), Progress(c)) }

// DropPlan forgets a plan.
type DropPlan ulid.ULID

// Apply implements meta.Change.
func (c DropPlan) Apply(e meta.Editor) { progressTable.Delete(e, c[:]) }

// reopenSteps forgets that steps were finished in a run's directory since it
// began. A plan with an open step is spared: it resumes from that step's
// checkpoint, which has their work.
func reopenSteps(e meta.Editor, run Run) {
	open := All(e.Records)
	for _, p := range Plans(e.Records) {
		_, inside := vfs.Within(string(run.Dir), string(p.Dir))
		first := slices.IndexFunc(p.Done, func(done DoneStep) bool { return done.Finished.After(run.Started) })
		hasOpenStep := slices.ContainsFunc(open, func(r Run) bool { return r.Plan == p.ID })
		if !inside || first < 0 || hasOpenStep {
			continue
		}
		p.Done = p.Done[:first]
		p.State = planFailed
		p.Error = "rolled back with " + run.Name
		PutProgress(p).Apply(e)
	}
}
