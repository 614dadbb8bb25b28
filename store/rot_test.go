package store_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/storage/boltfile"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

var rotRounds = flag.Int("rot.rounds", 1, "how many times over to run the seeded rot tests, each time with new seeds")

// rotting is a store to be damaged again and again, and the truth about it.
// A seed fixes the choices, but IDs and times differ from run to run, so each
// case logs what it did.
type rotting struct {
	fixture
	pristine storeCopy
	listed   []store.Checkpoint
	all      []saved
}

// newRotting adds a short history to a store.
func newRotting(f fixture) rotting {
	f.dir.Write("sub/text", strings.Repeat("compressible ", 100))
	f.dir.Write("sub/noise", testkit.Noise(1, 500))
	f.dir.Symlink("sub/text", "link")
	one := f.save("one", "first")
	f.discard(f.create("discarded before the collection"))
	f.collect()
	f.dir.Write("sub/noise", testkit.Noise(2, 500))
	two := f.save("two")
	f.discard(f.create("discarded"))
	require.NoError(f.t, f.tag("second", two.Checkpoint))
	other := f.beside("other").save("other")
	f.dir.Write("sub/text", "short")
	three := f.save("three")
	f.edit("reserve", func(s string) string { return s[:1000] }) // quicker to put back
	return rotting{f, f.copyOfStore(), f.list(), []saved{one, two, other, three}}
}

// A harm damages one file of the store, and says how.
type harm func(r rotting, rng *rand.Rand, path string) string

func flipAt(r rotting, rng *rand.Rand, path string, at int) string {
	data, bit := []byte(r.pristine[path]), rng.IntN(8)
	data[at] ^= 1 << bit
	r.storeDir().Write(path, string(data))
	return fmt.Sprintf("flipped bit %d of byte %d", bit, at)
}

func flipAnywhere(r rotting, rng *rand.Rand, path string) string {
	return flipAt(r, rng, path, rng.IntN(len(r.pristine[path])))
}

func truncate(r rotting, rng *rand.Rand, path string) string {
	size := rng.IntN(len(r.pristine[path]))
	r.storeDir().Write(path, r.pristine[path][:size])
	return fmt.Sprintf("cut to %d bytes", size)
}

func empty(r rotting, _ *rand.Rand, path string) string {
	r.storeDir().Write(path, "")
	return "emptied"
}

func scribble(r rotting, _ *rand.Rand, path string) string {
	r.storeDir().Write(path, testkit.Noise(1, 100))
	return "overwritten"
}

func remove(r rotting, _ *rand.Rand, path string) string {
	r.storeDir().Remove(path)
	return "removed"
}

// span is a run of bytes in the database.
type span struct{ at, size int }

func flipWithin(spans []span) harm {
	return func(r rotting, rng *rand.Rand, path string) string {
		s := spans[rng.IntN(len(spans))]
		return flipAt(r, rng, path, s.at+rng.IntN(s.size))
	}
}

// anatomy finds the parts of the database's pages that are in use, by their names.
func (r rotting) anatomy() map[string][]span {
	const page, header, element = boltfile.PageSize, 16, 16
	db, err := bolt.Open(r.files.Database(), 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	require.NoError(r.t, err)
	defer db.Close()
	parts, data := make(map[string][]span), []byte(r.pristine["meta.db"])
	add := func(name string, at, size int) { parts[name] = append(parts[name], span{at, size}) }
	field := func(at int) int { return int(binary.NativeEndian.Uint32(data[at:])) }
	require.NoError(r.t, db.View(func(tx *bolt.Tx) error {
		for id := 0; id*page < int(tx.Size()); id++ {
			info, err := tx.Page(id)
			require.NoError(r.t, err)
			at := id * page
			body, last := at+header+info.Count*element, at+header+(info.Count-1)*element
			switch info.Type {
			case "free":
				continue
			case "meta":
				add("meta page", at, header+64)
			case "freelist":
				add("freelist", at, header+8*info.Count)
			case "branch":
				add("branch header", at, header)
				add("branch element", at+header, info.Count*element)
				add("branch key", body, last+field(last)+field(last+4)-body)
			case "leaf":
				add("leaf header", at, header)
				add("leaf element", at+header, info.Count*element)
				add("record", body, last+field(last+4)+field(last+8)+field(last+12)-body)
				if field(at+header) == 1 { // a page of buckets
					for e := at + header; e < body; e += element {
						key := e + field(e+4)
						add("bucket", key, field(e+8)+min(field(e+12), 3*header+element))
					}
				}
			}
			id += info.OverflowCount
		}
		return nil
	}))
	return parts
}

// run harms one of the files whose paths start with prefix, in as many cases as seeds says.
func (r rotting) run(name, prefix string, seeds int, do harm) {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(r.pristine)), func(path string) bool { return !strings.HasPrefix(path, prefix) })
	require.NotEmpty(r.t, paths, prefix)
	for seed := range seeds * *rotRounds {
		r.t.Run(fmt.Sprintf("%s %s %d", strings.TrimSuffix(prefix, "/"), name, seed), func(t *testing.T) {
			r, rng := r, rand.New(rand.NewPCG(uint64(seed), uint64(len(name))))
			r.fixture = r.during(t)
			r.pristine.putBack(r.fixture)
			path := paths[seed%len(paths)]
			t.Log(path, do(r, rng, path))

			r.st = open(t, r.st.Path())
			r.h = fsdir.New(r.st)
			r.requireRightOrDamaged()
			afterRepair := func() {}
			if seed%2 == 0 { // repair must also cope with what was written on top of the damage
				afterRepair = r.workOn()
			}
			r.requireRepairable(prefix == "packs/")
			afterRepair()
		})
	}
}

// succeeded accepts no failure but damage.
func (r *rotting) succeeded(err error) bool {
	r.t.Helper()
	if err != nil {
		require.ErrorIs(r.t, err, store.ErrDamaged)
	}
	return err == nil
}

func (r *rotting) requireRightOrDamaged() {
	if list, err := r.st.List(r.t.Context(), store.ListOptions{}); r.succeeded(err) {
		require.Equal(r.t, r.listed, list)
	}
	if cp, err := r.st.Resolve(r.t.Context(), r.dir.Path, "second"); r.succeeded(err) {
		require.Equal(r.t, "two", cp.Message)
	}
	for _, cp := range r.all {
		if tree, err := r.fork(cp.Checkpoint); r.succeeded(err) {
			require.Equal(r.t, cp.tree, tree)
		}
	}
}

// workOn rolls back and makes a checkpoint, and adds what that brings to the
// truth. A rollback that meets damage may have to be settled after the repair,
// which is what the returned function checks.
func (r *rotting) workOn() (afterRepair func()) {
	ctx, target := r.t.Context(), r.all[0]
	r.dir.Remove(".")
	r.dir.Write("sub/noise", "unsaved")
	r.dir.Write("file", "three")
	states := []testkit.Tree{r.dir.Tree(), target.tree}
	if _, err := r.h.Rollback(ctx, r.dir.Path, target.ID, fsdir.RollbackOptions{}); r.succeeded(err) {
		require.Equal(r.t, target.tree, r.dir.Tree())
		r.dir.Write("file", "new")
		states = []testkit.Tree{r.dir.Tree()}
	}
	if res, err := r.h.Create(ctx, r.dir.Path, fsdir.CreateOptions{Message: "new"}); r.succeeded(err) {
		r.all = append(slices.Clone(r.all), saved{Checkpoint: res.Checkpoint, tree: r.dir.Tree()})
	}
	return func() {
		_, err := r.h.Recover(ctx, r.dir.Path)
		require.NoError(r.t, err)
		require.Contains(r.t, states, r.dir.Tree())
	}
}

// isNew is true of a checkpoint that workOn made.
func (r *rotting) isNew(cp store.Checkpoint) bool {
	return !slices.ContainsFunc(r.listed, func(old store.Checkpoint) bool { return old.ID == cp.ID })
}

func (r *rotting) requireRepairable(mayHurt bool) {
	repaired, err := r.st.Repair(r.t.Context())
	require.NoError(r.t, err)
	if !mayHurt {
		require.Empty(r.t, repaired.Hurt)
	}
	found, err := r.st.Verify(r.t.Context(), store.VerifyOptions{Data: true})
	require.Equal(r.t, len(repaired.Hurt) == 0, r.succeeded(err), "%+v", found)
	require.Empty(r.t, found.Problems)
	require.False(r.t, found.NeedsRepair)
	require.Equal(r.t, repaired.Hurt, found.Hurt)

	isHurt := func(cp store.Checkpoint) bool {
		return slices.ContainsFunc(repaired.Hurt, func(h store.Hurt) bool { return h.ID == cp.ID })
	}
	list, want := r.list(), slices.Clone(r.listed)
	headMayHaveMoved := len(list) > len(want)
	list = slices.DeleteFunc(list, r.isNew)
	require.Len(r.t, list, len(want))
	for i := range want {
		want[i].Damaged = isHurt(want[i])
		if headMayHaveMoved {
			want[i].Head = list[i].Head
		}
	}
	require.Equal(r.t, want, list)
	for _, cp := range r.all {
		if isHurt(cp.Checkpoint) {
			_, err := r.fork(cp.Checkpoint)
			require.ErrorIs(r.t, err, store.ErrDamaged)
		} else {
			r.requireRestores(cp)
		}
	}
}

func TestRotInAnyFileGivesTheRightResultOrDamageAndIsRepaired(t *testing.T) {
	t.Parallel()
	r := newRotting(newFixture(t))
	for prefix, seeds := range map[string]int{"format": 1, "meta.db": 1, "reserve": 1, "cache/": 2, "packs/": len(r.packs())} {
		r.run("flipped", prefix, 1+seeds, flipAnywhere)
		r.run("truncated", prefix, seeds, truncate)
		r.run("emptied", prefix, 1, empty)
		r.run("removed", prefix, seeds, remove)
	}
	r.run("overwritten", "locks/", 2, scribble)
	r.run("removed", "locks/", 2, remove)
}

func TestRottedStatCacheNeverMakesAWrongCheckpoint(t *testing.T) {
	t.Parallel()
	f, _ := newFaultyFixture(t) // whose files are old enough to be cached
	f.dir.Write("sub/a", "a")
	f.dir.Write("sub/b", "b")
	f.create("one")
	caches, err := afero.Glob(f.dir.Fs, f.files.Caches()+"/*")
	require.NoError(t, err)
	path := "cache/" + filepath.Base(caches[0])
	r, rng := rotting{fixture: f, pristine: storeCopy{path: f.storeDir().Read(path)}}, rand.New(rand.NewPCG(1, 0))

	for range 20 * *rotRounds {
		what := flipAnywhere(r, rng, path)
		res, err := f.h.Create(t.Context(), f.dir.Path, fsdir.CreateOptions{IfChanged: true})
		require.NoError(t, err, what)
		require.True(t, res.Unchanged, what)
	}
}

func (r rotting) runOnEachPartOfTheDatabase(seeds int) {
	for part, spans := range r.anatomy() {
		r.run(part, "meta.db", seeds, flipWithin(spans))
	}
}

func TestRotInAnyPartOfASmallDatabaseIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	newRotting(newFixture(t)).runOnEachPartOfTheDatabase(2)
}
