package engine

import (
	"slices"
	"sync"

	"github.com/ckpt/ckpt/internal/content/pack"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// blocksKept is enough for a tree that is read in the order in which it was saved.
const blocksKept = 16

// blockCache has the blocks that were last read. It is safe for concurrent use.
type blockCache struct {
	mu    sync.Mutex
	slots []*blockSlot // the latest first
}

// blockSlot is locked while it is filled, so that a block is decoded once however many want it.
type blockSlot struct {
	wanted meta.Location // guarded by the cache's lock

	mu   sync.Mutex
	has  meta.Location
	data []byte
}

// with calls use with the data of the block that an object lies in. If that is not kept, load returns it, and may reuse a buffer.
func (c *blockCache) with(at meta.Location, load func(buf []byte) ([]byte, error), use func(block []byte)) error {
	at.Member = pack.Member{}
	slot := c.slotFor(at)
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.has != at {
		slot.has = meta.Location{}
		data, err := load(slot.data)
		if err != nil {
			return err
		}
		slot.has = at
		slot.data = data
	}
	use(slot.data)
	return nil
}

func (c *blockCache) slotFor(block meta.Location) *blockSlot {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.slots, func(slot *blockSlot) bool { return slot.wanted == block })
	if i < 0 {
		if len(c.slots) < blocksKept {
			c.slots = append(c.slots, new(blockSlot))
		}
		i = len(c.slots) - 1
	}
	slot := c.slots[i]
	slot.wanted = block
	copy(c.slots[1:], c.slots[:i])
	c.slots[0] = slot
	return slot
}
