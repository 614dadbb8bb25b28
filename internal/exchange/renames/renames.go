// Package renames tells which added files are removed ones under another name.
package renames

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"path"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/lines"
)

// Files that were also edited are found by reading them, within these bounds.
const (
	maxFiles = 100 // on each side
	maxSize  = 1 << 20
)

// Source returns the content of a file at a path.
type Source func(path string, file *object.Entry) ([]byte, error)

// Stored returns the source of files that a store has.
func Stored(ctx context.Context, loader object.Loader) Source {
	joiner := object.Joiner{Loader: loader}
	return func(_ string, file *object.Entry) ([]byte, error) {
		var content bytes.Buffer
		err := joiner.Copy(ctx, &content, file)
		return content.Bytes(), err
	}
}

// Find returns, by its new path, the removal of each file that has moved: it has the same bytes,
// or is a text that has at least half of its lines. A file that cannot be read has not moved.
func Find(pairs []object.Pair, earlier, later Source) map[string]object.Pair {
	times := make(map[string]int)
	for _, p := range pairs {
		times[p.Path]++
	}
	m := &matching{moved: make(map[string]object.Pair)}
	for _, p := range pairs {
		switch {
		case times[p.Path] > 1 || path.IsAbs(p.Path):
		case p.Old.Leaf() && p.New.Type == object.Absent:
			m.removed = append(m.removed, p)
		case p.New.Leaf() && p.Old.Type == object.Absent:
			m.added = append(m.added, p)
		}
	}
	m.matchBy(func(at string, e *object.Entry) likeness { return likeness{e.ID, e.Target, path.Base(at)} })
	m.dropEmpty()
	m.matchBy(func(_ string, e *object.Entry) likeness { return likeness{id: e.ID, target: e.Target} })
	if len(m.removed) > 0 && len(m.added) > 0 && max(len(m.removed), len(m.added)) <= maxFiles {
		m.matchByLines(earlier, later)
	}
	return m.moved
}

// matching has the pairs that are still unmatched.
type matching struct {
	removed, added []object.Pair
	moved          map[string]object.Pair
}

type likeness struct {
	id           object.ID
	target, name string
}

func (m *matching) matchBy(of func(path string, e *object.Entry) likeness) {
	waiting := make(map[likeness][]object.Pair)
	for _, p := range m.removed {
		key := of(p.Path, p.Old)
		waiting[key] = append(waiting[key], p)
	}
	taken := make(map[string]bool)
	m.added = slices.DeleteFunc(m.added, func(p object.Pair) bool {
		key := of(p.Path, p.New)
		alike := waiting[key]
		if len(alike) == 0 {
			return false
		}
		m.moved[p.Path] = alike[0]
		taken[alike[0].Path] = true
		waiting[key] = alike[1:]
		return true
	})
	m.removed = slices.DeleteFunc(m.removed, func(p object.Pair) bool { return taken[p.Path] })
}

// dropEmpty leaves out files that are alike only for having nothing.
func (m *matching) dropEmpty() {
	m.removed = slices.DeleteFunc(m.removed, func(p object.Pair) bool { return p.Old.Type == object.File && p.Old.Size == 0 })
}

func (m *matching) matchByLines(earlier, later Source) {
	type candidate struct {
		from, to int
		score    float64
	}
	var before []map[uint64]int
	for _, p := range m.removed {
		before = append(before, linesOf(p.Path, p.Old, earlier))
	}
	var found []candidate
	for to, p := range m.added {
		after := linesOf(p.Path, p.New, later)
		for from, old := range before {
			shared := 0
			for line, size := range after {
				shared += min(size, old[line])
			}
			if score := float64(shared) / float64(max(p.New.Size, m.removed[from].Old.Size)); score >= 0.5 {
				found = append(found, candidate{from, to, score})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	taken := make(map[int]bool)
	for _, c := range found {
		if _, matched := m.moved[m.added[c.to].Path]; !matched && !taken[c.from] {
			taken[c.from] = true
			m.moved[m.added[c.to].Path] = m.removed[c.from]
		}
	}
}

var seed = maphash.MakeSeed()

// linesOf returns how many bytes of a text each of its lines makes up, by the line's hash.
func linesOf(at string, e *object.Entry, read Source) map[uint64]int {
	if e.Type != object.File || e.Size > maxSize {
		return nil
	}
	content, err := read(at, e)
	if err != nil || !lines.IsText(content) {
		return nil
	}
	sizes := make(map[uint64]int)
	for line := range bytes.Lines(content) {
		sizes[maphash.Bytes(seed, line)] += len(line)
	}
	return sizes
}
