// Package statcache remembers what a directory's files hashed to, so that a
// scan reads only those whose stat has changed.
//
// The cache is a log of sealed segments. Each holds a stamp and the records of
// the folders that changed; a later record replaces an earlier one. It is never
// synced: every sound segment states something true, and a torn one is dropped.
package statcache

import (
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/sys"
	"github.com/ckpt/ckpt/internal/vfs"
	"github.com/ckpt/ckpt/internal/wire"
)

const (
	magic      = "ckptstat1"
	lengthSize = 4
	printSize  = 4 + 5*8
)

// Stamp says which state of the store held every object that a cache names.
type Stamp struct {
	Generation ulid.ULID
	Version    uint64 // of the directory's record
}

// Cache is one directory's cache. The zero value is empty.
type Cache struct {
	stamp   Stamp
	records map[string]string
	size    int  // of the file
	sound   bool // the file ends where its last segment does
}

// Load reads as much of a cache as is sound.
func Load(fsys afero.Fs, path string) *Cache {
	data, err := readFile(fsys, path)
	c := &Cache{records: make(map[string]string), size: len(data)}
	for len(data) >= lengthSize {
		end := lengthSize + int(binary.LittleEndian.Uint32(data))
		if end > len(data) || !c.addSegment(data[lengthSize:end]) {
			break
		}
		data = data[end:]
	}
	c.sound = err == nil && len(data) == 0
	return c
}

// readFile touches no more memory than it fills, unlike afero.ReadFile.
func readFile(fsys afero.Fs, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	n, err := io.ReadFull(f, data)
	return data[:n], err
}

func (c *Cache) addSegment(sealed []byte) bool {
	segment, ok := wire.Unseal([]byte(magic), sealed)
	if !ok {
		return false
	}
	// Nothing writes to the file's bytes again, so names can point into them.
	r := wire.NewReader(unsafe.String(unsafe.SliceData(segment), len(segment)))
	var stamp Stamp
	r.Fill(stamp.Generation[:])
	stamp.Version = r.Uint(math.MaxUint64)
	if len(c.records) > 0 && stamp.Generation != c.stamp.Generation {
		return false
	}
	for c.stamp = stamp; r.More(); {
		path := r.Text()
		c.records[path] = r.Text()
	}
	return r.Err() == nil
}

// Vouches reports whether a store in that state still has all that the cache
// names. If not, its hashes are still right, but must be looked up.
func (c *Cache) Vouches(now Stamp) bool {
	return c.stamp.Generation == now.Generation && c.stamp.Version <= now.Version
}

// Folder is what a cache knows of one folder.
type Folder struct {
	Tree  object.ID
	Names []string // sorted; all that the folder held, excluded ones too
	print string
	files []string // for each name: nothing, or its print and its content's ID
	next  int      // the first of Names that Lookup has not passed
}

// Folder returns the record of the folder at path, or an empty one.
func (c *Cache) Folder(path string) Folder {
	r := wire.NewReader(c.records[path])
	f := Folder{print: r.Text()}
	r.Fill(f.Tree[:])
	n := int(r.Uint(uint64(len(r.Rest()))))
	both := make([]string, 2*n)
	f.Names, f.files = both[:n:n], both[n:]
	for i := range n {
		f.Names[i], f.files[i] = r.Text(), r.Text()
		r.Require(object.ValidName(f.Names[i]) && (i == 0 || f.Names[i-1] < f.Names[i]))
	}
	if r.Err() != nil {
		return Folder{}
	}
	return f
}

// Unchanged reports whether Names is still the folder's listing.
func (f *Folder) Unchanged(st *sys.Stat) bool { return matches(f.print, st) }

// Lookup returns the ID that an entry had, if its stat is unchanged. Names must
// be asked for in order.
func (f *Folder) Lookup(name string, st *sys.Stat) (id object.ID, ok bool) {
	for f.next < len(f.Names) && f.Names[f.next] < name {
		f.next++
	}
	if f.next == len(f.Names) || f.Names[f.next] != name {
		return id, false
	}
	file := f.files[f.next]
	if len(file) != printSize+len(id) || !matches(file[:printSize], st) {
		return id, false
	}
	copy(id[:], file[printSize:])
	return id, true
}

func matches(recorded string, st *sys.Stat) bool {
	var buf [printSize]byte
	return recorded == string(appendPrint(buf[:0], st))
}

func appendPrint(b []byte, st *sys.Stat) []byte {
	b = wire.AppendFlags(append(b, byte(st.Kind)), st.Allocated < st.Size)
	b = binary.LittleEndian.AppendUint16(b, uint16(st.Perm))
	for _, v := range [...]uint64{uint64(st.Size), uint64(st.Mtime), uint64(st.Ctime), st.Dev, st.Ino} {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	return b
}

// Record is an encoded folder.
type Record []byte

// Begin starts the record of a folder with n names, each of which must then be
// added. A nil stat says that the listing must not be trusted.
func (r Record) Begin(st *sys.Stat, tree object.ID, n int) Record {
	if r = r[:0]; st == nil {
		r = append(r, 0)
	} else {
		r = appendPrint(append(r, printSize), st)
	}
	return binary.AppendUvarint(append(r, tree[:]...), uint64(n))
}

// Add appends a name. A nil stat says that nothing is known of its content.
func (r Record) Add(name string, st *sys.Stat, id *object.ID) Record {
	r = wire.AppendString(r, name)
	if st == nil {
		return append(r, 0)
	}
	return append(appendPrint(append(r, byte(printSize+len(id))), st), id[:]...)
}

// Revision is the next state of a cache.
type Revision struct {
	old     *Cache
	changed []byte
	kept    []string
	live    int
}

// Revise starts a revision, to which every folder of the directory must be put.
func (c *Cache) Revise() *Revision { return &Revision{old: c} }

// Keep puts a folder's record as it was.
func (r *Revision) Keep(path string) {
	r.kept, r.live = append(r.kept, path), r.live+len(path)+len(r.old.records[path])
}

// Put copies a folder's record.
func (r *Revision) Put(path string, record Record) {
	if r.old.records[path] == string(record) {
		r.Keep(path)
		return
	}
	r.live += len(path) + len(record)
	r.changed = binary.AppendUvarint(wire.AppendString(r.changed, path), uint64(len(record)))
	r.changed = append(r.changed, record...)
}

// Save appends what changed, or starts the file afresh once a third of it is
// out of date. The caller holds the directory's lock, and has committed every
// object that the records name. A failure costs only time, so none is reported.
func (r *Revision) Save(fsys afero.Fs, path string, stamp Stamp) {
	const slack = 16 << 10
	appending := r.old.sound && r.old.Vouches(stamp) && r.old.size+len(r.changed) < r.live*3/2+slack
	if appending && len(r.changed) == 0 {
		return
	}
	segment := make([]byte, lengthSize, lengthSize+64+len(r.changed))
	segment = binary.AppendUvarint(append(segment, stamp.Generation[:]...), stamp.Version)
	segment = append(segment, r.changed...)
	flag := os.O_APPEND
	if !appending {
		segment = slices.Grow(segment, r.live+r.live/16)
		for _, folder := range r.kept {
			segment = wire.AppendString(wire.AppendString(segment, folder), r.old.records[folder])
		}
		// Not truncated: ext4 answers that with a flush on close.
		flag = os.O_CREATE | os.O_EXCL
		_ = fsys.Remove(path)
		_ = vfs.MkdirAll(fsys, filepath.Dir(path), 0o700)
	}
	segment = append(segment[:lengthSize], wire.Seal([]byte(magic), segment[lengthSize:])...)
	binary.LittleEndian.PutUint32(segment, uint32(len(segment)-lengthSize))
	if f, err := fsys.OpenFile(path, os.O_WRONLY|flag, 0o600); err == nil {
		_, _ = f.Write(segment)
		_ = f.Close()
	}
}
