package meta

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"runtime/debug"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/storage/boltfile"
)

// Salvaged is the sound records of a database that may be damaged, less the
// index, which packs can give again.
type Salvaged struct {
	records map[bucket]map[string][]byte
	stale   bool
}

// Salvage reads what it can. A missing database has nothing.
func (db DB) Salvage() (s *Salvaged, err error) {
	s = &Salvaged{records: make(map[bucket]map[string][]byte)}
	for _, b := range buckets {
		s.records[b] = make(map[string][]byte)
	}
	file, err := os.Open(db.store.Database())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		// A bad sector only ends the search. A bug must not pass for its end.
		if explained := explainPanic(cause); !errors.Is(explained, errs.ErrDamaged) {
			err = explained
		}
	}()
	return s, boltfile.Map(file, func(f *boltfile.File) error {
		s.stale = f.Stale
		f.Salvage(func(name string, key, sealed []byte) {
			b := bucket(name)
			if value, ok := wire.Unseal(key, sealed); ok && b != objects && s.records[b] != nil {
				s.records[b][string(key)] = slices.Clone(value)
			}
		})
		return nil
	})
}

func salvagedJSON[V any](s *Salvaged, b bucket) map[string]V {
	values := make(map[string]V)
	for key, value := range s.records[b] {
		var v V
		if json.Unmarshal(value, &v) == nil {
			values[key] = v
		}
	}
	return values
}

// Format returns the format version, or zero if that is lost.
func (s *Salvaged) Format() int { return salvagedJSON[int](s, settings)[formatKey] }

// Histories returns what is known of each directory, as one update.
func (s *Salvaged) Histories() []*Update {
	byDir := make(map[ulid.ULID]*Update)
	var all []*Update
	for _, dir := range salvagedJSON[Dir](s, dirs) {
		byDir[dir.ID] = &Update{Dir: dir, Tag: make(map[string]ulid.ULID)}
		all = append(all, byDir[dir.ID])
	}
	for _, cp := range salvagedJSON[Checkpoint](s, checkpoints) {
		if u := byDir[cp.Dir]; u != nil {
			u.Add = append(u.Add, cp)
		}
	}
	for key, id := range salvagedJSON[ulid.ULID](s, tags) {
		var dir ulid.ULID
		if n := copy(dir[:], key); byDir[dir] != nil {
			byDir[dir].Tag[key[n:]] = id
		}
	}
	return all
}

// CarryOver copies to a new database, which has its histories already, what no
// pack has a copy of. It returns the open intents that are beyond saving.
func (s *Salvaged) CarryOver(tx *Tx) (lost []Intent) {
	if policy, ok := salvagedJSON[Policy](s, settings)[policyKey]; ok {
		tx.SetPolicy(policy)
	}
	for _, b := range []bucket{memory, runs, remembered, progress, tasks, taskBodies, prompts} {
		for _, key := range slices.Sorted(maps.Keys(s.records[b])) {
			tx.put(b, []byte(key), s.records[b][key])
		}
	}
	exists := func(id ulid.ULID) bool {
		_, ok := tx.Checkpoint(id)
		return ok || id.IsZero()
	}
	withPlan := func(in Intent) bool {
		plan, ok := s.records[plans][string(in.ID[:])]
		if ok {
			tx.PutPlan(in.ID, plan)
		}
		return ok
	}
	for _, in := range salvagedJSON[Intent](s, intents) {
		if !exists(in.Target) || !exists(in.Safety) || !withPlan(in) {
			lost = append(lost, in)
			continue
		}
		if s.stale {
			// The lost commit may be the one after which files began to change.
			in.Phase = Applying
		}
		tx.PutIntent(in)
	}
	for dir, in := range salvagedJSON[Intent](s, undos) {
		if exists(in.Safety) && withPlan(in) {
			putJSON(tx, undos, []byte(dir), in)
		}
	}
	return lost
}
