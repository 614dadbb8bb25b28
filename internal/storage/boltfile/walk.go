package boltfile

// maxDepth is beyond any real tree, and keeps a hostile one off the stack.
const maxDepth = 64

// walk visits each page at most once, and goes on past those that are bad.
type walk struct {
	*File
	visit func(bucket string, key, value []byte)
	seen  []bool
	bad   bool
	// skim names a bucket whose leaves are taken on trust, but for one under each branch.
	skim string
}

func (f *File) newWalk(visit func(bucket string, key, value []byte)) *walk {
	w := &walk{File: f, visit: visit, seen: make([]bool, min(f.meta.pages, uint64(len(f.data)/PageSize)))}
	w.claim(0, 2) // the meta pages
	return w
}

func (w *walk) require(ok bool) bool {
	w.bad = w.bad || !ok
	return ok
}

func (w *walk) claim(first, n uint64) bool {
	if !w.require(first < uint64(len(w.seen)) && n <= uint64(len(w.seen))-first) {
		return false
	}
	for id := first; id < first+n; id++ {
		if !w.require(!w.seen[id]) {
			return false
		}
		w.seen[id] = true
	}
	return true
}

// load returns a page with its overflow pages, or nothing.
func (w *walk) load(id uint64) []byte {
	if !w.claim(id, 1) {
		return nil
	}
	page := w.data[id*PageSize:]
	w.require(order.Uint64(page) == id)
	overflow := uint64(order.Uint32(page[12:]))
	if overflow > 0 && !w.claim(id+1, overflow) {
		overflow = 0
	}
	return page[:(1+overflow)*PageSize]
}

// page walks a page of a bucket, or of the list of buckets if that is nil.
func (w *walk) page(id uint64, bucket []byte, depth int) (isLeaf bool) {
	if !w.require(depth < maxDepth) {
		return false
	}
	page := w.load(id)
	// An empty bucket has no page, and an emptied page is freed.
	w.require(w.node(page, bucket, depth) > pageHeader || depth == 0)
	return page != nil && order.Uint16(page[8:]) == leafPage
}

// node returns how many of the page's bytes are used.
func (w *walk) node(page, bucket []byte, depth int) uint64 {
	if !w.require(len(page) >= pageHeader) {
		return 0
	}
	flags := order.Uint16(page[8:])
	count := uint64(order.Uint16(page[10:]))
	end := pageHeader + count*elementSize // of what is known to be used
	if !w.require(end <= uint64(len(page)) && (flags == leafPage || flags == branchPage && count > 0)) {
		return 0
	}
	skimming := false
	for at := uint64(pageHeader); at < pageHeader+count*elementSize; at += elementSize {
		field := func(n uint64) uint64 { return uint64(order.Uint32(page[at+4*n:])) }
		if flags == branchPage {
			w.require(at+field(0) == end && end+field(1) <= uint64(len(page)))
			end += field(1)
			if child := order.Uint64(page[at+8:]); skimming {
				w.claim(child, 1)
			} else {
				skimming = w.page(child, bucket, depth+1) && w.skim != "" && string(bucket) == w.skim
			}
			continue
		}
		// bbolt lays keys and values out back to back, right after the elements.
		key := at + field(1)
		value := key + field(2)
		next := key + field(2) + field(3)
		w.require(key == end && (field(0) == 1) == (bucket == nil) && field(0) <= 1)
		end = next
		if w.require(next <= uint64(len(page))) {
			w.record(bucket, page[key:value], page[value:next], depth)
		}
	}
	return end
}

func (w *walk) record(bucket, key, value []byte, depth int) {
	switch {
	case bucket != nil:
		if w.visit != nil {
			w.visit(string(bucket), key, value)
		}
	case !w.require(len(value) >= bucketHeader):
	case order.Uint64(value) == 0: // a small bucket lies within its value
		w.require(bucketHeader+w.node(value[bucketHeader:], key, depth+1) == uint64(len(value)))
	default:
		w.page(order.Uint64(value), key, depth+1)
	}
}

func (w *walk) freelist() {
	const manyPages = 0xFFFF // the true count then precedes the list
	page := w.load(w.meta.freelist)
	if page == nil || !w.require(order.Uint16(page[8:]) == freelistPage) {
		return
	}
	count := uint64(order.Uint16(page[10:]))
	ids := page[pageHeader:]
	if count == manyPages {
		count = order.Uint64(ids)
		ids = ids[8:]
	}
	if w.require(count <= uint64(len(ids)/8)) {
		for i := range count {
			w.claim(order.Uint64(ids[8*i:]), 1)
		}
	}
}
