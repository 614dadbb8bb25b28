package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/reach"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/store"
	"github.com/ckpt/ckpt/store/remote/internal/bucket"
)

// maxPacksNamed bounds a record's hint. Past it, a pull reads every index.
const maxPacksNamed = 256

// PushOptions adjusts [Remote.Push].
type PushOptions struct {
	// IDs are the checkpoints, of any directories.
	IDs []ulid.ULID
	// Force also moves a tag back to a checkpoint that it has named on the remote before.
	Force bool
	// Git also sends the state of git's repositories: their whole history, config and hooks.
	Git bool
}

// PushResult says what a push did.
type PushResult struct {
	// Checkpoints are those asked for, oldest first. All are on the remote now.
	Checkpoints []store.Checkpoint `json:"checkpoints"`
	// Added counts those that it lacked.
	Added int `json:"added"`
	// Sent is the size of all the files that were written.
	Sent      int64    `json:"sent"`
	Encrypted bool     `json:"encrypted"`
	Warnings  []string `json:"warnings,omitempty"`
}

// Push copies checkpoints to the remote, with their tags. It sends what they need
// and the remote lacks, and nothing else. A tag that names another checkpoint
// there is moved. A remote of an older layout is upgraded, and an older ckpt then refuses it.
//
// A push that is not encrypted sends no words of a prompt or a command. The messages of
// checkpoints that are not [store.Manual] may quote those, so they travel in a general form.
//
// Without recipients it refuses, with [ErrEncrypted], a remote on which anything is encrypted.
func (r *Remote) Push(ctx context.Context, st *store.Store, opts PushOptions) (PushResult, error) {
	ctx, stop := progress.Watch(ctx)
	defer stop()
	p := &push{Remote: r, PushOptions: opts, engine: engine.Of(st)}
	p.res = PushResult{Checkpoints: []store.Checkpoint{}, Encrypted: len(r.keys.recipients) > 0}
	if err := p.run(ctx); err != nil {
		return PushResult{}, r.failed("push to", err)
	}
	p.res.Sent = p.sent.Load()
	return p.res, nil
}

type push struct {
	*Remote
	PushOptions
	engine *engine.Engine
	res    PushResult
	sent   atomic.Int64

	present map[ulid.ULID][]file // the remote's records
	index   *index

	records []*record
	notes   []meta.Change      // of this remote, for the directories that lack one
	packs   map[ulid.ULID]bool // that have what they need
	// What the remote lacks. Trees and lists go apart from the content of files,
	// since a pull needs them first.
	structure, content []object.ID
	objects            *engine.Reader
}

func (p *push) warn(format string, args ...any) {
	p.res.Warnings = append(p.res.Warnings, fmt.Sprintf(format, args...))
}

func (p *push) run(ctx context.Context) error {
	if err := p.survey(ctx); err != nil {
		return err
	}
	// The store is held only for this, and never while the network is waited for.
	if err := p.engine.Do(ctx, p.gather); err != nil {
		return err
	}
	defer p.objects.ClosePacks()
	if err := p.upgrade(ctx); err != nil {
		return err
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
	// An older ckpt that was making the remote at the same time may have written its own version since.
	if err := p.upgrade(ctx); err != nil {
		return err
	}
	return p.sendRecords(ctx)
}

// upgrade comes before anything is sent that an older ckpt would take for damage.
func (p *push) upgrade(ctx context.Context) error {
	was, err := p.raiseVersion(ctx)
	if err != nil {
		return err
	}
	if was < version {
		p.warn("the remote was upgraded from layout %d to %d, which an older ckpt refuses; upgrade ckpt wherever this remote is used", was, version)
	}
	return nil
}

// survey finds out what the remote has.
func (p *push) survey(ctx context.Context) (err error) {
	progress.Begin(ctx, "listing", 0, 0)
	if _, inside := vfs.Inside(afero.NewOsFs(), p.engine.Path(), p.location); inside && slash.IsAbs(p.location) {
		return errs.New(errs.ErrInvalid, "it is part of the store")
	}
	_, err = p.checkVersion(ctx)
	unmade := errors.Is(err, errNoRemote)
	if err != nil && !unmade {
		return err
	}
	if folder, ok := p.bucket.(bucket.Folder); ok && unmade && folder.HoldsMoreThan(versionFile, packsFolder, indexesFolder, tagsFolder, recordsFolder) {
		return errs.New(errs.ErrExists, "it is no remote, and holds other files")
	}
	p.present, err = p.recordFiles(ctx)
	if err != nil {
		return err
	}
	if err := p.checkEncryption(); err != nil {
		return err
	}
	p.index, err = p.openIndex(ctx, p.keys.names, layout.Store(p.engine.Path()).RemoteIndexes())
	if err != nil {
		return err
	}
	return p.index.load(ctx, everyPack)
}

// checkEncryption refuses an unencrypted push to a remote that has encrypted files. Most
// likely the user has forgotten to name the recipient.
func (p *push) checkEncryption() error {
	open := 0
	for _, files := range p.present {
		if !p.res.Encrypted && slices.ContainsFunc(files, func(f file) bool { return f.realm != plain }) {
			return fmt.Errorf("%w, and this push would not be", ErrEncrypted)
		}
		if slices.ContainsFunc(files, inRealm(plain)) {
			open++
		}
	}
	if p.res.Encrypted && open > 0 {
		p.warn("the remote also has %s that anyone there can read", text.Count(open, "checkpoint"))
	}
	return nil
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
func (p *push) gather(ctx context.Context, s *engine.Session) (err error) {
	if err := s.DB.View(ctx, p.readRecords); err != nil {
		return err
	}
	// Noted first, since a push that is cut off leaves content there too.
	if len(p.notes) > 0 && !s.ReadOnly() {
		if err := s.Commit(ctx, meta.BatchOf(p.notes...)); err != nil {
			return err
		}
	}
	p.narrow()
	for _, rec := range p.records {
		p.res.Checkpoints = append(p.res.Checkpoints, rec.describe())
	}
	var lacking []object.ID
	var mended error
	met := make(map[object.ID]bool)
	loader := structureLoader{s, make(map[object.ID]bool)}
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
			mended = cmp.Or(mended, p.index.whyLost(id))
		}
		return nil
	})
	phase := progress.Begin(ctx, "walking checkpoints", len(p.records), 0)
	for _, rec := range p.records {
		lacks, err := walker.Walk(ctx, rec.Checkpoint.Trees)
		if len(lacks) > 0 {
			err = lacks[0].Cause
		}
		if err != nil {
			return fmt.Errorf("read checkpoint %d: %w", rec.Checkpoint.Number, err)
		}
		phase.Add(1, 0)
	}
	if mended != nil {
		p.warn("%v; what these checkpoints need of it is sent again", mended)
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

func (p *push) readRecords(tx *meta.Tx) error {
	tags := make(map[ulid.ULID]map[ulid.ULID][]string) // by directory
	for _, id := range slices.Compact(slices.SortedFunc(slices.Values(p.IDs), ulid.ULID.Compare)) {
		cp, err := tx.Require(id)
		if err != nil {
			return err
		}
		if tags[cp.Dir] == nil {
			tags[cp.Dir] = tx.Tags(cp.Dir)
			if !slices.Contains(tx.Remotes(cp.Dir), p.location) {
				p.notes = append(p.notes, meta.NoteRemote{Dir: cp.Dir, Location: p.location})
			}
		}
		p.records = append(p.records, &record{Checkpoint: cp, Dir: tx.Dir(cp.Dir).Path, Key: object.ID(p.keys.names), tags: tags[cp.Dir][id]})
	}
	slices.SortFunc(p.records, oldestFirst)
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
		enough := slices.DeleteFunc(slices.Clone(p.present[rec.Checkpoint.ID]), func(f file) bool { return rec.hasGit() && !f.hasGit() })
		if sound, err := p.anySound(ctx, enough...); sound || err != nil {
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
