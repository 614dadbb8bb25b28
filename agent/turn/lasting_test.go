package turn_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// letFileTimesSettle waits until a scan may trust the times of what was just written.
func letFileTimesSettle() { time.Sleep(50 * time.Millisecond) }

func (p *project) listed() []turn.Listed {
	listed, _, err := p.log.List(p.t.Context(), store.ListOptions{})
	require.NoError(p.t, err)
	return listed
}

func TestChangeThatACallsScanPassesOverIsSomeoneElsesAtTheNextScript(t *testing.T) {
	p := newProject(t)
	p.Write("docs/notes", "old\n")
	p.Write("src/a", "old\n")
	letFileTimesSettle()
	active := p.begin("c")
	p.Write("docs/notes", "typed\n")
	p.write(active, "src/a", "new\n")
	p.during(active, turn.Call{Command: "./script"}, func() { p.Write("src/b", "new\n") })
	must(active.End(t.Context()))

	done := p.revert("@t1")
	require.Equal(t, []string{"src/a", "src/b"}, changed(done.Changes))
	require.Equal(t, []string{"docs/notes"}, done.Others)
	require.Equal(t, "typed\n", p.Read("docs/notes"))
}

func TestStoreDoesNotHoldAPackForEachCall(t *testing.T) {
	t.Parallel()
	const calls = 70
	p := newProject(t)
	active := p.begin("c")
	for i := range calls {
		p.write(active, fmt.Sprint("file", i), fmt.Sprint(i))
	}
	require.Less(t, len(must(os.ReadDir(p.At("../store/packs")))), calls/2)
	must(p.store.Verify(t.Context(), store.VerifyOptions{Data: true}))

	// The merged packs alone still have the whole history.
	p.Remove("../store/meta.db")
	must(p.store.Repair(t.Context()))
	require.Len(t, must(p.store.List(t.Context(), store.ListOptions{})), calls+1)
}

func TestListedTotalsFollowTheRecordAndItsCheckpoints(t *testing.T) {
	p := newProject(t)
	active := p.begin("c")
	p.write(active, "a", "1\n")
	require.Equal(t, &turn.Totals{Files: 1, Added: 1}, p.listed()[0].Changed)
	between := must(p.store.List(t.Context(), store.ListOptions{}))[0]

	p.write(active, "b", "1\n2\n")
	must(active.End(t.Context()))
	require.Equal(t, &turn.Totals{Files: 2, Added: 3}, p.listed()[0].Changed)

	require.NoError(t, p.store.Discard(t.Context(), p.Path, between.ID))
	require.Nil(t, p.listed()[0].Changed)
}

// withAnEditPassedOver begins a turn, in which the person has edited docs/notes since the last full scan.
func withAnEditPassedOver(t *testing.T) (*project, *turn.Active) {
	p := newProject(t)
	p.Write("docs/notes", "old\n")
	p.Write("src/a", "old\n")
	letFileTimesSettle()
	active := p.begin("c")
	p.Write("docs/notes", "typed\n")
	letFileTimesSettle()
	letFileTimesSettle()
	return p, active
}

func (p *project) run(active *turn.Active, command string) {
	p.during(active, turn.Call{Command: command}, func() { testkit.Shell(p.t, p.Path, os.Environ(), command) })
}

func (p *project) head() store.Checkpoint {
	return must(p.store.Resolve(p.t.Context(), p.Path, "@"))
}

func TestEditThatWasPassedOverStaysOutOfTheStepOfACallThatSparesAPath(t *testing.T) {
	for _, command := range []string{"rm -rf dist src/a", "rm -f notes src/a", "echo x > .ckptignore; rm src/a"} {
		p, active := withAnEditPassedOver(t)
		p.run(active, command)
		step := must(fsdir.New(p.store).Compare(t.Context(), p.Path, p.head().Parent, fsdir.CompareOptions{To: p.head().ID}))
		require.NotContains(t, changed(step.Changes), "docs/notes", command)
		must(active.End(t.Context()))
		done := p.revert("@t1")
		require.Empty(t, done.Left, command)
		require.Equal(t, "old\ntyped\n", p.Read("src/a")+p.Read("docs/notes"), command)
	}
}

func TestRollbackToACallsCheckpointKeepsAnEarlierEditThatItPassedOver(t *testing.T) {
	p, active := withAnEditPassedOver(t)
	p.write(active, "src/a", "one\n")
	first := p.head()
	p.write(active, "src/a", "two\n")
	must(active.End(t.Context()))
	_, res, err := p.log.Rollback(t.Context(), first.ID.String(), fsdir.RollbackOptions{})
	require.NoError(t, err)
	require.Equal(t, "one\ntyped\n", p.Read("src/a")+p.Read("docs/notes"))
	require.Equal(t, "docs/notes", res.Kept[0].Path)
}

func TestWriteByAnotherNameIsSavedFirstAndTakenBack(t *testing.T) {
	for _, command := range []string{"ln -s docs q && echo x > q/notes", "cd link && rm ../notes", "rm link/../notes", "mv link r && rm r/../notes", "echo x >> hard"} {
		p := newProject(t)
		p.Write("docs/notes", "old\n")
		p.Mkdir("docs/deep")
		p.Symlink("docs/deep", "link")
		if strings.HasSuffix(command, "hard") {
			require.NoError(t, os.Link(p.At("docs/notes"), p.At("hard")))
		}
		letFileTimesSettle()
		active := p.begin("c")
		require.NoError(t, os.WriteFile(p.At("docs/notes"), []byte("typed\n"), 0o600))
		p.run(active, command)
		must(active.End(t.Context()))
		must(p.log.Revert(t.Context(), "@t1", turn.RevertOptions{Unsure: true}))
		require.Equal(t, "typed\n", p.Read("docs/notes"), command)
	}
}

func TestCommandOnlyReadsUnlessItWritesAFileFromSomeFolder(t *testing.T) {
	for command, want := range map[string]bool{"ls > /dev/null": true, "rm -rf ../dev/other": false, "echo x > ../../sys/x.c": false} {
		require.Equal(t, want, (&turn.Call{Command: command}).OnlyReads(), command)
	}
}

func TestListedTotalsFollowAPurge(t *testing.T) {
	p := newProject(t)
	active := p.begin("c")
	p.write(active, ".env", "KEY\n")
	must(active.End(t.Context()))
	must(p.store.Purge(t.Context(), p.Path, []string{".env"}, store.PurgeOptions{}))
	require.Equal(t, &turn.Totals{}, p.listed()[0].Changed)
}

func TestPruneFreesWhatAScanHasStoredWithoutACheckpoint(t *testing.T) {
	p := newProject(t)
	for i := range 300 {
		p.Write(fmt.Sprint("file", i), "")
	}
	p.begin("c")
	for round := range 5 {
		when := time.Unix(int64(round), int64(round))
		for i := range 300 {
			require.NoError(t, os.Chtimes(p.At(fmt.Sprint("file", i)), when, when))
		}
		p.begin("c")
	}
	must(p.store.Prune(t.Context(), store.PruneOptions{}))
	require.Less(t, must(p.store.Collect(t.Context())).Freed, int64(1000))
}

func TestRollbackToACallsCheckpointRestoresAFileThatWasMovedIntoPlaceSince(t *testing.T) {
	p, active := withAnEditPassedOver(t)
	p.write(active, "other/notes", "swapped in\n")
	letFileTimesSettle()
	p.run(active, "echo typed > docs/notes")
	target := p.head()
	p.run(active, "mv docs old && mv other docs && touch docs/extra")
	_, _, err := p.log.Rollback(t.Context(), fmt.Sprint(target.Number), fsdir.RollbackOptions{})
	require.NoError(t, err)
	require.Equal(t, "typed\n", p.Read("docs/notes"))
}
