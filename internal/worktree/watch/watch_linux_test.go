package watch

import (
	"os"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/testkit"
)

type fixture struct {
	testkit.Dir
	store   layout.Store
	watcher *Watcher
	token   string
}

// watched returns a small directory whose watcher has answered once.
func watched(t *testing.T) *fixture {
	f := &fixture{Dir: testkit.TempDir(t), store: layout.Store(t.TempDir())}
	f.Write("src/deep/a", "a")
	f.Write("src/deep/b", "b")
	f.Write("docs/c", "c")
	watcher, err := Start(f.store, f.Path, Config{})
	require.NoError(t, err)
	t.Cleanup(watcher.Close)
	f.watcher = watcher
	require.False(t, f.ask().Complete, "nothing is known of the time before the first question")
	return f
}

// ask goes past the socket, whose deadline a busy machine could miss.
func (f *fixture) ask() *Report { return f.askWith(IfChosen) }

func (f *fixture) askWith(trust Trust) *Report {
	var answer []byte
	f.watcher.update(func(t *tree) {
		t.catchUp()
		answer = t.appendReport(nil, f.token, trust)
	})
	report := readReport(new(wire.NewReader(string(answer))))
	f.token = report.Token
	return report
}

func TestEditMarksItsFolderAndThoseAboveAndNoOther(t *testing.T) {
	f := watched(t)
	f.Write("src/deep/a", "edited")

	report := f.ask()
	require.True(t, report.Complete)
	for _, path := range []string{vfs.Root, "src", "src/deep"} {
		require.True(t, report.Of(path).Changed, path)
	}
	require.False(t, report.Of("docs").Changed)
	deep := report.Of("src/deep")
	require.False(t, deep.Spared("a"))
	require.False(t, deep.Spared("A"), "on some disks that is the same file")
	require.True(t, deep.Spared("b"))
}

func TestEachTokenHearsOfAllChangesSinceItself(t *testing.T) {
	f := watched(t)
	first := f.token
	f.Write("docs/c", "edited")
	require.True(t, f.ask().Of("docs").Changed)
	require.False(t, f.ask().Of("docs").Changed)

	f.token = first
	require.True(t, f.ask().Of("docs").Changed)
}

func TestAnotherWatchersTokenVouchesForNothing(t *testing.T) {
	f := watched(t)
	f.token = watched(t).token
	require.False(t, f.ask().Complete)
}

func TestNewFolderIsWatchedAllTheWayDown(t *testing.T) {
	f := watched(t)
	f.Write("new/inner/d", "d")
	require.True(t, f.ask().Of("new/inner").Changed)

	f.Write("new/inner/d", "edited")
	inner := f.ask().Of("new/inner")
	require.False(t, inner.Spared("d"))
}

func TestRemovedFolderIsNoLongerKnown(t *testing.T) {
	f := watched(t)
	f.Remove("docs")

	top := f.ask().Of(vfs.Root)
	require.False(t, top.Knows("docs"))
	require.True(t, top.Knows("src"))
}

func TestDirectoryHasOneWatcherAtMost(t *testing.T) {
	f := watched(t)
	_, err := Start(f.store, f.Path, Config{})
	require.ErrorIs(t, err, ErrWatched)
}

func TestNobodyAnswersForAnotherDirectory(t *testing.T) {
	f := watched(t)
	require.Nil(t, Ask(f.store, afero.NewOsFs(), f.At("src"), "", ForAStep))
}

func TestADoubtThatAStepPassesOverStillCountsForOtherScans(t *testing.T) {
	f := watched(t)
	require.NoError(t, os.Link(f.At("docs/c"), f.At("link")))
	f.Remove("link")

	require.True(t, f.askWith(ForAStep).Complete)
	require.False(t, f.ask().Complete)
	require.True(t, f.ask().Complete)
	require.False(t, f.askWith(Never).Complete)
	require.True(t, f.askWith(ForAStep).Complete)
}

func TestAnAutomaticWatcherEndsWhenNobodyAsks(t *testing.T) {
	watcher, err := Start(layout.Store(t.TempDir()), testkit.TempDir(t).Path, Config{Automatic: true})
	require.NoError(t, err)
	defer watcher.Close()
	const idle = 20 * time.Millisecond
	watcher.Linger(t.Context(), idle, func() bool { return false })
	require.Greater(t, watcher.idleFor(), idle)
}

func TestSharesRunOutAndComeBack(t *testing.T) {
	const size = 7 // which no machine's limit gives
	first, second := &shares{size: size}, &shares{size: size}
	defer second.release()
	require.True(t, first.cover(size*(allShares-1)))
	require.True(t, second.cover(size))
	require.False(t, second.cover(size+1))

	first.release()
	second.release()
	require.True(t, second.cover(size*allShares))
}
