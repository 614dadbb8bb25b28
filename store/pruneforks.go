package store

import (
	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
)

// pinForks keeps the checkpoints that the next merge of each fork would start from, also after an undo.
// They count as manual ones.
func (p *prune) pinForks(tx *meta.Tx) {
	p.forks = tx.Forks()
	var merges []meta.Merged
	for _, dir := range tx.Dirs() {
		logged, _ := tx.Logged(dir.ID)
		for _, id := range []ulid.ULID{dir.Head, logged.Safety} {
			cp, _ := tx.Checkpoint(id)
			merges = append(merges, cp.Merged)
		}
	}
	for _, fork := range p.forks {
		if p.missingForks[fork.ID] || p.Policy.ExpireManual {
			continue
		}
		p.pinned[fork.Source] = true
		for _, merged := range merges {
			p.pinned[merged[fork.ID]] = true
		}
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
