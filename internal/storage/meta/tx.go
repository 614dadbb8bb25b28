package meta

import (
	"bytes"
	"encoding/json"
	"iter"

	"github.com/oklog/ulid/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
)

// Bucket is a part of the database with one kind of record.
type Bucket string

// The buckets. docs/format.md gives their keys and values.
const (
	settings    Bucket = "settings"
	dirs        Bucket = "dirs"
	paths       Bucket = "paths"
	checkpoints Bucket = "checkpoints"
	ids         Bucket = "ids"
	tags        Bucket = "tags"
	discarded   Bucket = "discarded"
	damaged     Bucket = "damaged"
	objects     Bucket = "objects"
	packs       Bucket = "packs"
	intents     Bucket = "intents"
	undos       Bucket = "undos"
	plans       Bucket = "plans"
)

var buckets = append([]Bucket{
	settings, dirs, paths, checkpoints, ids, tags, discarded, damaged, objects, packs, intents, undos, plans,
}, ownedBuckets...)

// Tx is a transaction to read from: all writes come as a Batch. Its methods return no
// errors. The first damage that one meets fails the whole transaction, whatever its
// function goes on to return.
type Tx struct {
	tx  *bolt.Tx
	err error
	// listed remembers which packs are recorded.
	listed map[ulid.ULID]bool
}

func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

func (tx *Tx) corrupt(b Bucket) {
	tx.fail(errs.Damaged("the database has a corrupt record among its %s", b))
}

// open returns nil only for a corrupt file. The panic that follows is contained,
// and is reported as this damage.
func (tx *Tx) open(b Bucket) *bolt.Bucket {
	found := tx.tx.Bucket([]byte(b))
	if found == nil {
		tx.fail(errs.Damaged("the database has lost its %s", b))
	}
	return found
}

// unseal checks a record at a cursor, and reports false past either end.
func (tx *Tx) unseal(b Bucket, key, sealed []byte) ([]byte, bool) {
	if key == nil {
		return nil, false
	}
	value, ok := wire.Unseal(key, sealed)
	if !ok || !b.fits(key, value) {
		tx.corrupt(b)
		return nil, false
	}
	return value, true
}

// fits reports whether a record has the sizes that its readers rely on. A page
// number that has rotted can lead to the sound records of another bucket.
func (b Bucket) fits(key, value []byte) bool {
	switch b {
	case objects:
		return len(key) == len(object.ID{})
	case packs, discarded:
		return len(key) == len(ulid.ULID{})
	case damaged:
		return len(value)%len(object.ID{}) == 0
	}
	return true
}

// get returns a value that is valid until the transaction ends.
func (tx *Tx) get(b Bucket, key []byte) ([]byte, bool) {
	cursor := tx.open(b).Cursor()
	found, sealed := cursor.Seek(key)
	value, ok := tx.unseal(b, found, sealed)
	if bytes.Equal(found, key) {
		return value, ok
	}
	// A key that has rotted leads the search astray, and then it ends beside
	// that key, or in the wrong place. So a miss counts only between two sound
	// records that lie on either side of it.
	before, sealed := cursor.Prev()
	tx.unseal(b, before, sealed)
	if found != nil && bytes.Compare(found, key) < 0 || bytes.Compare(before, key) >= 0 && before != nil {
		tx.corrupt(b)
	}
	return nil, false
}

// scan yields the records whose keys start with prefix, in order.
func (tx *Tx) scan(b Bucket, prefix []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		tx.get(b, prefix) // checks the record before the first
		cursor := tx.open(b).Cursor()
		for key, sealed := cursor.Seek(prefix); ; key, sealed = cursor.Next() {
			value, ok := tx.unseal(b, key, sealed)
			if !ok || !bytes.HasPrefix(key, prefix) || !yield(key, value) {
				return
			}
		}
	}
}

// put stores a record. The caller must not use value afterwards.
func (tx *Tx) put(b Bucket, key, value []byte) {
	tx.fail(tx.open(b).Put(key, wire.Seal(key, value)))
}

func (tx *Tx) delete(b Bucket, key []byte) { tx.fail(tx.open(b).Delete(key)) }

func getJSON[V any](tx *Tx, b Bucket, key []byte) (v V, ok bool) {
	if value, ok := tx.get(b, key); ok {
		return decodeJSON[V](tx, b, value), true
	}
	return v, false
}

// mustGetJSON reads a record that another one points to.
func mustGetJSON[V any](tx *Tx, b Bucket, key []byte) V {
	v, ok := getJSON[V](tx, b, key)
	if !ok {
		tx.corrupt(b)
	}
	return v
}

func allJSON[V any](tx *Tx, b Bucket) []V {
	var all []V
	for _, value := range tx.scan(b, nil) {
		all = append(all, decodeJSON[V](tx, b, value))
	}
	return all
}

func decodeJSON[V any](tx *Tx, b Bucket, value []byte) (v V) {
	if json.Unmarshal(value, &v) != nil {
		tx.corrupt(b)
	}
	return v
}

func putJSON[V any](tx *Tx, b Bucket, key []byte, v V) {
	value, err := json.Marshal(v)
	tx.fail(err)
	tx.put(b, key, value)
}
