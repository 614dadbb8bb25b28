package boltfile_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/storage/boltfile"
)

var order = binary.NativeEndian

// Offsets in a page.
const (
	flagsAt    = 8
	countAt    = 10
	overflowAt = 12
	elementsAt = 16

	metaRootAt     = 32
	metaFreelistAt = 48
	metaPagesAt    = 56
	metaChecksumAt = 72
)

// specimen is a small file with a page of every kind. Its last commit added
// the record "inline/newest".
type specimen struct {
	data    []byte
	records records
	// Where some of its pages start.
	meta, root, branch, leaf, freelist int
}

func newSpecimen(t testing.TB) specimen {
	db, all := newDatabase(t), records{"inline/key": "value", "overflow/key": strings.Repeat("x", page+1)}
	for i := range 60 {
		all[fmt.Sprintf("tree/%02d", i)] = strings.Repeat("v", 60)
	}
	db.put(all)
	db.put(records{"inline/newest": "value"})
	s := specimen{data: db.bytes(), records: db.records()}
	require.NoError(t, db.View(func(tx *bolt.Tx) error {
		s.data, s.meta, s.branch = s.data[:tx.Size():tx.Size()], tx.ID()%2*page, int(tx.Bucket([]byte("tree")).Root())*page
		require.Equal(t, 1, tx.Bucket([]byte("tree")).Stats().BranchPageN)
		return nil
	}))
	pageAt := func(at int) int { return int(order.Uint64(s.data[at:])) * page }
	s.root, s.freelist, s.leaf = pageAt(s.meta+metaRootAt), pageAt(s.meta+metaFreelistAt), pageAt(s.branch+elementsAt+8)
	return s
}

// with returns the file with numbers written at an offset.
func (s specimen) with(at int, numbers ...any) []byte {
	data := slices.Clip(slices.Clone(s.data))
	for _, number := range numbers {
		n, _ := binary.Encode(data[at:], order, number)
		at += n
	}
	return resealed(data)
}

// resealed mends the checksums of the meta pages.
func resealed(data []byte) []byte {
	for at := 0; at < 2*page && at+metaChecksumAt+8 <= len(data); at += page {
		sum := fnv.New64a()
		sum.Write(data[at+elementsAt : at+metaChecksumAt])
		order.PutUint64(data[at+metaChecksumAt:], sum.Sum64())
	}
	return data
}

func (s specimen) hostile() map[string][]byte {
	const huge16, huge32, huge64 = ^uint16(0), ^uint32(0), ^uint64(0)
	leaf, branch := uint64(s.leaf/page), uint64(s.branch/page)
	return map[string][]byte{
		"empty":                   nil,
		"cut short":               s.data[:len(s.data)-1],
		"huge page count":         s.with(s.meta+metaPagesAt, uint64(1<<39)),
		"no pages":                s.with(s.meta+metaPagesAt, uint64(0)),
		"root out of range":       s.with(s.meta+metaRootAt, huge64),
		"root is a meta page":     s.with(s.meta+metaRootAt, uint64(1)),
		"no freelist":             s.with(s.meta+metaFreelistAt, huge64),
		"wrong page ID":           s.with(s.leaf, leaf+1),
		"unknown page kind":       s.with(s.leaf+flagsAt, uint16(3)),
		"huge element count":      s.with(s.leaf+countAt, huge16),
		"one element fewer":       s.with(s.leaf+countAt, order.Uint16(s.data[s.leaf+countAt:])-1),
		"huge overflow":           s.with(s.leaf+overflowAt, huge32),
		"overflow onto a page":    s.with(s.leaf+overflowAt, uint32(1)),
		"nested bucket":           s.with(s.leaf+elementsAt, uint32(1)),
		"huge key offset":         s.with(s.leaf+elementsAt+4, huge32),
		"huge key and value":      s.with(s.leaf+elementsAt+8, huge32, huge32),
		"bucket without a header": s.with(s.root+elementsAt+12, uint32(3)),
		"bucket taken for a key":  s.with(s.root+elementsAt, uint32(0)),
		"empty branch":            s.with(s.branch+countAt, uint16(0)),
		"huge branch key":         s.with(s.branch+elementsAt+4, huge32),
		"cycle":                   s.with(s.branch+elementsAt+8, branch),
		"child twice":             s.with(s.branch+elementsAt+16+8, leaf),
		"child out of range":      s.with(s.branch+elementsAt+8, uint64(1<<52)),
		"freelist of wrong kind":  s.with(s.freelist+flagsAt, uint16(2)),
		"leaked page":             s.with(s.freelist+countAt, uint16(0)),
		"free page in use":        s.with(s.freelist+elementsAt, leaf),
		"huge freelist":           s.with(s.freelist+countAt, huge16, uint32(0), huge64),
	}
}

func TestHostileFileIsRefusedCheaply(t *testing.T) {
	s := newSpecimen(t)
	require.NoError(t, boltfile.New(s.with(0)).CheckPages())
	for name, data := range s.hostile() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f := boltfile.New(data)
		err, saved := f.CheckPages(), salvage(f)
		runtime.ReadMemStats(&after)

		require.ErrorIs(t, err, wire.ErrMalformed, name)
		require.Subset(t, s.records, saved, name)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), name)
	}
}

func TestFreelistMayKeepItsCountInItsFirstEntry(t *testing.T) {
	s := newSpecimen(t)
	count := uint64(order.Uint16(s.data[s.freelist+countAt:]))
	ids := s.data[s.freelist+elementsAt:][:8*count]

	require.NoError(t, boltfile.New(s.with(s.freelist+countAt, ^uint16(0), uint32(0), count, ids)).CheckPages())
}

func TestSalvageLosesOnlyTheRecordsOfABadPage(t *testing.T) {
	s := newSpecimen(t)
	for i := range order.Uint16(s.data[s.leaf+countAt:]) {
		delete(s.records, fmt.Sprintf("tree/%02d", i))
	}

	require.Equal(t, s.records, salvage(boltfile.New(s.with(s.leaf, make([]byte, page)))))
}

func TestBadMetaPageIsNeverPassedOverInSilence(t *testing.T) {
	s := newSpecimen(t)
	for _, meta := range []int{0, page} {
		for at := meta + elementsAt; at < meta+metaChecksumAt+8; at++ {
			data := slices.Clone(s.data)
			data[at] ^= 1

			_, err := boltfile.CheckHeader(bytes.NewReader(data))
			require.ErrorIs(t, err, wire.ErrMalformed)
			f := boltfile.New(data)
			require.True(t, f.Stale)
			saved := salvage(f)
			require.Equal(t, "value", saved["inline/key"])
			require.Equal(t, meta != s.meta, saved["inline/newest"] != "")
		}
	}
}

func TestCheckHeaderWantsEveryPageThatIsInUse(t *testing.T) {
	s := newSpecimen(t)
	size, err := boltfile.CheckHeader(bytes.NewReader(append(s.data, "spare room"...)))
	require.NoError(t, err)
	require.EqualValues(t, len(s.data), size)

	for _, size := range []int{0, 1, 50, page, page + 50, 2 * page, len(s.data) - 1} {
		_, err := boltfile.CheckHeader(bytes.NewReader(s.data[:size]))
		require.ErrorIs(t, err, wire.ErrMalformed, "%d bytes", size)
	}
}

type unreadable struct{}

func (unreadable) ReadAt([]byte, int64) (int, error) { return 0, syscall.EACCES }

func TestFailedReadIsNotTakenForCorruption(t *testing.T) {
	_, err := boltfile.CheckHeader(unreadable{})
	require.ErrorIs(t, err, syscall.EACCES)
	require.NotErrorIs(t, err, wire.ErrMalformed)
}

func requireConsistentVerdicts(t *testing.T, data []byte) {
	f, size := boltfile.New(data), 0
	f.Salvage(func(_ string, key, value []byte) { size += len(key) + len(value) })
	if err := f.CheckPages(); err != nil {
		require.ErrorIs(t, err, wire.ErrMalformed)
	} else {
		require.LessOrEqual(t, size, len(data), "the records of a sound file do not overlap")
	}
	if used, err := boltfile.CheckHeader(bytes.NewReader(data)); err != nil {
		require.ErrorIs(t, err, wire.ErrMalformed)
	} else {
		require.False(t, f.Stale)
		require.LessOrEqual(t, used, int64(len(data)))
	}
}

func FuzzFile(f *testing.F) {
	f.Add([]byte{})
	f.Add(newDatabase(f).bytes())
	f.Add(newSpecimen(f).data)
	f.Fuzz(func(t *testing.T, data []byte) {
		requireConsistentVerdicts(t, slices.Clip(data))
		requireConsistentVerdicts(t, resealed(slices.Clip(slices.Clone(data))))
	})
}

// FuzzHeaders aims at the starts of pages, which FuzzFile seldom hits. Each
// three bytes of its input are a page, an offset and a new value.
func FuzzHeaders(f *testing.F) {
	s := newSpecimen(f)
	for _, at := range []int{s.meta, s.root, s.branch, s.leaf, s.freelist} {
		f.Add([]byte{byte(at / page), countAt, 0xff, byte(at / page), metaPagesAt, 0x02})
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		data := s.with(0)
		for ; len(edits) >= 3; edits = edits[3:] {
			data[int(edits[0])*page%len(data)+int(edits[1])] = edits[2]
		}
		requireConsistentVerdicts(t, resealed(data))
	})
}

func TestHeaderThatCountsNoPagesIsCorrupt(t *testing.T) {
	s := newSpecimen(t)
	s.data = s.with(metaPagesAt, uint64(0))

	_, err := boltfile.CheckHeader(bytes.NewReader(s.with(page+metaPagesAt, uint64(0))))

	require.ErrorIs(t, err, wire.ErrMalformed)
}
