package statcache_test

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/statcache"
	"github.com/ckpt/ckpt/internal/sys"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/wire"
)

var (
	stamp = statcache.Stamp{Generation: ulid.ULID{1}, Version: 5}
	stat  = sys.Stat{Kind: sys.Regular, Perm: 0o644, Size: 1, Mtime: 2, Ctime: 3, Dev: 4, Ino: 5}
)

// record returns a folder whose tree and files all have the ID that starts with id.
func record(id byte, names ...string) statcache.Record {
	r := statcache.Record(nil).Begin(&stat, object.ID{id}, len(names))
	for _, name := range names {
		r = r.Add(name, &stat, &object.ID{id})
	}
	return r
}

type records map[string]statcache.Record

type cacheFile struct{ testkit.Dir }

func newCacheFile(t testing.TB) cacheFile {
	return cacheFile{testkit.Dir{T: t, Fs: afero.NewMemMapFs(), Path: "/store/cache"}}
}

func (c cacheFile) load() *statcache.Cache { return statcache.Load(c.Fs, c.At("file")) }

// save returns the file as it is afterwards.
func (c cacheFile) save(at statcache.Stamp, folders records) string {
	revision := c.load().Revise()
	for path, r := range folders {
		revision.Put(path, r)
	}
	revision.Save(c.Fs, c.At("file"), at)
	return c.Read("file")
}

// tree returns the id that record was given for a folder, or zero.
func (c cacheFile) tree(path string) int { return int(c.load().Folder(path).Tree[0]) }

func TestAnyChangeOfStatHidesWhatIsCached(t *testing.T) {
	c := newCacheFile(t)
	c.save(stamp, records{".": record(7, "a", "\xff")})
	folder := c.load().Folder(".")
	require.Equal(t, []string{"a", "\xff"}, folder.Names)
	require.True(t, folder.Unchanged(&stat))
	id, ok := folder.Lookup(folder.Names[1], &stat)
	require.True(t, ok)
	require.Equal(t, object.ID{7}, id)

	for name, change := range map[string]func(*sys.Stat){
		"kind":   func(s *sys.Stat) { s.Kind = sys.Symlink },
		"mode":   func(s *sys.Stat) { s.Perm |= 0o4000 },
		"size":   func(s *sys.Stat) { s.Size++ },
		"mtime":  func(s *sys.Stat) { s.Mtime++ },
		"ctime":  func(s *sys.Stat) { s.Ctime++ },
		"device": func(s *sys.Stat) { s.Dev++ },
		"inode":  func(s *sys.Stat) { s.Ino++ },
	} {
		changed := stat
		change(&changed)
		_, ok := folder.Lookup(folder.Names[1], &changed)
		require.False(t, ok || folder.Unchanged(&changed), name)
	}
}

func TestRecordWithoutAStatMatchesNothing(t *testing.T) {
	c := newCacheFile(t)
	c.save(stamp, records{".": statcache.Record(nil).Begin(nil, object.ID{}, 1).Add("racy", nil, nil)})

	folder := c.load().Folder(".")
	require.Equal(t, []string{"racy"}, folder.Names)
	_, ok := folder.Lookup(folder.Names[0], &sys.Stat{})
	require.False(t, ok || folder.Unchanged(&sys.Stat{}))
}

func TestCacheVouchesOnlyForItsGenerationAndNoEarlierVersion(t *testing.T) {
	c := newCacheFile(t)
	require.False(t, c.load().Vouches(stamp), "there is no file")
	c.save(stamp, records{".": record(1)})

	for now, want := range map[statcache.Stamp]bool{
		stamp: true,
		{Generation: stamp.Generation, Version: 6}: true,
		{Generation: stamp.Generation, Version: 4}: false,
		{Generation: ulid.ULID{2}, Version: 5}:     false,
	} {
		require.Equal(t, want, c.load().Vouches(now), "%+v", now)
	}
}

func TestSaveAppendsOnlyWhatChanged(t *testing.T) {
	c := newCacheFile(t)
	folders := records{"steady": record(1, "a"), "busy": record(2, "b")}
	first := c.save(stamp, folders)
	require.Equal(t, first, c.save(stamp, folders))

	folders["busy"] = record(3, "b")
	added, appended := strings.CutPrefix(c.save(stamp, folders), first)

	require.True(t, appended)
	require.NotContains(t, added, "steady")
	require.Equal(t, []int{1, 3}, []int{c.tree("steady"), c.tree("busy")})
}

func TestFileIsRewrittenBeforeItGrowsFarPastItsContent(t *testing.T) {
	c := newCacheFile(t)
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprintf("file%03d", i))
	}
	folders := records{"steady": record(1, "a")}
	for id := range byte(12) {
		folders["busy"] = record(id, names...)
		require.Less(t, len(c.save(stamp, folders)), 3*len(folders["busy"]))
		require.Equal(t, []int{1, int(id)}, []int{c.tree("steady"), c.tree("busy")})
	}
}

func TestNewGenerationKeepsOnlyWhatWasPutAgain(t *testing.T) {
	c := newCacheFile(t)
	old := c.save(stamp, records{"kept": record(1), "stale": record(2)})
	next := statcache.Stamp{Generation: ulid.ULID{2}}
	fresh := c.save(next, records{"kept": record(1)})

	require.True(t, c.load().Vouches(next))
	require.Equal(t, []int{1, 0}, []int{c.tree("kept"), c.tree("stale")})

	c.Write("file", old+fresh)
	require.False(t, c.load().Vouches(next), "a later segment must not vouch for another generation's records")
}

func TestTornOrFlippedTailIsDroppedAndThenRepaired(t *testing.T) {
	c := newCacheFile(t)
	first := c.save(stamp, records{".": record(1, "a")})
	both := c.save(stamp, records{".": record(2, "a")})

	for at := len(first); at < len(both); at++ {
		for _, damaged := range []string{both[:at], both[:at] + string([]byte{both[at] ^ 1}) + both[at+1:]} {
			c.Write("file", damaged)
			require.Equal(t, 1, c.tree("."), "byte %d", at)
			c.save(stamp, records{".": record(3, "a")})
			require.Equal(t, 3, c.tree("."), "byte %d", at)
		}
	}
}

func TestCacheThatCannotBeSavedStaysAsItWas(t *testing.T) {
	c := newCacheFile(t)
	before := c.save(stamp, records{".": record(1)})
	c.Fs = afero.NewReadOnlyFs(c.Fs)

	require.Equal(t, before, c.save(stamp, records{".": record(2)}))
}

func TestBadRecordOrLengthIsIgnoredCheaply(t *testing.T) {
	for name, bad := range map[string]statcache.Record{
		"huge count":  statcache.Record(nil).Begin(&stat, object.ID{1}, 1<<30),
		"huge name":   binary.AppendUvarint(statcache.Record(nil).Begin(&stat, object.ID{1}, 1), 1<<30),
		"parent":      record(1, ".."),
		"slash":       record(1, "a/b"),
		"few entries": statcache.Record(nil).Begin(&stat, object.ID{1}, 2).Add("a", nil, nil),
	} {
		c := newCacheFile(t)
		c.save(stamp, records{".": bad})
		var folder statcache.Folder
		require.Less(t, allocated(func() { folder = c.load().Folder(".") }), uint64(64<<10), name)
		require.Zero(t, folder, name)
	}

	c := newCacheFile(t)
	c.Write("file", "\xff\xff\xff\x7fsegment")
	require.Less(t, allocated(func() { require.Zero(t, c.tree(".")) }), uint64(64<<10))
}

func FuzzLoad(f *testing.F) {
	file := newCacheFile(f).save(stamp, records{".": record(1, "a", "b")})
	f.Add([]byte(file))
	f.Add([]byte(file[4 : len(file)-wire.SealSize]))
	f.Fuzz(func(t *testing.T, data []byte) {
		// As a file, and as a sealed segment, which gets past the checksum.
		sealed := wire.Seal([]byte("ckptstat1"), []byte(string(data)))
		for _, file := range [][]byte{data, append(binary.LittleEndian.AppendUint32(nil, uint32(len(sealed))), sealed...)} {
			c := newCacheFile(t)
			c.Write("file", string(file))
			folder := c.load().Folder(".")
			for i, name := range folder.Names {
				require.True(t, object.ValidName(name), "%q", name)
				folder.Lookup(folder.Names[i], &stat)
			}
			c.save(stamp, records{".": record(9, "a")})
			require.Equal(t, 9, c.tree("."))
		}
	})
}

// allocated returns how many bytes fn takes from the heap.
func allocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
