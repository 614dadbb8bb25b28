package prompts

import (
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
)

// revertsKept is how many reverts one prompt remembers.
const revertsKept = 64

// Revert says that a part of a turn has been dealt with.
type Revert struct {
	// Safety is the safety checkpoint of the revert, or of the latest undo in the row that followed it. The next undo names that.
	Safety ulid.ULID `json:"safety,omitzero"`
	// Undone says that an undo has put the turn's changes back.
	Undone bool `json:"undone,omitempty"`
	// Made is when it was made, and Steps counts the steps that the turn had by then.
	Made  time.Time `json:"made"`
	Steps int       `json:"steps"`
	// Paths are the paths that it was about, or none for all. It passed over Leave.
	Paths []meta.Text `json:"paths,omitempty"`
	Leave []meta.Text `json:"leave,omitempty"`
	// These say that it took the unsure changes, the files outside the directory, and git's state too.
	Unsure  bool `json:"unsure,omitempty"`
	Outside bool `json:"outside,omitempty"`
	Git     bool `json:"git,omitempty"`
}

// NoteRevert adds a revert to the prompt with that Place.
type NoteRevert struct {
	Dir   ulid.ULID
	Place uint64
	Revert
}

// Apply implements meta.Change.
func (c NoteRevert) Apply(e meta.Editor) {
	if p, found := table.Get(e.Records, key(c.Dir, c.Place)); found {
		p.Reverts = append(p.Reverts[max(len(p.Reverts)+1-revertsKept, 0):], c.Revert)
		table.Put(e, key(c.Dir, p.Place), p)
	}
}

// followUndo turns round each revert that an undo has taken back, or has made again. It also forgets each later revert that
// found nothing to change, since the undo may have brought that turn's changes back.
func followUndo(e meta.Editor, dir, undone, safety ulid.ULID) {
	isOutdated := func(r Revert) bool { return r.Safety.IsZero() && r.Made.After(undone.Timestamp()) }
	for _, p := range slices.Collect(table.Scan(e.Records, prefix(dir))) {
		noted := len(p.Reverts)
		p.Reverts = slices.DeleteFunc(p.Reverts, isOutdated)
		i := slices.IndexFunc(p.Reverts, func(r Revert) bool { return r.Safety == undone })
		if i >= 0 {
			p.Reverts[i].Safety = safety
			p.Reverts[i].Undone = !p.Reverts[i].Undone
		}
		if i >= 0 || len(p.Reverts) < noted {
			table.Put(e, key(dir, p.Place), p)
		}
	}
}
