package faultfs

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/ckpt/ckpt/internal/platform/sys"
)

// inode has two states: what programs see, and what is safe on the disk.
type inode struct {
	now, durable content
	pending      []func(*content) // what leads from durable to now, but for names
	links        uint32
}

type content struct {
	stat    sys.Stat
	data    []byte
	entries map[string]*inode
}

// rename is one atomic change of names: a creation, removal, rename or exchange.
type rename []struct {
	link
	from, to *inode
}

func (d *disk) newInode(kind sys.Kind, perm uint32) *inode {
	d.inodes++
	now := d.tick()
	st := sys.Stat{Kind: kind, Perm: perm, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), Mtime: now, Ctime: now, Ino: d.inodes}
	return &inode{now: content{stat: st, entries: map[string]*inode{}}, durable: content{stat: st, entries: map[string]*inode{}}}
}

func (d *disk) modify(n *inode, change func(*content)) {
	now := d.tick()
	stamped := func(c *content) {
		change(c)
		c.stat.Ctime = now
	}
	stamped(&n.now)
	n.pending = append(n.pending, stamped)
}

func resize(c *content, size int64) {
	c.data = append(c.data, make([]byte, max(size-int64(len(c.data)), 0))...)[:size]
}

func (d *disk) write(n *inode, p []byte, off int64) {
	p = slices.Clone(p)
	now := d.tick()
	d.modify(n, func(c *content) {
		resize(c, max(int64(len(c.data)), off+int64(len(p))))
		copy(c.data[off:], p)
		c.stat.Mtime = now
	})
}

func (d *disk) truncate(n *inode, size int64) {
	now := d.tick()
	d.modify(n, func(c *content) {
		resize(c, size)
		c.stat.Mtime = now
	})
}

func (d *disk) relink(r rename) {
	now := d.tick()
	for _, change := range r {
		set(change.folder.now.entries, change.name, change.to)
		d.modify(change.folder, func(c *content) { c.stat.Mtime = now })
		if change.from != nil {
			change.from.links--
		}
		if change.to != nil {
			change.to.links++
			d.modify(change.to, func(*content) {})
		}
	}
	d.pending = append(d.pending, r)
}

func set(entries map[string]*inode, name string, n *inode) {
	entries[name] = n
	if n == nil {
		delete(entries, name)
	}
}

// persist makes a change of names durable, unless it builds on one that is not.
func (r rename) persist() {
	for _, change := range r {
		emptied := len(r) > 1 || change.from == nil || len(change.from.durable.entries) == 0
		if change.folder.durable.entries[change.name] != change.from || !emptied {
			return
		}
	}
	for _, change := range r {
		set(change.folder.durable.entries, change.name, change.to)
	}
}

// sync promises no more than POSIX does: a file's bytes and attributes, or a
// folder's names with the earlier changes that those build on.
func (d *disk) sync(n *inode) {
	for _, change := range n.pending {
		change(&n.durable)
	}
	n.pending = nil

	folders := map[*inode]bool{n: true}
	names := map[link]bool{}
	var forced, rest []rename
	for _, r := range slices.Backward(d.pending) {
		needed := false
		for _, change := range r {
			needed = needed || folders[change.folder] || names[change.link]
		}
		if !needed {
			rest = append(rest, r)
			continue
		}
		forced = append(forced, r)
		for _, change := range r {
			names[change.link] = true
			if len(r) == 1 && change.from != nil {
				folders[change.from] = true // it had to be emptied first
			}
		}
	}
	for _, r := range slices.Backward(forced) {
		r.persist()
	}
	slices.Reverse(rest)
	d.pending = rest
}

// Crash cuts the power. Each change that was not synced survives or not, as
// rng has it. Files that were open must not be used again.
func (f *Fs) Crash(rng *rand.Rand) {
	f.mu.Lock()
	defer f.mu.Unlock()
	share := []float64{0, 0.3, 0.7, 0.9}[rng.IntN(4)]
	for _, r := range f.pending {
		if rng.Float64() < share {
			r.persist()
		}
	}
	f.pending = nil
	f.root = copyTree(f.root, map[*inode]*inode{}, func(n *inode) content {
		for _, change := range n.pending {
			if rng.Float64() < share {
				change(&n.durable)
			}
		}
		return n.durable
	})
}

// Clone returns a filesystem on which all that this one shows is durable.
func (f *Fs) Clone() *Fs {
	f.mu.Lock()
	defer f.mu.Unlock()
	root := copyTree(f.root, map[*inode]*inode{}, func(n *inode) content { return n.now })
	return &Fs{disk: &disk{root: root, clock: f.clock, inodes: f.inodes}}
}

func copyTree(n *inode, copies map[*inode]*inode, state func(*inode) content) *inode {
	if copies[n] == nil {
		from := state(n)
		to := &inode{now: content{from.stat, slices.Clone(from.data), map[string]*inode{}}}
		copies[n] = to
		for _, name := range slices.Sorted(maps.Keys(from.entries)) {
			to.now.entries[name] = copyTree(from.entries[name], copies, state)
		}
		to.durable = content{from.stat, slices.Clone(from.data), maps.Clone(to.now.entries)}
	}
	copies[n].links++
	return copies[n]
}
