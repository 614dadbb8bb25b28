package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
)

const (
	day = 24 * time.Hour
	// missingGrace is how long a missing directory keeps an automatic head.
	missingGrace = 30 * day
)

// Policy says which checkpoints expire. Tagged checkpoints, heads, and what the
// next undo or an unfinished operation needs never do. What the next merge of a
// fork starts from counts as manual. A field that is zero sets no rule.
type Policy struct {
	// KeepLast keeps each directory's newest checkpoints, whatever the size.
	KeepLast int `json:"keep_last,omitempty"`
	// KeepWithin keeps those that are younger. If either of the two is set, a
	// checkpoint that neither keeps expires.
	KeepWithin time.Duration `json:"keep_within_ns,omitempty"`
	// MaxSize expires more, oldest first and manual ones last, until the
	// store's content takes at most this many bytes. It spares each directory's latest turn.
	MaxSize int64 `json:"max_size,omitempty"`
	// ExpireManual lets manual checkpoints expire too.
	ExpireManual bool `json:"expire_manual"`
}

var defaultPolicy = Policy{KeepWithin: 14 * day, MaxSize: 10 << 30}

// PruneOptions adjusts [Store.Prune].
type PruneOptions struct {
	// Policy is used in place of the saved one. With none saved, automatic and
	// safety checkpoints expire after 14 days, or when the store passes 10 GiB.
	Policy *Policy
	// Save keeps Policy in the store. If that is nil, it saves the default.
	Save bool
	// DryRun returns what would be discarded, and changes nothing.
	DryRun bool
	// Automatic marks a call that no person asked for. After a repair it does
	// nothing, since the checkpoints that it would take may be the only sound
	// ones, until Prune has been called without it. It neither waits for other
	// work nor makes that wait, but stops with [ErrInUse]; what it has freed by
	// then stays freed. It counts a checkpoint's age from when it was last built on.
	Automatic bool
	// Free expires more automatic and safety checkpoints, oldest first, until about
	// that many bytes are freed. If it is set, Automatic no longer keeps the prune from waiting for the store.
	Free int64
}

// PruneResult says what a prune did.
type PruneResult struct {
	Policy Policy `json:"policy"`
	DryRun bool   `json:"dry_run"`
	// Paused says that an automatic call did nothing because of a repair.
	Paused    bool         `json:"paused,omitempty"`
	Discarded []Checkpoint `json:"discarded"`
	// In a dry run, the collection's figures are estimates.
	CollectResult
}

// Prune discards the checkpoints of every directory that a policy lets expire,
// and then collects. The automatic head of a directory that prunes have found
// missing for 30 days expires too.
func (s *Store) Prune(ctx context.Context, opts PruneOptions) (PruneResult, error) {
	return s.prune(ctx, opts, missing)
}

func (s *Store) prune(ctx context.Context, opts PruneOptions, missing func(dir string) bool) (PruneResult, error) {
	p := &prune{opts: opts, now: time.Now().UTC(), PruneResult: PruneResult{DryRun: opts.DryRun, Discarded: []Checkpoint{}}}
	if o := opts.Policy; o != nil && (o.KeepLast < 0 || o.KeepWithin < 0 || o.MaxSize < 0) {
		return p.PruneResult, errs.New(errs.ErrInvalid, "a policy has no negative limits")
	}
	look := s.engine().Do
	enter := s.alone
	switch {
	case opts.DryRun:
		enter = s.engine().Do
	case opts.Automatic && opts.Free <= 0:
		look = s.engine().WhileIdle
		enter = s.engine().WhileIdle
	}
	ctx, stop := progress.Watch(ctx)
	defer stop()
	var dirs []meta.Dir
	var forks []meta.Fork
	err := look(ctx, func(ctx context.Context, session *engine.Session) error {
		return session.DB.View(ctx, func(tx *meta.Tx) error {
			dirs = tx.Dirs()
			forks = tx.Forks()
			return nil
		})
	})
	if err != nil {
		return p.PruneResult, err
	}
	// A directory may lie on a network mount that hangs, so no lock is held here.
	p.missingAt = make(map[ulid.ULID]uint64)
	for _, dir := range dirs {
		if missing(string(dir.Path)) {
			p.missingAt[dir.ID] = dir.Version
		}
	}
	p.missingForks = make(map[ulid.ULID]bool)
	for _, fork := range forks {
		p.missingForks[fork.ID] = missing(string(fork.Path))
	}
	err = enter(ctx, p.run)
	return p.PruneResult, err
}

type prune struct {
	PruneResult
	opts      PruneOptions
	now       time.Time
	inv       *inventory
	packBytes int64
	// hasLoose says that objects were committed with no checkpoint since the last collection, or that a repair may have indexed such ones.
	hasLoose bool
	pinned   map[ulid.ULID]bool
	doomed   map[ulid.ULID]bool
	// latestTurns has the checkpoints of each directory's, which no limit on size takes.
	latestTurns map[ulid.ULID]bool
	// missingAt has the directories that were not on the disk, each with the
	// version that its history had then.
	missingAt    map[ulid.ULID]uint64
	missingForks map[ulid.ULID]bool
	forks        []meta.Fork
	merges       []ulid.ULID
	bases        map[ulid.ULID][]string // by checkpoint, the forks whose merge starts from it
}

// isMissing reports whether a directory was found to be gone. If its history has changed
// since then, it has come back, and counts as present.
func (p *prune) isMissing(dir meta.Dir) bool {
	version, found := p.missingAt[dir.ID]
	return found && version == dir.Version
}

func (p *prune) run(ctx context.Context, session *engine.Session) (err error) {
	p.inv, err = takeInventory(ctx, session, p.readSettings)
	if err != nil || p.Paused {
		return err
	}
	p.packBytes = p.inv.packBytes()
	kept, err := p.choose(ctx)
	if err != nil {
		return fmt.Errorf("nothing was discarded: %w", err)
	}
	p.warnOfForks()
	updates, err := p.plan(ctx, session)
	if err != nil {
		return err
	}
	if p.DryRun {
		size := storeSize(session)
		p.Freed = max(p.packBytes-kept, 0)
		p.Size = size - p.Freed
		return nil
	}
	if err := p.commit(ctx, session, updates); err != nil {
		p.Discarded = nil
		return err
	}
	if p.hasNothingToFree() {
		return p.tidy(ctx, session)
	}
	warnings := p.Warnings
	p.CollectResult, err = collect(ctx, session, false)
	p.Warnings = append(warnings, p.Warnings...)
	return err
}

// hasNothingToFree reports whether a collection is sure to find next to no garbage. It then need not mark every object.
func (p *prune) hasNothingToFree() bool {
	hasDoomedPack := slices.ContainsFunc(p.inv.sortedPacks(), func(pack meta.Pack) bool { return pack.Doomed })
	unknown, err := p.inv.unknownPacks()
	return len(p.doomed)+len(p.inv.discarded)+len(unknown) == 0 && !p.hasLoose && !hasDoomedPack && err == nil && p.fitsAsItIs()
}

// fitsAsItIs reports whether the store is within the limit on size, garbage and all.
func (p *prune) fitsAsItIs() bool {
	return p.opts.Free <= 0 && !p.DryRun && (p.Policy.MaxSize == 0 || p.packBytes <= p.Policy.MaxSize)
}

// tidy does the part of a collection that is quick.
func (p *prune) tidy(ctx context.Context, session *engine.Session) error {
	before := storeSize(session)
	if _, err := session.SweepLeftovers(false); err != nil {
		return err
	}
	p.inv.tidy()
	session.UseIndex(nil)
	err := session.MergeSmallPacks(ctx, 2)
	if engine.DiskFull(err) {
		err = nil // to merge them would have freed next to nothing
	}
	session.FillReserve()
	p.Size = storeSize(session)
	p.Freed = max(before-p.Size, 0)
	return err
}

func (p *prune) readSettings(tx *meta.Tx) {
	p.hasLoose = tx.HasLoose() || tx.Paused()
	p.Policy = defaultPolicy
	p.Paused = p.opts.Automatic && tx.Paused()
	if saved, ok := tx.Policy(); p.opts.Policy != nil {
		p.Policy = *p.opts.Policy
	} else if ok && !p.opts.Save {
		p.Policy = Policy(saved)
	}
	p.pinned = pinnedCheckpoints(tx)
	p.latestTurns = make(map[ulid.ULID]bool)
	for _, dir := range tx.Dirs() {
		for _, id := range prompts.OfLatestTurn(tx.Records(), dir.ID) {
			p.latestTurns[id] = true
		}
		if logged, ok := tx.Logged(dir.ID); ok {
			p.pinned[logged.Safety] = true
		}
		if prompt, ok := prompts.Latest(tx.Records(), dir.ID); ok && p.opts.Automatic && !p.isMissing(dir) {
			p.pinned[prompt.Checkpoint] = true // the turn that may be under way
			for _, file := range prompt.Outside {
				p.pinned[file.Checkpoint] = true
			}
		}
	}
	p.pinForks(tx)
}

// choose lists in doomed the checkpoints that expire, and returns about how many bytes
// the others take.
func (p *prune) choose(ctx context.Context) (kept int64, err error) {
	p.doomed = make(map[ulid.ULID]bool)
	var safe, spare []meta.Checkpoint // kept at any size, and kept while there is room
	for _, h := range p.inv.histories {
		abandoned := p.noteMissing(h)
		since := p.agesFrom(h)
		for _, id := range h.tags {
			p.pinned[id] = true
		}
		for i, cp := range h.checkpoints {
			isHead := cp.ID == h.dir.Head
			isLast := len(h.checkpoints)-i <= p.Policy.KeepLast
			switch {
			case p.pinned[cp.ID]:
				safe = append(safe, cp)
			case isHead && abandoned && Kind(cp.Kind) == Automatic:
				p.doomed[cp.ID] = true
			case isHead || isLast || Kind(cp.Kind) == Manual && !p.Policy.ExpireManual:
				safe = append(safe, cp)
			case (p.Policy.KeepLast > 0 || p.Policy.KeepWithin > 0) && (p.Policy.KeepWithin == 0 || p.now.Sub(since[cp.ID]) >= p.Policy.KeepWithin):
				p.doomed[cp.ID] = true
			case p.latestTurns[cp.ID]:
				safe = append(safe, cp)
			default:
				spare = append(spare, cp)
			}
		}
	}
	if len(p.doomed) == 0 && p.fitsAsItIs() {
		return p.packBytes, nil
	}
	slices.SortStableFunc(spare, func(a, b meta.Checkpoint) int {
		return cmp.Or(-compareBool(Kind(a.Kind) == Manual, Kind(b.Kind) == Manual), b.Created.Compare(a.Created))
	})
	return p.fit(ctx, safe, spare)
}

// agesFrom returns when each checkpoint's age counts from. Nobody has asked for an
// automatic prune, so it spares the state from before a long pause, which the work
// after the pause may need.
func (p *prune) agesFrom(h *history) map[ulid.ULID]time.Time {
	since := make(map[ulid.ULID]time.Time)
	for _, cp := range h.checkpoints {
		since[cp.ID] = cp.Created
		if p.opts.Automatic && cp.Created.After(since[cp.Parent]) {
			since[cp.Parent] = cp.Created
		}
	}
	return since
}

// noteMissing keeps track of a directory that is gone, and reports whether it
// has been for too long.
func (p *prune) noteMissing(h *history) bool {
	if !p.isMissing(h.dir) {
		h.dir.MissingSince = time.Time{}
	} else if h.dir.MissingSince.IsZero() {
		h.dir.MissingSince = p.now
	}
	return !h.dir.MissingSince.IsZero() && p.now.Sub(h.dir.MissingSince) >= missingGrace
}

func missing(dir string) bool {
	info, err := os.Stat(dir)
	return vfs.Gone(err) || err == nil && !info.IsDir()
}

// fit applies the size limit. It adds up what the checkpoints take, counting each object
// once. From the first that would pass the limit on, all that may expire do so.
func (p *prune) fit(ctx context.Context, safe, spare []meta.Checkpoint) (kept int64, err error) {
	var size int64
	walker := p.inv.weigh(func(_ string, stored int64) { size += stored })
	for _, cp := range safe {
		if err := p.inv.walkSound(ctx, walker, cp); err != nil {
			return 0, err
		}
	}
	if p.Policy.MaxSize > 0 && size > p.Policy.MaxSize {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the checkpoints that must stay take %s, which is over the limit", text.Bytes(size)))
	}
	kept = size
	for _, cp := range spare {
		limit := p.limitFor(cp)
		if size <= limit {
			if err := p.inv.walkSound(ctx, walker, cp); err != nil {
				return 0, err
			}
		}
		if size <= limit {
			kept = size
		} else {
			p.doomed[cp.ID] = true
		}
	}
	return kept, nil
}

// limitFor returns the size of the store's content up to which a checkpoint stays.
func (p *prune) limitFor(cp meta.Checkpoint) int64 {
	limit := cmp.Or(p.Policy.MaxSize, math.MaxInt64)
	if p.opts.Free <= 0 || Kind(cp.Kind) == Manual {
		return limit
	}
	return min(limit, p.packBytes-p.opts.Free)
}

func (p *prune) plan(ctx context.Context, session *engine.Session) (updates []*meta.Update, err error) {
	err = session.DB.View(ctx, func(tx *meta.Tx) error {
		for _, h := range p.inv.histories {
			u := h.dir.Next()
			d := newDescriber(tx, h.dir)
			u.Dir.MissingSince = h.dir.MissingSince
			for _, cp := range slices.Backward(h.checkpoints) {
				if p.doomed[cp.ID] {
					u.Discard = append(u.Discard, cp.ID)
					p.Discarded = append(p.Discarded, d.describe(cp))
				}
			}
			if p.doomed[u.Dir.Head] {
				u.Dir.Head = nextHead(tx, u.Dir, p.doomed)
			}
			if len(u.Discard) > 0 || !tx.Dir(h.dir.ID).MissingSince.Equal(h.dir.MissingSince) {
				updates = append(updates, u)
			}
		}
		return nil
	})
	return updates, err
}

func (p *prune) commit(ctx context.Context, session *engine.Session, updates []*meta.Update) error {
	changes := append(forgetPrompts(updates...), meta.SetPaused(false))
	changes = append(changes, p.dropForks()...)
	changes = append(changes, p.dropMerged()...)
	if p.opts.Save {
		changes = append(changes, meta.SetPolicy(p.Policy))
	}
	return session.Commit(ctx, meta.Batch{Updates: updates, Changes: changes})
}
