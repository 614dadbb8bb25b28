package fsdir_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/oddfs"
)

func anyDisk(oddfs.Disk) bool { return true }

// saved returns a file of a checkpoint.
func (f *fixture) saved(cp fsdir.CreateResult, path string) string {
	var content strings.Builder
	require.NoError(f.t, f.st.Cat(f.t.Context(), cp.ID, path, &content))
	return content.String()
}

func (f *fixture) openFile(path string, flag int) *os.File {
	file, err := os.OpenFile(f.At(path), flag, 0o644)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestDataAfterWrittenZerosAndAfterHolesIsSaved(t *testing.T) {
	onModels(t, anyDisk, func(t *testing.T, f *fixture) {
		dense := testkit.Noise(1, 200<<10) + strings.Repeat("\x00", 400<<10) + testkit.Noise(2, 200<<10)
		f.Write("dense", dense)
		sparse := f.openFile("sparse", os.O_WRONLY|os.O_CREATE)
		for _, off := range []int64{0, 4 << 20} {
			_, err := sparse.WriteAt([]byte(dense), off)
			require.NoError(t, err)
		}
		require.NoError(t, sparse.Truncate(8<<20))
		require.NoError(t, sparse.Close())
		f.roundTrip(func() {
			f.Remove("dense")
			f.Remove("sparse")
		})
	})
}

func TestRewritesWithinOneSecondEachKeepTheirOwnBytes(t *testing.T) {
	onModels(t, func(d oddfs.Disk) bool { return d.WholeSeconds }, func(t *testing.T, f *fixture) {
		for i := range 10 {
			f.Write("a", fmt.Sprint(i))
			age()
			require.Equal(t, fmt.Sprint(i), f.saved(f.save(), "a"))
		}
	})
}

func TestFileRewrittenUnderOneStatIsNotSavedTorn(t *testing.T) {
	f, disk := onFaultFs(t)
	disk.StopClock()
	f.Write("a", testkit.Noise(1, 1<<20))
	rewritten := testkit.Noise(2, 1<<20)
	disk.Before = at("read", 3, func() error {
		f.Write("a", rewritten)
		return nil
	})
	cp := f.save()
	disk.Before = nil
	require.Zero(t, strings.Compare(rewritten, f.saved(cp, "a")), "the content differs, and is too long to print")
}

func TestOpenFileIsReplacedWhereItWouldLinger(t *testing.T) {
	onModels(t, func(d oddfs.Disk) bool { return d.Linger != "" }, func(t *testing.T, f *fixture) {
		f.Write("a", "good")
		good, cp := f.Tree(), f.save()
		f.Write("a", "bad")
		f.Write("junk/b", "bad")
		open := []*os.File{f.openFile("a", os.O_RDONLY), f.openFile("junk/b", os.O_RDONLY)}

		res := f.back(cp)
		require.Len(t, res.Warnings, 1)
		require.Contains(t, res.Warnings[0], "could not be removed: a program still has a file open")
		require.Equal(t, "good", f.Read("a"))
		require.False(t, f.Exists("junk"))
		next := f.save()
		require.Empty(t, next.Recovered)
		require.Equal(t, 1, next.Counts.Files)

		staging := f.Sub(next.LeftOut[0].Path)
		for _, file := range open {
			require.NoError(t, file.Close())
		}
		testkit.Await(t, func() bool {
			entries, err := os.ReadDir(staging.Path)
			return err == nil && len(entries) == 0
		})
		f.undo()
		require.Equal(t, "bad", f.Read("junk/b"))
		f.undo()
		require.Equal(t, good, f.Tree())
	})
}

func TestLingeringFileIsNeitherSavedNorInTheWay(t *testing.T) {
	onModels(t, func(d oddfs.Disk) bool { return d.Linger != "" }, func(t *testing.T, f *fixture) {
		cp := f.save()
		f.Write("logs/app.log", "1")
		f.Write("logs/junk", "1")
		f.openFile("logs/app.log", os.O_WRONLY)
		f.Remove("logs/app.log")
		require.Equal(t, 1, f.save().Counts.Files)
		require.Equal(t, []string{"logs"}, pathsOf(f.back(cp).Kept))
		require.False(t, f.Exists("logs/junk"))
	})
}

func TestRollbackSyncsEachFileAndFolderWhereSyncfsDoesNothing(t *testing.T) {
	f := onModel(t, oddfs.NFS)
	for i := range 300 {
		f.Write(fmt.Sprintf("top/%d/file", i), "1")
	}
	f.link("top/0/file", "top/linked")
	cp := f.save()
	f.Remove("top")
	f.back(cp)
	require.Empty(t, oddfs.Unsynced(f.Dir))
}

func TestCheckpointNeverCountsOnALostPackAmongMany(t *testing.T) {
	for _, damage := range []string{"removed", "truncated"} {
		f := onDisk(t)
		for i := range 70 {
			f.Write("counter", fmt.Sprint(i))
			f.save()
		}
		f.Write("late/file", "good")
		letClockTick()
		_, pack := f.savePack()
		packDamages[damage](t, pack)

		want, cp := f.Tree(), f.save()
		require.Contains(t, cp.Warnings[0], pack)
		f.Remove("late")
		f.back(cp)
		require.Equal(t, want, f.Tree())
	}
}

// With so many packs, the scan looks up its objects and does not look at every pack.
func TestSmallDirectoryWithALongHistoryNeverCountsOnALostPack(t *testing.T) {
	t.Parallel()
	f := &fixture{Dir: testkit.TempDir(t), t: t}
	packs := afero.NewMemMapFs()
	f.open(t.TempDir(), packs)
	f.Write("early/file", "good")
	letClockTick()
	f.save()
	first, err := afero.Glob(packs, filepath.Join(f.st.Path(), "packs", "*"))
	require.NoError(t, err)
	for range 270 {
		f.save()
	}
	require.NoError(t, packs.Remove(first[0]))

	want, cp := f.Tree(), f.save()
	f.Remove("early")
	f.back(cp)
	require.Equal(t, want, f.Tree())
}
