package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/engine"
	"github.com/ckpt/ckpt/internal/errs"
	"github.com/ckpt/ckpt/internal/layout"
	"github.com/ckpt/ckpt/internal/meta"
	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/progress"
	"github.com/ckpt/ckpt/internal/reach"
	"github.com/ckpt/ckpt/internal/vfs"
	"github.com/ckpt/ckpt/store"
	"github.com/ckpt/ckpt/store/remote/internal/bucket"
)

// maxPacksNamed bounds a record's hint. Past it, a pull reads every index.
const maxPacksNamed = 256

// PushResult says what a push did.
type PushResult struct {
	// Checkpoints are those asked for, oldest first. All are on the remote now.
	Checkpoints []store.Checkpoint `json:"checkpoints"`
	// Added counts those that it lacked.
	Added int `json:"added"`
	// Bytes is what was sent.
	Bytes     int64    `json:"bytes"`
	Encrypted bool     `json:"encrypted"`
	Warnings  []string `json:"warnings,omitempty"`
}

// Push copies checkpoints of any directories to the remote, with their tags. It
// sends what they need and the remote lacks, and nothing else. A tag that names
// another checkpoint there is moved.
//
// Without recipients it refuses, with [ErrEncrypted], a remote on which all is encrypted.
func (r *Remote) Push(ctx context.Context, st *store.Store, ids ...ulid.ULID) (PushResult, error) {
	ctx, stop := progress.Watch(ctx)
	defer stop()
	p := &push{Remote: r, engine: (*engine.Engine)(st)}
	p.res = PushResult{Checkpoints: []store.Checkpoint{}, Encrypted: len(r.keys.recipients) > 0}
	if err := p.run(ctx, ids); err != nil {
		return PushResult{}, r.failed("push to", err)
	}
	p.res.Bytes = p.sent.Load()
	return p.res, nil
}

type push struct {
	*Remote
	engine *engine.Engine
	res    PushResult
	sent   atomic.Int64

	unmade  bool                 // the remote has no version file
	present map[ulid.ULID][]file // its records
	index   *index

	records []*record
	packs   map[ulid.ULID]bool // that have what they need
	// What the remote lacks. Trees and lists go apart from the content of files,
	// since a pull needs them first.
	structure, content []object.ID
	objects            *engine.Reader
}

func (p *push) run(ctx context.Context, ids []ulid.ULID) error {
	if err := p.survey(ctx); err != nil {
		return err
	}
	// The store is held only for this, and never while the network is waited for.
	if err := p.engine.Do(ctx, func(ctx context.Context, s *engine.Session) error { return p.gather(ctx, s, ids) }); err != nil {
		return err
	}
	defer p.objects.ClosePacks()
	if p.unmade {
		if err := p.bucket.Put(ctx, versionFile, fmt.Appendf(nil, versionLine, version)); err != nil {
			return err
		}
	}
	if folder, ok := p.bucket.(bucket.Folder); ok { // before anything is built on it
		if err := folder.Settle("", indexesFolder, tagsFolder, recordsFolder); err != nil {
			return err
		}
	}
	if err := p.sendObjects(ctx); err != nil {
		return err
	}
	if err := p.sendTags(ctx); err != nil {
		return err
	}
	return p.sendRecords(ctx)
}

// survey finds out what the remote has.
func (p *push) survey(ctx context.Context) (err error) {
	progress.Begin(ctx, "listing", 0, 0)
	if _, inside := vfs.Within(p.engine.Path(), p.location); inside {
		return errs.New(errs.ErrInvalid, "it is part of the store")
	}
	err = p.checkVersion(ctx)
	if p.unmade = errors.Is(err, errNoRemote); p.unmade {
		err = p.checkVacant(ctx)
	}
	if err != nil {
		return err
	}
	if p.present, err = p.recordFiles(ctx); err != nil {
		return err
	}
	anyPlain := false
	for _, files := range p.present {
		anyPlain = anyPlain || slices.ContainsFunc(files, inRealm(plain))
	}
	if !p.res.Encrypted && len(p.present) > 0 && !anyPlain {
		return fmt.Errorf("%w, and this push would not be", ErrEncrypted)
	}
	if p.index, err = p.openIndex(ctx, p.keys.names, layout.Store(p.engine.Path()).RemoteIndexes()); err != nil {
		return err
	}
	if err = p.index.load(ctx, everyPack); p.index.fault != nil {
		p.res.Warnings = append(p.res.Warnings, fmt.Sprintf("%v; what these checkpoints need of it is sent again", p.index.fault))
	}
	return err
}

// checkVacant refuses a folder that is someone's work, and most likely a slip.
func (p *push) checkVacant(ctx context.Context) error {
	if _, isFolder := p.bucket.(bucket.Folder); !isFolder {
		return nil
	}
	files, err := p.bucket.List(ctx, "")
	if slices.ContainsFunc(files, func(f bucket.File) bool { return f.Name != versionFile }) {
		return errs.New(errs.ErrExists, "it is no remote, and holds other files")
	}
	return err
}

// structureLoader notes the objects that a walk reads, which are those that name others.
type structureLoader struct {
	object.Loader
	read map[object.ID]bool
}

func (l structureLoader) Read(ctx context.Context, id object.ID, buf []byte) ([]byte, error) {
	l.read[id] = true
	return l.Loader.Read(ctx, id, buf)
}

// gather reads the checkpoints, and opens the objects that the remote lacks.
func (p *push) gather(ctx context.Context, s *engine.Session, ids []ulid.ULID) (err error) {
	if err := s.DB.View(ctx, func(tx *meta.Tx) error { return p.readRecords(tx, ids) }); err != nil {
		return err
	}
	var lacking []object.ID
	met, loader := make(map[object.ID]bool), structureLoader{s, make(map[object.ID]bool)}
	p.packs = make(map[ulid.ULID]bool)
	walker := reach.New(loader, func(_ string, id object.ID) error {
		if met[id] {
			return nil
		}
		met[id] = true
		if places := p.index.find(id); len(places) > 0 {
			p.packs[places[0].pack] = true
		} else {
			lacking = append(lacking, id)
		}
		return nil
	})
	phase := progress.Begin(ctx, "walking checkpoints", len(p.records), 0)
	for _, rec := range p.records {
		lacks, err := walker.Walk(ctx, rec.Checkpoint.Root.Entry())
		if len(lacks) > 0 {
			err = lacks[0].Cause
		}
		if err != nil {
			return fmt.Errorf("read checkpoint %d: %w", rec.Checkpoint.Number, err)
		}
		phase.Add(1, 0)
	}
	for _, id := range lacking {
		if loader.read[id] {
			p.structure = append(p.structure, id)
		} else {
			p.content = append(p.content, id)
		}
	}
	p.objects, err = s.Detach(ctx, lacking)
	return err
}

func (p *push) readRecords(tx *meta.Tx, ids []ulid.ULID) error {
	tags := make(map[ulid.ULID]map[ulid.ULID][]string) // by directory
	for _, id := range slices.Compact(slices.SortedFunc(slices.Values(ids), ulid.ULID.Compare)) {
		cp, err := tx.Require(id)
		if err != nil {
			return err
		}
		if tags[cp.Dir] == nil {
			tags[cp.Dir] = tx.Tags(cp.Dir)
		}
		p.records = append(p.records, &record{Checkpoint: cp, Dir: tx.Dir(cp.Dir).Path, Key: object.ID(p.keys.names), tags: tags[cp.Dir][id]})
	}
	slices.SortFunc(p.records, oldestFirst)
	for _, rec := range p.records {
		p.res.Checkpoints = append(p.res.Checkpoints, rec.describe())
	}
	return nil
}

func (p *push) sendTags(ctx context.Context) error {
	wanted := make(map[string]ulid.ULID) // where two directories have one tag, the newer checkpoint gets it
	for _, rec := range p.records {
		for _, name := range rec.tags {
			wanted[name] = rec.Checkpoint.ID
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	tags, err := p.listTags(ctx, p.present)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		now := tags[p.keys.names.tag(name)]
		if now.id == wanted[name] {
			if sound, err := p.anySound(ctx, now.file); sound {
				continue
			} else if err != nil {
				return err
			}
		} else if now.Name != "" {
			p.res.Warnings = append(p.res.Warnings, fmt.Sprintf("on the remote, the tag %q has moved from %s", name, now.id))
		}
		size, err := p.putTag(ctx, name, wanted[name], now.moves+1)
		if err != nil {
			return err
		}
		p.sent.Add(size)
	}
	return nil
}

// anySound reports whether one of the files is of this push's realm, and passes its check.
func (p *push) anySound(ctx context.Context, files ...file) (bool, error) {
	for _, f := range files {
		if f.realm != p.keys.names.realm() {
			continue
		}
		if _, err := p.getSealed(ctx, f); !errors.Is(err, ErrDamaged) {
			return err == nil, err
		}
	}
	return false, nil
}

func (p *push) sendRecords(ctx context.Context) error {
	var hint []ulid.ULID
	if len(p.packs) <= maxPacksNamed {
		hint = slices.SortedFunc(maps.Keys(p.packs), ulid.ULID.Compare)
	}
	var added atomic.Int64
	phase := progress.Begin(ctx, "sending checkpoints", len(p.records), 0)
	err := each(ctx, smallTransfers, len(p.records), func(i int) error {
		defer phase.Add(1, 0)
		rec := p.records[i]
		if sound, err := p.anySound(ctx, p.present[rec.Checkpoint.ID]...); sound || err != nil {
			return err
		}
		rec.Packs = hint
		size, err := p.putRecord(ctx, rec)
		p.sent.Add(size)
		added.Add(1)
		return err
	})
	p.res.Added = int(added.Load())
	return err
}
