package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/content/reach"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// adopt adds to the histories the checkpoints of records that never reached the
// database, and returns the updates that do the same there.
//
// Usually such a checkpoint was cut off before it was acknowledged. But the
// database may also be an older copy, so one that is whole is never thrown away.
// It moves no head, and keeps its number and tags where they are free.
func (inv *inventory) adopt(ctx context.Context, strays []*meta.Update) (updates []*meta.Update, allWhole bool, err error) {
	settled := inv.checkpointIDs()
	for _, id := range inv.discarded {
		settled[id] = true
	}
	tags := make(map[ulid.ULID][]string)
	for _, stray := range strays {
		for _, id := range stray.Discard {
			settled[id] = true
		}
		for name, id := range stray.Tag {
			tags[id] = append(tags[id], name)
		}
	}
	slices.SortFunc(strays, func(a, b *meta.Update) int { return a.Written.Compare(b.Written) })

	allWhole = true
	walker := reach.New(inv.session, inv.present)
	for _, stray := range strays {
		for _, cp := range stray.Add {
			if settled[cp.ID] {
				continue
			}
			settled[cp.ID] = true
			lacks, err := walker.Walk(ctx, cp.Trees)
			if err := cmp.Or(err, inv.unreadable(lacks)); err != nil {
				return nil, false, err
			}
			allWhole = allWhole && len(lacks) == 0
			if len(lacks) == 0 {
				updates = append(updates, inv.historyOf(stray.Dir).take(cp, tags[cp.ID]))
			}
		}
	}
	return updates, allWhole, nil
}

// historyOf finds a directory by its ID or else its path, or starts its history.
func (inv *inventory) historyOf(dir meta.Dir) *history {
	i := slices.IndexFunc(inv.histories, func(h *history) bool { return h.dir.ID == dir.ID })
	if i < 0 {
		i = slices.IndexFunc(inv.histories, func(h *history) bool { return h.dir.Path == dir.Path })
	}
	if i < 0 {
		i = len(inv.histories)
		inv.histories = append(inv.histories, &history{dir: meta.Dir{ID: dir.ID, Path: dir.Path}, tags: make(map[string]ulid.ULID)})
	}
	// The adoption must come after the stray's own record when they are replayed.
	h := inv.histories[i]
	h.dir.Version = max(h.dir.Version, dir.Version)
	return h
}

func (h *history) take(cp meta.Checkpoint, tags []string) *meta.Update {
	u := h.dir.Next()
	cp.Dir = u.Dir.ID
	cp.Number = max(cp.Number, u.Dir.Last+1)
	u.Dir.Last = cp.Number
	u.Add = []meta.Checkpoint{cp}
	u.Tag = make(map[string]ulid.ULID)
	for _, name := range tags {
		if _, taken := h.tags[name]; !taken {
			u.Tag[name] = cp.ID
			h.tags[name] = cp.ID
		}
	}
	h.dir = u.Dir
	h.checkpoints = append(h.checkpoints, cp)
	return u
}
