package apply

import (
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// written is a displaced file that someone may have open for writing.
type written struct {
	path    string
	file    sys.FileID
	writers sys.Writers
}

// noteWriters returns a scan.Reader's OnWriters for the old entry of a step.
func (j *Job) noteWriters(i int) func(sys.FileID, sys.Writers) {
	return func(file sys.FileID, writers sys.Writers) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.written = append(j.written, written{j.steps[i].Path, file, writers})
	}
}

// stillWritten returns the paths whose old file is gone but still open for writing, and by whom.
// Where the file has stayed, it adds the writer to the note that says so.
func (j *Job) stillWritten() (notes []plan.Note) {
	if len(j.written) == 0 {
		return nil
	}
	files := make([]sys.FileID, len(j.written))
	for i, w := range j.written {
		files[i] = w.file
	}
	holders := sys.Holders(files...)
	for _, w := range j.written {
		writers := slices.DeleteFunc(holders[w.file], func(h sys.Holder) bool { return !h.Writes })
		if len(writers) == 0 && w.writers == sys.SomeWriters {
			writers = []sys.Holder{{}}
		}
		if len(writers) == 0 {
			continue
		}
		if left := slices.IndexFunc(j.notes, func(n plan.Note) bool { return n.Path == w.path }); left >= 0 && j.steps.Find(w.path).Idle {
			j.notes[left].Reason += "; " + writers[0].String() + " writes to it"
			continue
		}
		notes = append(notes, plan.Note{Path: w.path, Reason: writers[0].String()})
	}
	slices.SortFunc(notes, func(a, b plan.Note) int { return object.ComparePaths(a.Path, b.Path) })
	return notes
}
