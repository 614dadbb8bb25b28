package object_test

import (
	"bytes"
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
)

// block is the unit in which runs of zeros are found.
const block = 64 << 10

func zeros(n int) string { return string(make([]byte, n)) }

// memory is a store of objects.
type memory struct {
	objects   map[object.ID][]byte
	reads     int
	locateErr error
}

func newMemory() *memory { return &memory{objects: make(map[object.ID][]byte)} }

func (m *memory) put(id object.ID, data []byte) error {
	m.objects[id] = bytes.Clone(data)
	return nil
}

func (m *memory) add(data []byte) object.ID {
	id := object.Sum(data)
	m.objects[id] = data
	return id
}

func (m *memory) Locate(context.Context, []object.ID) error { return m.locateErr }

func (m *memory) Read(_ context.Context, id object.ID, buf []byte) ([]byte, error) {
	m.reads++
	data, ok := m.objects[id]
	if !ok {
		return nil, errs.ErrNotFound
	}
	return append(buf[:0], data...), nil
}

func (m *memory) split(t *testing.T, src object.Source, size int) *object.Entry {
	t.Helper()
	id, err := new(object.Splitter).Split(src, int64(size), m.put)
	require.NoError(t, err)
	return &object.Entry{Type: object.File, ID: id, Size: int64(size)}
}

func (m *memory) file(t *testing.T, content string) *object.Entry {
	t.Helper()
	return m.split(t, dense{strings.NewReader(content)}, len(content))
}

// pieces returns a file's pieces of one kind.
func (m *memory) pieces(t *testing.T, file *object.Entry, kind object.PieceKind) (found object.List) {
	t.Helper()
	require.NoError(t, object.Pieces(t.Context(), m, file, func(p object.Piece) error {
		if p.Kind == kind {
			found = append(found, p)
		}
		return nil
	}))
	return found
}

// dense is a file without holes.
type dense struct{ *strings.Reader }

func (dense) NextData(off int64) int64 { return off }

// allocated returns how many bytes fn takes from the heap.
func allocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
