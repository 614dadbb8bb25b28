package lines

import "slices"

// The search from either end gives up after so many edits that it takes about effort
// steps in all, but never fewer or more than these.
const (
	effort   = 1 << 26
	minReach = 32
	maxReach = 4096
)

// search finds a short way from a to b, by E. Myers's "An O(ND) Difference Algorithm
// and Its Variations" (1986), in its form that takes linear space.
type search struct {
	a, b           []int32
	removed, added []bool
	reach          int
	gaveUp         bool
	// forward and backward have how far each diagonal has been followed from either end.
	forward, backward []int
}

// point is a place in both texts.
type point struct{ a, b int }

// shortest searches all at once. If that had to guess, it also searches between the
// lines that occur once on each side, which is better where a large block came, went or moved.
func shortest(a, b []int32, kinds int) *search {
	end := point{len(a), len(b)}
	whole := newSearch(a, b)
	whole.compare(point{}, end)
	if !whole.gaveUp {
		return whole
	}
	fixed := anchors(a, b, kinds)
	if len(fixed) == 0 {
		return whole
	}
	pieces := newSearch(a, b)
	var from point
	for _, anchor := range append(fixed, end) {
		pieces.compare(from, anchor)
		from = anchor
	}
	if pieces.cost() < whole.cost() {
		return pieces
	}
	return whole
}

func newSearch(a, b []int32) *search {
	size := len(a) + len(b)
	reach := min(max(effort/(size+1), minReach), maxReach, size+1)
	return &search{
		a: a, b: b, removed: make([]bool, len(a)), added: make([]bool, len(b)),
		reach: reach, forward: make([]int, 2*reach+3), backward: make([]int, 2*reach+3),
	}
}

func (s *search) cost() (lines int) {
	for _, changed := range slices.Concat(s.removed, s.added) {
		if changed {
			lines++
		}
	}
	return lines
}

// compare marks what changed between two points.
func (s *search) compare(from, to point) {
	for {
		for from.a < to.a && from.b < to.b && s.a[from.a] == s.b[from.b] {
			from = point{from.a + 1, from.b + 1}
		}
		for from.a < to.a && from.b < to.b && s.a[to.a-1] == s.b[to.b-1] {
			to = point{to.a - 1, to.b - 1}
		}
		if from.a == to.a || from.b == to.b {
			mark(s.removed[from.a:to.a])
			mark(s.added[from.b:to.b])
			return
		}
		// To recurse into the smaller part bounds the depth.
		middle := s.split(from, to)
		if distance(from, middle) < distance(middle, to) {
			s.compare(from, middle)
			from = middle
		} else {
			s.compare(middle, to)
			to = middle
		}
	}
}

func mark(lines []bool) {
	for i := range lines {
		lines[i] = true
	}
}

func distance(from, to point) int { return to.a - from.a + to.b - from.b }

// unreached marks a diagonal that the search has not come to, or that lies outside the texts.
const unreached = -1 << 30

// front is the search from one end. Its diagonal k is where k more lines of a than
// of b lie behind it, and it keeps for each how many lines of a that are.
type front struct {
	a, b     []int32
	backward bool
	passed   []int
	edits    int
}

func (f *front) at(k int) int {
	if k < -f.edits || k > f.edits {
		return unreached
	}
	return f.passed[k+len(f.passed)/2]
}

// extend follows diagonal k as far as one more edit allows.
func (f *front) extend(k int) int {
	x := unreached
	if removing := f.at(k-1) + 1; removing <= len(f.a) {
		x = removing
	}
	if adding := f.at(k + 1); adding-k <= len(f.b) {
		x = max(x, adding)
	}
	if x < 0 {
		x = unreached
	}
	for x >= 0 && x < len(f.a) && x-k < len(f.b) && f.equal(x, x-k) {
		x++
	}
	f.passed[k+len(f.passed)/2] = x
	return x
}

func (f *front) equal(x, y int) bool {
	if f.backward {
		return f.a[len(f.a)-1-x] == f.b[len(f.b)-1-y]
	}
	return f.a[x] == f.b[y]
}

// furthest returns how many lines of each text the best diagonal has passed.
func (f *front) furthest() (best point) {
	for k := -f.edits; k <= f.edits; k += 2 {
		if x := f.at(k); 2*x-k > best.a+best.b {
			best = point{x, x - k}
		}
	}
	return best
}

// split returns a point on a shortest way between two that start and end with a change. If the
// two fronts do not meet within reach, it returns the furthest that either has come.
func (s *search) split(from, to point) point {
	a := s.a[from.a:to.a]
	b := s.b[from.b:to.b]
	ahead := front{a: a, b: b, passed: s.forward}
	back := front{a: a, b: b, passed: s.backward, backward: true}
	s.forward[len(s.forward)/2] = 0
	s.backward[len(s.backward)/2] = 0
	// A diagonal k from one end is the diagonal skew-k from the other.
	skew := len(a) - len(b)
	for d := 1; d <= s.reach; d++ {
		for k := d; k >= -d; k -= 2 {
			if x := ahead.extend(k); skew%2 != 0 && x+back.at(skew-k) >= len(a) {
				return point{from.a + x, from.b + x - k}
			}
		}
		ahead.edits = d
		for k := -d; k <= d; k += 2 {
			if x := back.extend(k); skew%2 == 0 && x+ahead.at(skew-k) >= len(a) {
				return point{to.a - x, to.b - x + k}
			}
		}
		back.edits = d
	}
	s.gaveUp = true
	first := ahead.furthest()
	last := back.furthest()
	if first.a+first.b >= last.a+last.b {
		return point{from.a + first.a, from.b + first.b}
	}
	return point{to.a - last.a, to.b - last.b}
}

// anchors returns the longest row of lines that occur once in each text, and in the same order.
func anchors(a, b []int32, kinds int) []point {
	type occurrence struct{ inA, inB, place int }
	seen := make([]occurrence, kinds)
	for _, n := range a {
		seen[n].inA++
	}
	for i, n := range b {
		seen[n].inB++
		seen[n].place = i
	}
	type link struct {
		point
		before *link
	}
	var ends []*link // of the best row of each length
	for i, n := range a {
		if seen[n].inA != 1 || seen[n].inB != 1 {
			continue
		}
		next := &link{point: point{i, seen[n].place}}
		length, _ := slices.BinarySearchFunc(ends, next.b, func(end *link, place int) int { return end.b - place })
		if length > 0 {
			next.before = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, nil)
		}
		ends[length] = next
	}
	if len(ends) == 0 {
		return nil
	}
	var row []point
	for l := ends[len(ends)-1]; l != nil; l = l.before {
		row = append(row, l.point)
	}
	slices.Reverse(row)
	return row
}
