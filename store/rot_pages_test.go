package store_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/store"
)

// growBranches fills the store until its buckets need branch pages.
func growBranches(f fixture) {
	padding := f.beside("padding")
	for i := range 200 {
		padding.dir.Write(fmt.Sprint(i), fmt.Sprint("content ", i))
	}
	for i := range 12 {
		padding.create(fmt.Sprint(i, strings.Repeat(" long", 100)))
	}
}

func TestRotInADatabaseWithBranchPagesIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	growBranches(f)
	r := newRotting(f)
	require.Greater(t, len(r.anatomy()["branch key"]), 1)
	r.runOnEachPartOfTheDatabase(2)
}

// newLargeRotting has a database that is so large that an operation only skims its index.
func newLargeRotting(t *testing.T) rotting {
	f := newFixture(t)
	growBranches(f)
	r := newRotting(f)
	large := meta.PutPlan{Intent: meta.NewID(), Steps: make([]byte, 4<<20)}
	require.NoError(t, meta.New(f.files, afero.NewOsFs()).Commit(t.Context(), meta.BatchOf(large)))
	r.pristine = f.copyOfStore()
	return r
}

func TestRotInALargeDatabaseIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	newLargeRotting(t).runOnEachPartOfTheDatabase(2)
}

// requireListSurvives flips bits in each byte of some part of the database in turn.
func (r rotting) requireListSurvives(spans []span, masks ...byte) {
	file, err := os.OpenFile(r.files.Database(), os.O_WRONLY, 0)
	require.NoError(r.t, err)
	defer file.Close()
	write := func(at int, b byte) {
		_, err := file.WriteAt([]byte{b}, int64(at))
		require.NoError(r.t, err)
	}
	for _, s := range spans {
		for at := s.at; at < s.at+s.size; at++ {
			for _, mask := range masks {
				write(at, r.pristine["meta.db"][at]^mask)
				if list, err := r.st.List(r.t.Context(), store.ListOptions{}); r.succeeded(err) {
					require.Equal(r.t, messagesOf(r.listed), messagesOf(list), "byte %d of page %d, mask %#x", at%4096, at/4096, mask)
				}
			}
			write(at, r.pristine["meta.db"][at])
		}
	}
}

func TestRottedBranchKeyNeverShortensTheList(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	growBranches(f)
	r := newRotting(f)
	r.requireListSurvives(r.anatomy()["branch key"], 0x80, 0x01)
}

func TestRottedPageHeaderOfALargeDatabaseNeverShortensTheList(t *testing.T) {
	t.Parallel()
	r := newLargeRotting(t)
	r.requireListSurvives(r.anatomy()["leaf header"], 0x01, 0x02, 0x04)
}

func TestBucketWhoseCountRottedToZeroIsDamage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create("one", "only-tag")
	// The bucket lies inline: its name, a header of 16 bytes, and a page whose count is at 10.
	header := "tags" + string(make([]byte, 16+8)) + "\x02\x00"
	f.edit("meta.db", func(db string) string {
		require.Contains(t, db, header+"\x01")
		return strings.ReplaceAll(db, header+"\x01", header+"\x00")
	})

	_, err := f.st.Verify(t.Context(), store.VerifyOptions{Data: true})
	require.ErrorIs(t, err, store.ErrDamaged)
	require.ErrorIs(t, f.resolveError("only-tag"), store.ErrDamaged)
}

func TestBranchPageOfALargeDatabaseThatPointsToItselfIsDamage(t *testing.T) {
	t.Parallel()
	r := newLargeRotting(t)
	r.edit("meta.db", func(db string) string {
		data := []byte(db)
		for _, s := range r.anatomy()["branch element"] {
			for at := s.at; at < s.at+s.size; at += 16 {
				binary.NativeEndian.PutUint64(data[at+8:], uint64(s.at/4096))
			}
		}
		return string(data)
	})

	_, err := r.st.List(t.Context(), store.ListOptions{})

	require.ErrorIs(t, err, store.ErrDamaged)
}
