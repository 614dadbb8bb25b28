package store_test

import (
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/store"
)

// verify also checks that the store is unchanged, and that the error agrees with the result.
func (f fixture) verify(data bool) store.VerifyResult {
	f.t.Helper()
	before := f.storeDir().Tree()
	res, err := f.st.Verify(f.t.Context(), store.VerifyOptions{Data: data})
	if len(res.Problems)+len(res.Hurt) > 0 {
		require.ErrorIs(f.t, err, store.ErrDamaged)
	} else {
		require.NoError(f.t, err)
	}
	require.Equal(f.t, before, f.storeDir().Tree())
	return res
}

func TestVerifyCountsWhatASoundStoreHolds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.Empty(t, f.list()) // which makes the database's lock files
	require.Equal(t, store.VerifyResult{Problems: []string{}, Hurt: []store.Hurt{}}, f.verify(false))
	f.create("one")
	f.beside("other").create("two")

	for _, data := range []bool{false, true} {
		want := store.VerifyResult{Checkpoints: 2, Objects: 4, Packs: 2, Data: data, Problems: []string{}, Hurt: []store.Hurt{}}
		require.Equal(t, want, f.verify(data))
	}
}

func TestVerifyNamesTheCheckpointsAndPathsThatALostPackHurts(t *testing.T) {
	t.Parallel()
	for problem, damage := range map[string]func(fixture, string){
		"is missing or empty": func(f fixture, pack string) { f.storeDir().Remove(pack) },
		"has 9 bytes where":   func(f fixture, pack string) { f.edit(pack, func(s string) string { return s[:9] }) },
	} {
		t.Run(problem, func(t *testing.T) {
			f := newFixture(t)
			f.create("sound")
			f.dir.Write("sub/inner", "shared")
			one, two := f.saveBlob("one", 1), f.save("two")
			damage(f, one.pack)

			for _, data := range []bool{false, true} {
				res := f.verify(data)
				require.True(t, res.NeedsRepair)
				require.Len(t, res.Problems, 1)
				require.Contains(t, res.Problems[0], one.pack+" "+problem)
				require.Equal(t, []store.Hurt{hurt(one, "."), hurt(two, "blob", "sub")}, res.Hurt)
			}
		})
	}
}

func TestOnlyVerifyWithDataFindsRottedContent(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"small file": 1000, "chunked file": 2 << 20} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.dir.Write("sub/blob", testkit.Noise(1, size))
			one, two := f.save("one"), f.save("two")
			f.spoilBlob(one.pack)

			require.False(t, f.verify(false).NeedsRepair)
			res := f.verify(true)
			require.True(t, res.NeedsRepair)
			require.Equal(t, []string{"pack " + f.storeDir().At(one.pack) + " is corrupt"}, res.Problems)
			require.Equal(t, []store.Hurt{hurt(one, "sub/blob"), hurt(two, "sub/blob")}, res.Hurt)
		})
	}
}

// spoilUnknownPack leaves one that the database does not know, with damage that no power cut does.
func spoilUnknownPack(f fixture, _ string) {
	database := f.storeDir().Read("meta.db")
	f.spoilBlob(f.saveBlob("later", 1).pack)
	f.storeDir().Write("meta.db", database)
}

func TestVerifyFindsDamageThatHurtsNoCheckpoint(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage  func(f fixture, pack string)
		problem string
	}{
		"a pack's record":   {func(f fixture, pack string) { f.spoil(pack, "ckptrec1") }, "is corrupt"},
		"a pack that grew":  {func(f fixture, pack string) { f.edit(pack, func(s string) string { return s + "x" }) }, "are recorded"},
		"an unknown pack":   {spoilUnknownPack, " is corrupt"},
		"a database record": {func(f fixture, _ string) { f.spoil("meta.db", "a-message") }, "corrupt record"},
		"no database":       {func(f fixture, _ string) { f.storeDir().Remove("meta.db") }, "meta.db is missing"},
		"an empty database": {func(f fixture, _ string) { f.storeDir().Write("meta.db", "") }, "meta.db is cut short"},
		"no format":         {func(f fixture, _ string) { f.storeDir().Remove("format") }, "format is missing"},
		"a corrupt format":  {func(f fixture, _ string) { f.spoil("format", "crc32") }, "format is corrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			c.damage(f, f.save("a-message").pack)

			res := f.verify(true)

			require.True(t, res.NeedsRepair)
			require.Len(t, res.Problems, 1)
			require.Contains(t, res.Problems[0], c.problem)
			require.Empty(t, res.Hurt)
		})
	}
}

func TestVerifyTakesNoLeftoverForDamage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create("one")
	f.behindTheDatabase(func() { f.create("cut off") })
	f.storeDir().Write(deadWritersPack, "torn")
	f.storeDir().Write("packs/.DS_Store", "foreign")

	res := f.verify(true)

	require.False(t, res.NeedsRepair)
	require.Equal(t, 1, res.Checkpoints)
}

func TestPackThatMayNotBeReadIsNoDamageButABadSectorIs(t *testing.T) {
	t.Parallel()
	f, disk := newFaultyFixture(t)
	f.create("one")
	failReads := func(err error) {
		disk.Before = func(op faultfs.Op) error {
			if filepath.Ext(op.Path) == ".pack" && strings.Contains(op.Name, "read") {
				return err
			}
			return nil
		}
	}

	failReads(syscall.EACCES)
	_, err := f.st.Verify(t.Context(), store.VerifyOptions{Data: true})
	require.ErrorIs(t, err, fs.ErrPermission)
	require.NotErrorIs(t, err, store.ErrDamaged)
	_, err = f.st.Repair(t.Context())
	require.ErrorIs(t, err, fs.ErrPermission)

	failReads(syscall.EIO)
	require.Len(t, f.verify(true).Hurt, 1)
}
