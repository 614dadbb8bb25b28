package sqlite_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/worktree/sqlite"
)

func withDatabase(t *testing.T, mode string) (testkit.Dir, vfs.Dir) {
	t.Parallel()
	dir := testkit.TempDir(t)
	dir.SQL("db", "pragma journal_mode="+mode+"; create table t(n)")
	folder, err := vfs.Open(afero.NewOsFs(), dir.Path)
	require.NoError(t, err)
	t.Cleanup(folder.Close)
	return dir, folder
}

func take(t *testing.T, folder vfs.Dir) *sqlite.Hold {
	file, err := folder.Open("db")
	require.NoError(t, err)
	t.Cleanup(file.Release)
	hold, err := sqlite.Take(t.Context(), folder, "db", file)
	require.NoError(t, err)
	t.Cleanup(hold.Release)
	require.True(t, hold.Intact())
	return hold
}

func TestHoldLetsTheLogGrowButKeepsItAndTheDatabaseAsTheyWere(t *testing.T) {
	dir, folder := withDatabase(t, "wal")
	server := dir.Serve(t, "db")
	const checkpoint = "\n.output /dev/null\npragma wal_checkpoint;\n.output\n"
	server.Do("insert into t values(1);" + checkpoint)
	take(t, folder)
	database, log := dir.Read("db"), dir.Read("db-wal")

	server.Do("insert into t values(2);" + checkpoint + "insert into t values(3)")
	require.Equal(t, database, dir.Read("db"))
	require.True(t, strings.HasPrefix(dir.Read("db-wal"), log))
	require.Greater(t, len(dir.Read("db-wal")), len(log))
}

func TestHoldEndsByItselfBeforeAWriterGivesUp(t *testing.T) {
	dir, folder := withDatabase(t, "delete")
	hold := take(t, folder)
	dir.Serve(t, "db").Do("insert into t values(1)")
	require.False(t, hold.Intact())
}

func TestHoldIsBrokenByTheFirstProgramToOpenTheLog(t *testing.T) {
	dir, folder := withDatabase(t, "wal")
	hold := take(t, folder)
	dir.Serve(t, "db").Do("insert into t values(1)")
	require.False(t, hold.Intact())
}

func TestProbeFindsAProgramWithoutListingProcesses(t *testing.T) {
	for mode, knowsPID := range map[string]bool{"wal": true, "delete": false} {
		t.Run(mode, func(t *testing.T) {
			dir, folder := withDatabase(t, mode)
			server := dir.Serve(t, "db")
			server.Do("insert into t values(1)")
			holder, open := sqlite.Probe(folder, "db")
			require.True(t, open)
			if knowsPID {
				require.Equal(t, fmt.Sprint("process ", server.PID()), holder.String())
			} else {
				require.Equal(t, "a process that ckpt cannot see", holder.String())
			}
			server.Kill()
			_, open = sqlite.Probe(folder, "db")
			require.False(t, open)
		})
	}
}
