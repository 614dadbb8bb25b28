package meta_test

import (
	"errors"
	"os"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/testkit"
)

var errTest = errors.New("failed on purpose")

type database struct {
	meta.DB
	t     *testing.T
	files layout.Store
}

func newDatabase(t *testing.T) database {
	files := layout.Store(testkit.TempDir(t).Path)
	require.NoError(t, os.Mkdir(files.Locks(), 0o700))
	db := database{meta.New(files, afero.NewOsFs()), t, files}
	require.NoError(t, db.CreateWith(infallible(func(tx *meta.Tx) { tx.Make(meta.SetFormat(1)) })))
	return db
}

func infallible(fn func(*meta.Tx)) func(*meta.Tx) error {
	return func(tx *meta.Tx) error {
		fn(tx)
		return nil
	}
}

func (db database) update(fn func(*meta.Tx)) {
	db.t.Helper()
	require.NoError(db.t, db.Transact(db.t.Context(), infallible(fn)))
}

func (db database) view(fn func(*meta.Tx)) {
	db.t.Helper()
	require.NoError(db.t, db.View(db.t.Context(), infallible(fn)))
}

func (db database) format() (version int) {
	db.t.Helper()
	db.view(func(tx *meta.Tx) { version = tx.Format() })
	return version
}

// tamper changes the database behind the package's back.
func (db database) tamper(fn func(*bolt.Tx) error) {
	db.t.Helper()
	raw, err := bolt.Open(db.files.Database(), 0o600, nil)
	require.NoError(db.t, err)
	defer raw.Close()
	require.NoError(db.t, raw.Update(fn))
}

func TestFailedUpdateOrCreateLeavesTheDatabaseAsItWas(t *testing.T) {
	db := newDatabase(t)
	fail := func(tx *meta.Tx) error {
		tx.Make(meta.SetFormat(2))
		return errTest
	}

	require.ErrorIs(t, db.Transact(t.Context(), fail), errTest)
	require.ErrorIs(t, db.CreateWith(fail), errTest)
	require.Error(t, db.View(t.Context(), infallible(func(tx *meta.Tx) { tx.Make(meta.SetFormat(2)) })))

	require.Equal(t, 1, db.format())
	require.NoFileExists(t, db.files.Database()+".tmp")
}

// lateFailure reports an error from a commit that took effect.
type lateFailure struct{ afero.Fs }

func (lateFailure) WrapCommit(commit func() error) error { return errors.Join(commit(), errTest) }

func TestErrorFromACommitIsReportedEvenIfItTookEffect(t *testing.T) {
	db := newDatabase(t)
	err := meta.New(db.files, lateFailure{}).Transact(t.Context(), infallible(func(tx *meta.Tx) { tx.Make(meta.SetFormat(2)) }))

	require.ErrorIs(t, err, errTest)
	require.Equal(t, 2, db.format())
}

func TestDamageFailsTheTransactionWhateverItsFunctionReturns(t *testing.T) {
	id := object.ID{1}
	put := func(bucket string, key, value []byte) func(*bolt.Tx) error {
		return func(tx *bolt.Tx) error { return tx.Bucket([]byte(bucket)).Put(key, value) }
	}
	sealed := func(key []byte, value string) []byte { return wire.Seal(key, []byte(value)) }
	locate := func(tx *meta.Tx) { tx.Locate(id) }
	hugeLength := string(make([]byte, 16)) + "\x08\xff\xff\xff\xff\x7f"

	for name, c := range map[string]struct {
		damage func(*bolt.Tx) error
		read   func(*meta.Tx)
	}{
		"bad checksum":      {put("objects", id[:], []byte("garbage")), locate},
		"key rotted down":   {put("objects", []byte{0}, sealed(id[:], "")), locate},
		"key rotted up":     {put("objects", []byte{2}, sealed(id[:], "")), locate},
		"huge frame length": {put("objects", id[:], sealed(id[:], hugeLength)), locate},
		"missing bucket":    {func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte("objects")) }, locate},
		"not JSON":          {put("dirs", id[:], sealed(id[:], "{")), func(tx *meta.Tx) { tx.Dirs() }},
		"dangling pointer":  {put("paths", []byte("/a"), sealed([]byte("/a"), `"`+meta.NewID().String()+`"`)), func(tx *meta.Tx) { tx.DirOrNew("/a") }},
		"missing plan":      {func(*bolt.Tx) error { return nil }, func(tx *meta.Tx) { tx.Plan(meta.NewID()) }},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t)
			db.tamper(c.damage)

			require.ErrorIs(t, db.View(t.Context(), func(tx *meta.Tx) error {
				c.read(tx)
				return errs.ErrNotFound
			}), errs.ErrDamaged)
			require.ErrorIs(t, db.Transact(t.Context(), infallible(func(tx *meta.Tx) {
				tx.Make(meta.SetFormat(2))
				c.read(tx)
			})), errs.ErrDamaged)
			require.Equal(t, 1, db.format())
		})
	}
}
