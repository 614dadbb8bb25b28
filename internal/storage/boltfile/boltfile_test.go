package boltfile_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/ckpt/ckpt/internal/storage/boltfile"
)

const page = boltfile.PageSize

// records are values by "bucket/key".
type records map[string]string

func salvage(f *boltfile.File) records {
	all := make(records)
	f.Salvage(func(bucket string, key, value []byte) { all[bucket+"/"+string(key)] = string(value) })
	return all
}

// database is a file that bbolt itself writes.
type database struct {
	*bolt.DB
	t testing.TB
}

func newDatabase(t testing.TB) database {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "db"), 0o600, &bolt.Options{PageSize: page, NoSync: true, NoGrowSync: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return database{db, t}
}

func (db database) put(all records) {
	require.NoError(db.t, db.Update(func(tx *bolt.Tx) error {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			bucket, key, _ := strings.Cut(name, "/")
			b, err := tx.CreateBucketIfNotExists([]byte(bucket))
			require.NoError(db.t, err)
			require.NoError(db.t, b.Put([]byte(key), []byte(all[name])))
		}
		return nil
	}))
}

func (db database) bytes() []byte {
	data, err := os.ReadFile(db.Path())
	require.NoError(db.t, err)
	return slices.Clip(data)
}

func (db database) records() records {
	all := make(records)
	require.NoError(db.t, db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(bucket []byte, b *bolt.Bucket) error {
			return b.ForEach(func(key, value []byte) error {
				all[string(bucket)+"/"+string(key)] = string(value)
				return nil
			})
		})
	}))
	return all
}

func (db database) requireAccepted() {
	file, err := os.Open(db.Path())
	require.NoError(db.t, err)
	defer file.Close()
	_, err = boltfile.CheckHeader(file)
	require.NoError(db.t, err)
	require.NoError(db.t, boltfile.Map(file, func(f *boltfile.File) error {
		require.False(db.t, f.Stale)
		require.True(db.t, maps.Equal(db.records(), salvage(f)), "Salvage and bbolt find different records")
		return f.CheckPages()
	}))
}

// churn makes one random change to a bucket.
func churn(t *testing.T, rng *rand.Rand, tx *bolt.Tx) {
	name := fmt.Append(nil, "bucket", rng.IntN(6))
	b, err := tx.CreateBucketIfNotExists(name)
	require.NoError(t, err)
	put := func(count, maxKey, maxValue int) {
		for range 1 + rng.IntN(count) {
			key := fmt.Append(nil, rng.IntN(2000), strings.Repeat("k", rng.IntN(maxKey)))
			require.NoError(t, b.Put(key, bytes.Repeat(key[:1], rng.IntN(maxValue))))
		}
	}
	remove := func(percent int) {
		var keys [][]byte
		require.NoError(t, b.ForEach(func(key, _ []byte) error {
			if rng.IntN(100) < percent {
				keys = append(keys, slices.Clone(key))
			}
			return nil
		}))
		for _, key := range keys {
			require.NoError(t, b.Delete(key))
		}
	}
	changes := []func(){
		func() { put(3, 1, 3) },
		func() { put(400, 30, 100) },
		func() { put(3, 1, 10*page) },
		func() { put(20, 2*page, 10) }, // branch pages overflow too
		func() { b.FillPercent = 1; put(200, 1, 300) },
		func() { remove(30) },
		func() { remove(97) },
		func() { remove(100) },
		func() { require.NoError(t, tx.DeleteBucket(name)) },
	}
	changes[rng.IntN(len(changes))]()
}

func TestWhateverBboltWritesIsAcceptedAndSalvagedExactly(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			db, rng := newDatabase(t), rand.New(rand.NewPCG(seed, 0))
			db.requireAccepted()
			for range 50 {
				require.NoError(t, db.Update(func(tx *bolt.Tx) error {
					for range rng.IntN(4) {
						churn(t, rng, tx)
					}
					return nil
				}))
				db.requireAccepted()
			}
		})
	}
}

func TestListOfBucketsAndFreelistMayTakeManyPages(t *testing.T) {
	db, all := newDatabase(t), records{"large/value": strings.Repeat("x", 600*page)}
	for i := range 300 {
		all[fmt.Sprint(i, "/key")] = "value"
	}
	db.put(all)
	db.put(records{"large/value": ""})

	db.requireAccepted()
}
