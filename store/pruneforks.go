package store

import (
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// pinForks keeps the checkpoints that the next merge of each fork would start from, also after an undo.
// They count as manual ones.
func (p *prune) pinForks(tx *meta.Tx) {
	p.forks = tx.Forks()
	p.merges = tx.MergedIDs()
	p.bases = make(map[ulid.ULID][]string)
	var merges []meta.Merged
	for _, dir := range tx.Dirs() {
		logged, _ := tx.Logged(dir.ID)
		for _, id := range []ulid.ULID{dir.Head, logged.Safety} {
			cp, _ := tx.Checkpoint(id)
			merges = append(merges, tx.Merged(&cp))
		}
	}
	for _, fork := range p.forks {
		if p.missingForks[fork.ID] {
			continue
		}
		p.bases[fork.Source] = append(p.bases[fork.Source], string(fork.Path))
		for _, merged := range merges {
			for _, start := range merged[fork.ID] {
				p.bases[start] = append(p.bases[start], string(fork.Path))
			}
		}
	}
	for id := range p.bases {
		p.pinned[id] = p.pinned[id] || !p.Policy.ExpireManual
	}
}

// warnOfForks names those that lose such a checkpoint.
func (p *prune) warnOfForks() {
	var paths []string
	for id, forks := range p.bases {
		if p.doomed[id] {
			paths = append(paths, forks...)
		}
	}
	slices.Sort(paths)
	if len(paths) > 0 {
		p.Warnings = append(p.Warnings, "this discards checkpoints that a merge may need to bring home "+text.Some(slices.Compact(paths)))
	}
}

// dropForks forgets a missing fork once its source has gone too. Until then it may only have been renamed.
func (p *prune) dropForks() (changes []meta.Change) {
	existing := p.inv.checkpointIDs()
	for _, fork := range p.forks {
		if p.missingForks[fork.ID] && (!existing[fork.Source] || p.doomed[fork.Source]) {
			changes = append(changes, meta.DropFork(fork.Path))
		}
	}
	return changes
}

// dropMerged removes the records of merges that no checkpoint is left to name.
func (p *prune) dropMerged() (changes []meta.Change) {
	named := make(map[ulid.ULID]bool)
	for _, h := range p.inv.histories {
		for _, cp := range h.checkpoints {
			named[cp.Merged] = named[cp.Merged] || !p.doomed[cp.ID]
		}
	}
	for _, id := range p.merges {
		if !named[id] {
			changes = append(changes, meta.DropMerged(id))
		}
	}
	return changes
}
