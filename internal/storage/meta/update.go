package meta

import (
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
)

// Update is one change to a directory's history. It is applied to the database,
// and a copy ends a pack so that a lost database can be built again.
type Update struct {
	Dir     Dir                  `json:"dir"` // as it is afterwards
	Add     []Checkpoint         `json:"add,omitempty"`
	Discard []ulid.ULID          `json:"discard,omitempty"`
	Tag     map[string]ulid.ULID `json:"tag,omitempty"`
	Untag   []string             `json:"untag,omitempty"`
	// Parts marks one of that many updates that together, as a snapshot, restate
	// the whole history at this version. They make all earlier ones needless.
	Parts int `json:"parts,omitempty"`
	Part  int `json:"part,omitempty"`
	// Written orders two updates that have the same version. That happens if the first
	// was written to a pack but never reached the database.
	Written time.Time `json:"written"`
}

// Snapshot reports whether u is part of a snapshot.
func (u *Update) Snapshot() bool { return u.Parts > 0 }

// Next starts the update that follows d's last.
func (d Dir) Next() *Update {
	d.Version++
	d.MissingSince = time.Time{}
	return &Update{Dir: d}
}

// Ledger is a place that keeps histories: the database, or a repair's memory.
type Ledger interface {
	SetDir(dir Dir)
	Add(cp Checkpoint)
	Discard(id ulid.ULID)
	Untag(dir ulid.ULID, name string)
	Tag(dir ulid.ULID, name string, id ulid.ULID)
}

// Replay makes the update. A commit and a repair both come through here.
func (u *Update) Replay(l Ledger) {
	l.SetDir(u.Dir)
	for _, cp := range u.Add {
		l.Add(cp)
	}
	for _, id := range u.Discard {
		l.Discard(id)
	}
	for _, name := range u.Untag {
		l.Untag(u.Dir.ID, name)
	}
	for name, id := range u.Tag {
		l.Tag(u.Dir.ID, name, id)
	}
}

// Apply makes the update in the database.
func (u *Update) Apply(e Editor) {
	u.Replay(ledger{e.tx})
	if len(u.Discard) == 0 {
		return
	}
	// Without its safety checkpoint, a rollback cannot be undone.
	logged, ok := e.tx.Logged(u.Dir.ID)
	if ok && slices.Contains(u.Discard, logged.Safety) {
		e.tx.dropLogged(u.Dir.ID)
	}
}

// ledger is the database as a Ledger.
type ledger struct{ tx *Tx }

func (l ledger) SetDir(dir Dir) {
	old, known := getJSON[Dir](l.tx, dirs, dir.ID[:])
	if known && old.Path != dir.Path && old.Path != "" {
		l.tx.delete(paths, []byte(old.Path))
	}
	_, taken := l.tx.get(paths, []byte(dir.Path))
	if !taken && dir.Path != "" {
		putJSON(l.tx, paths, []byte(dir.Path), dir.ID)
	}
	putJSON(l.tx, dirs, dir.ID.Bytes(), dir)
}

func (l ledger) Add(cp Checkpoint) {
	key := numberKey(cp.Dir, cp.Number)
	putJSON(l.tx, checkpoints, key, cp)
	l.tx.put(ids, idKey(cp.ID), slices.Clone(key))
}

func (l ledger) Discard(id ulid.ULID) {
	if cp, ok := l.tx.Checkpoint(id); ok {
		l.tx.delete(checkpoints, numberKey(cp.Dir, cp.Number))
		l.tx.delete(ids, idKey(id))
		l.tx.delete(damaged, id[:])
	}
	l.tx.put(discarded, id.Bytes(), nil)
}

func (l ledger) Untag(dir ulid.ULID, name string) { l.tx.delete(tags, tagKey(dir, name)) }

func (l ledger) Tag(dir ulid.ULID, name string, id ulid.ULID) {
	putJSON(l.tx, tags, tagKey(dir, name), id)
}
