package object_test

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/testkit"
)

// sublistSeed gives noise in whose first 2 MiB a chunk's hash ends a sublist.
const sublistSeed = 14

// sparse is a file in which every page of zeros is a hole.
type sparse struct {
	*strings.Reader
	content string
}

func (s sparse) NextData(off int64) int64 {
	rest := strings.TrimLeft(s.content[off:], "\x00")
	if rest == "" {
		return math.MaxInt64
	}
	return max(off, int64(len(s.content)-len(rest))&^4095)
}

func requireJoinsTo(t *testing.T, m *memory, file *object.Entry, want string) {
	t.Helper()
	for _, skipZeros := range []bool{false, true} {
		got, written := make([]byte, len(want)), 0
		joiner := object.Joiner{Loader: m}
		require.NoError(t, joiner.Join(t.Context(), file, skipZeros, func(data []byte, off int64) error {
			written += copy(got[off:], data)
			return nil
		}))
		require.Equal(t, object.Sum([]byte(want)), object.Sum(got))
		if skipZeros {
			for _, p := range m.pieces(t, file, object.Zeros) {
				written += int(p.Size)
			}
		}
		require.Equal(t, len(want), written)
	}
}

func TestJoinUndoesSplitAndHolesChangeNoID(t *testing.T) {
	const whole = object.MaxWhole
	noise := testkit.Noise(1, whole+block+1)
	for name, content := range map[string]string{
		"empty":               "",
		"one byte":            "x",
		"just under whole":    noise[:whole-1],
		"whole":               noise[:whole],
		"just over whole":     noise[:whole+1],
		"whole blocks":        noise[:whole+block],
		"whole zeros":         zeros(whole),
		"zeros over whole":    zeros(whole + 1),
		"zeros first":         zeros(whole) + "x",
		"zeros last":          "x" + zeros(whole+100),
		"short zero tail":     noise[:whole] + zeros(1),
		"almost a zero block": noise[:whole] + zeros(block-1) + "x",
		"one zero block":      noise[:whole] + zeros(block) + "x",
		"over a zero block":   noise[:whole] + zeros(block+1) + "x",
		"unaligned holes":     noise[:5000] + zeros(4*block) + noise[:70_000] + zeros(5*block+9000) + "x" + zeros(9000),
	} {
		t.Run(name, func(t *testing.T) {
			m := newMemory()
			file := m.split(t, sparse{strings.NewReader(content), content}, len(content))
			requireJoinsTo(t, m, file, content)
			require.Equal(t, file.ID, m.file(t, content).ID)
		})
	}
}

func TestOnlyAlignedBlocksCountAsZeros(t *testing.T) {
	m := newMemory()
	noise := strings.Repeat("x", object.MaxWhole)
	require.Empty(t, m.pieces(t, m.file(t, noise+"x"+zeros(2*block-2)+"x"), object.Zeros))
	require.Equal(t, object.List{{Kind: object.Zeros, Size: 2 * block}},
		m.pieces(t, m.file(t, noise+"x"+zeros(3*block)+"x"), object.Zeros))
}

// dots is a huge file with one byte set at each multiple of gap.
type dots struct{ gap int64 }

func (d dots) NextData(off int64) int64 { return (off + d.gap - 1) / d.gap * d.gap }

func (d dots) ReadAt(p []byte, off int64) (int, error) {
	clear(p)
	if next := d.NextData(off) - off; next < int64(len(p)) {
		p[next] = 1
	}
	return len(p), nil
}

func TestTerabyteOfHolesIsNotReadAndFillsASublist(t *testing.T) {
	const gap, count = 1 << 30, 1025
	m := newMemory()
	file := m.split(t, dots{gap}, count*gap)

	sublists := m.pieces(t, file, object.Sublist)
	require.Len(t, sublists, 2, "the top list and one full sublist")
	require.EqualValues(t, 1024*gap, sublists[1].Size)
	var next int64
	joiner := object.Joiner{Loader: m}
	require.NoError(t, joiner.Join(t.Context(), file, true, func(data []byte, off int64) error {
		require.Equal(t, next, off)
		require.EqualValues(t, 1, data[0])
		next += gap
		return nil
	}))
	require.Equal(t, file.Size, next)
}

func TestSmallEditOfALargeFileMakesFewObjects(t *testing.T) {
	content := testkit.Noise(sublistSeed, 2<<20)
	m := newMemory()
	require.Greater(t, len(m.pieces(t, m.file(t, content), object.Sublist)), 1)
	require.Greater(t, len(m.objects), 20)

	for name, edited := range map[string]string{
		"overwrite": content[:1<<20] + "edit" + content[1<<20+4:],
		"insert":    content[:1000] + "edit" + content[1000:],
		"append":    content + "edit",
	} {
		before := len(m.objects)
		requireJoinsTo(t, m, m.file(t, edited), edited)
		require.LessOrEqual(t, len(m.objects)-before, 4, name)
	}
}

func TestShortSourceFailsAndLeavesTheSplitterUsable(t *testing.T) {
	const size = object.MaxWhole + 2*block
	var splitter object.Splitter
	m := newMemory()
	split := func(content string, size int64) (object.ID, error) {
		return splitter.Split(dense{strings.NewReader(content)}, size, m.put)
	}
	noise := testkit.Noise(1, size)

	_, err := split("short", 6)
	require.ErrorIs(t, err, io.EOF)
	for _, short := range []string{"", noise[:size-1], noise[:size-block], zeros(size - 1)} {
		_, err := split(short, size)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, "%d bytes", len(short))
	}

	id, err := split(noise+"grown since the stat", size)
	require.NoError(t, err)
	require.Equal(t, m.file(t, noise).ID, id)
}

func TestSplitStopsAtAnObjectThatCannotBePut(t *testing.T) {
	errFull := errors.New("full")
	content := testkit.Noise(sublistSeed, 2<<20)
	m := newMemory()
	file := m.file(t, content)
	victims := append(m.pieces(t, file, object.Sublist), m.pieces(t, file, object.Chunk)[0])

	for _, victim := range victims {
		_, err := new(object.Splitter).Split(dense{strings.NewReader(content)}, file.Size, func(id object.ID, _ []byte) error {
			if id == victim.ID {
				return errFull
			}
			return nil
		})
		require.ErrorIs(t, err, errFull)
	}
}

func TestJoinRefusesContentThatDoesNotFitItsRecord(t *testing.T) {
	const size = object.MaxWhole + 1
	m := newMemory()
	list := func(kind object.PieceKind, id object.ID) object.ID {
		return m.add(object.List{{Kind: kind, Size: size, ID: id}}.Append(nil))
	}
	allZeros := list(object.Zeros, object.ID{})

	for name, c := range map[string]struct {
		file object.Entry
		want error
	}{
		"missing object":  {object.Entry{Size: 1}, errs.ErrNotFound},
		"missing list":    {object.Entry{Size: size}, errs.ErrNotFound},
		"short object":    {object.Entry{Size: 2, ID: m.add([]byte("x"))}, errs.ErrDamaged},
		"short chunk":     {object.Entry{Size: size, ID: list(object.Chunk, m.add([]byte("x")))}, errs.ErrDamaged},
		"short list":      {object.Entry{Size: size + 1, ID: allZeros}, errs.ErrDamaged},
		"nested sublists": {object.Entry{Size: size, ID: list(object.Sublist, list(object.Sublist, allZeros))}, errs.ErrDamaged},
	} {
		joiner := object.Joiner{Loader: m}
		err := joiner.Join(t.Context(), &c.file, false, func([]byte, int64) error { return errors.New("wrote bad data") })
		require.ErrorIs(t, err, c.want, name)
	}
}

func TestJoinStopsAtTheFirstFailure(t *testing.T) {
	m := newMemory()
	file, joiner := m.file(t, zeros(1<<20)), object.Joiner{Loader: m}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	writes := 0

	err := joiner.Join(ctx, file, false, func([]byte, int64) error { writes++; return io.ErrShortWrite })
	require.ErrorIs(t, err, io.ErrShortWrite)
	err = joiner.Join(ctx, file, false, func([]byte, int64) error { writes++; cancel(); return nil })
	require.ErrorIs(t, err, context.Canceled)
	m.locateErr = errs.ErrDamaged
	err = joiner.Join(t.Context(), file, false, func([]byte, int64) error { writes++; return nil })
	require.ErrorIs(t, err, errs.ErrDamaged)
	require.Equal(t, 2, writes)
}
