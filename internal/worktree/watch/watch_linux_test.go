package watch

import (
	"testing"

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
	watcher, err := Start(f.store, f.Path)
	require.NoError(t, err)
	t.Cleanup(watcher.Close)
	f.watcher = watcher
	require.False(t, f.ask().Complete, "nothing is known of the time before the first question")
	return f
}

// ask goes past the socket, whose deadline a busy machine could miss.
func (f *fixture) ask() *Report {
	var answer []byte
	f.watcher.update(func(t *tree) {
		t.catchUp()
		answer = t.appendReport(nil, f.token)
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
	_, err := Start(f.store, f.Path)
	require.ErrorIs(t, err, ErrWatched)
}

func TestNobodyAnswersForAnotherDirectory(t *testing.T) {
	f := watched(t)
	require.Nil(t, Ask(t.Context(), f.store, afero.NewOsFs(), f.At("src"), ""))
}
