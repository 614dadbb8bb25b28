package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/meta"
	"github.com/ckpt/ckpt/internal/reach"
)

// adopt adds to the histories the checkpoints of records that never reached the
// database, and returns the updates that do the same there.
//
// Usually such a checkpoint was cut off before it was acknowledged. But the
// database may also be an older copy, so one that is whole is never thrown away.
// It moves no head, and keeps its number if that is free.
func (inv *inventory) adopt(ctx context.Context, strays []*meta.Update) ([]*meta.Update, error) {
	settled := make(map[ulid.ULID]bool)
	for _, h := range inv.histories {
		for _, cp := range h.checkpoints {
			settled[cp.ID] = true
		}
	}
	for _, stray := range strays {
		for _, id := range stray.Discard {
			settled[id] = true
		}
	}
	strays = slices.DeleteFunc(slices.Clone(strays), inv.overtakes)
	slices.SortFunc(strays, func(a, b *meta.Update) int { return a.Written.Compare(b.Written) })

	var updates []*meta.Update
	walker := reach.New(inv.session, inv.present)
	for _, stray := range strays {
		for _, cp := range stray.Add {
			if settled[cp.ID] {
				continue
			}
			settled[cp.ID] = true
			lacks, err := walker.Walk(ctx, cp.Root.Entry())
			if err := cmp.Or(err, inv.unreadable(lacks)); err != nil {
				return nil, err
			}
			if len(lacks) == 0 {
				updates = append(updates, inv.historyOf(stray.Dir).take(cp))
			}
		}
	}
	return updates, nil
}

// overtakes reports whether a snapshot restates what the history has already
// been through. What it has beyond the history has been discarded since.
func (inv *inventory) overtakes(u *meta.Update) bool {
	return u.Snapshot && slices.ContainsFunc(inv.histories, func(h *history) bool {
		return h.dir.ID == u.Dir.ID && h.dir.Version >= u.Dir.Version
	})
}

// historyOf finds a directory by its ID or else its path, or starts its history.
func (inv *inventory) historyOf(dir meta.Dir) *history {
	i := slices.IndexFunc(inv.histories, func(h *history) bool { return h.dir.ID == dir.ID })
	if i < 0 {
		i = slices.IndexFunc(inv.histories, func(h *history) bool { return h.dir.Path == dir.Path })
	}
	if i < 0 {
		i = len(inv.histories)
		inv.histories = append(inv.histories, &history{dir: meta.Dir{ID: dir.ID, Path: dir.Path}})
	}
	// The adoption must come after the stray's own record when they are replayed.
	h := inv.histories[i]
	h.dir.Version = max(h.dir.Version, dir.Version)
	return h
}

func (h *history) take(cp meta.Checkpoint) *meta.Update {
	u := h.dir.Next()
	cp.Dir, cp.Number = u.Dir.ID, max(cp.Number, u.Dir.Last+1)
	u.Dir.Last, u.Add = cp.Number, []meta.Checkpoint{cp}
	h.dir, h.checkpoints = u.Dir, append(h.checkpoints, cp)
	return u
}
