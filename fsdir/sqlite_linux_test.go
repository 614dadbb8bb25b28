package fsdir_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

const db = "data/app.db"

// withDatabase has one with a table t that holds the row 1.
func withDatabase(t *testing.T, mode string) *fixture {
	t.Parallel()
	f := onDisk(t)
	f.Mkdir("data")
	f.SQL(db, "pragma journal_mode="+mode+"; create table t(n integer primary key, filler); insert into t values(1, 0)")
	return f
}

// crashWith leaves a row that only the log has.
func (f *fixture) crashWith(row int) {
	server := f.Serve(f.t, db)
	server.Do(fmt.Sprintf("insert into t values(%d, 0)", row))
	server.Kill()
	require.True(f.t, f.Exists(db+"-wal"))
}

// rows reads a copy, since to open a database changes its files.
func (f *fixture) rows() string {
	copied := testkit.TempDir(f.t)
	require.NoError(f.t, os.CopyFS(copied.Path, os.DirFS(f.At("data"))))
	require.Equal(f.t, "ok", copied.SQL("app.db", "pragma integrity_check"))
	return copied.SQL("app.db", "select group_concat(n) from t")
}

func TestDatabaseUnderABusyWriterIsSavedWholeWithEveryEarlierCommit(t *testing.T) {
	for _, mode := range []string{"wal", "delete", "truncate", "persist"} {
		t.Run(mode, func(t *testing.T) {
			f := withDatabase(t, mode)
			server := f.Serve(f.t, db)
			server.Do("pragma synchronous=off;\n.output /dev/null\npragma journal_mode=" + mode + "; pragma wal_autocheckpoint=50;\n.output\n")
			var committed atomic.Int64
			var stop atomic.Bool
			var writer errgroup.Group
			writer.Go(func() error {
				for n := int64(2); !stop.Load(); n++ {
					// It keeps few rows, so that its pages are written over all the time.
					if err := server.Try(fmt.Sprintf("begin; insert into t values(%d, randomblob(300)); delete from t where n < %[1]d - 200; commit", n)); err != nil {
						return err
					}
					committed.Store(n)
					time.Sleep(300 * time.Microsecond) // the pace of a busy server
				}
				return nil
			})
			saved := make(map[ulid.ULID]int64)
			for range 8 {
				last := committed.Load()
				testkit.Await(t, func() bool { return committed.Load() > last+20 })
				before := committed.Load()
				cp := f.save()
				assert.Zero(t, cp.Counts.Skipped, cp.LeftOut)
				saved[cp.ID] = before
			}
			stop.Store(true)
			require.NoError(t, writer.Wait())

			for id, before := range saved {
				fork := f.Sub("../" + id.String())
				_, err := f.h.Fork(t.Context(), id, fork.Path)
				require.NoError(t, err)
				require.Equal(t, "ok\n1", fork.SQL(db, fmt.Sprintf("pragma integrity_check; select max(n) >= %d from t", before)))
			}
		})
	}
}

func TestCheckpointWritesNothingToADatabase(t *testing.T) {
	f := withDatabase(t, "wal")
	f.Serve(f.t, db).Do("insert into t values(2, 0)")
	before := f.Tree()
	f.save()
	require.Equal(t, before, f.Tree())
}

func TestJournalIsSavedIfACrashLeftItAndNotIfItsTransactionIsLive(t *testing.T) {
	f := withDatabase(t, "delete")
	server := f.Serve(f.t, db)
	server.Do("begin; insert into t values(2, 0)")
	require.True(t, f.Exists(db+"-journal"))
	require.Equal(t, 1, f.save().Counts.Files)

	// With so small a cache it writes to the database before it commits.
	server.Do("pragma cache_size=1; insert into t values(3, randomblob(900000))")
	server.Kill()
	cp := f.save()
	require.Equal(t, 2, cp.Counts.Files)
	f.Remove("data")
	f.back(cp)
	require.Equal(t, "1", f.rows())
}

func TestDatabaseThatStaysLockedIsSkippedWhole(t *testing.T) {
	f := withDatabase(t, "wal")
	server := f.Serve(f.t, db)
	server.Do("\n.output /dev/null\npragma locking_mode=exclusive;\n.output\ninsert into t values(2, 0)")
	cp := f.save()
	require.Equal(t, map[string]string{db: "unstable", db + "-wal": "unstable"}, leftOut(cp))
	require.Equal(t, "a writer kept the database locked", cp.LeftOut[0].Detail)

	server.Kill()
	f.rollback(cp, fsdir.RollbackOptions{})
	require.Equal(t, "1,2", f.rows())
}

func TestRollbackNeverLeavesALaterLogBesideAnEarlierDatabase(t *testing.T) {
	for name, c := range map[string]struct {
		rules string
		opts  fsdir.RollbackOptions
	}{
		"whole":          {},
		"by its path":    {opts: fsdir.RollbackOptions{Paths: []string{db}}},
		"by its log":     {opts: fsdir.RollbackOptions{Paths: []string{db + "-wal"}}},
		"ignoring a log": {rules: "*-wal\n*-shm\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := withDatabase(t, "wal")
			f.Write(".ckptignore", c.rules)
			clean := f.save()
			f.crashWith(9)
			res := f.rollback(clean, c.opts)
			require.Empty(t, res.Left)
			require.Empty(t, res.Kept)
			require.Equal(t, "1", f.rows())
			f.crashWith(2)
			logged := f.save()
			require.Empty(t, logged.LeftOut)
			f.SQL(db, "insert into t values(3, 0)")
			f.crashWith(4)

			require.Empty(t, f.rollback(logged, c.opts).Left)
			require.Equal(t, "1,2", f.rows())
			require.Empty(t, f.rollback(clean, c.opts).Left)
			require.Equal(t, "1", f.rows())
			require.False(t, f.Exists(db+"-wal"))
			f.undo()
			require.Equal(t, "1,2", f.rows())

			f.Remove(db)
			require.Empty(t, f.rollback(clean, c.opts).Left)
			require.Equal(t, "1", f.rows())
		})
	}
}

func TestDatabaseThatIsExcludedOrLeftKeepsItsLog(t *testing.T) {
	f := withDatabase(t, "wal")
	f.crashWith(2)
	all := f.save()
	f.Write(".ckptignore", "*.db\n")
	none := f.save()
	require.Equal(t, map[string]string{db: "ignored", db + "-wal": "ignored", db + "-shm": "ignored"}, leftOut(none))
	f.crashWith(3)
	f.Remove(".ckptignore")

	f.back(none)
	require.Equal(t, "1,2,3", f.rows())
	res := f.rollback(all, fsdir.RollbackOptions{Leave: []string{db + "-shm"}})
	require.Equal(t, []string{db + " is left too, since the files of a database stay together"}, res.Warnings)
	require.Equal(t, "1,2,3", f.rows())
}

func TestUndoAndRevertDoNotPassOverALogThatCameSince(t *testing.T) {
	f := withDatabase(t, "wal")
	first := f.save()
	f.SQL(db, "insert into t values(2, 0)")
	second := f.save()
	f.crashWith(3)
	back := []fsdir.Branch{{From: second.ID, To: first.ID}}
	_, err := f.h.Merge(t.Context(), f.Path, back, fsdir.MergeOptions{})
	require.Equal(t, &fsdir.ConflictError{Paths: []string{db + "-shm", db + "-wal"}}, err)
	_, err = f.h.Merge(t.Context(), f.Path, back, fsdir.MergeOptions{Force: true})
	require.NoError(t, err)
	require.Equal(t, "1", f.rows())

	f.back(second)
	f.crashWith(4)
	_, err = f.h.Undo(t.Context(), f.Path, fsdir.UndoOptions{})
	require.ErrorAs(t, err, new(*fsdir.ConflictError))
	_, err = f.h.Undo(t.Context(), f.Path, fsdir.UndoOptions{Force: true})
	require.NoError(t, err)
	require.Equal(t, "1", f.rows())
}

func TestRevertPassesOverADatabaseWhoseLogWasNotSaved(t *testing.T) {
	f := withDatabase(t, "wal")
	first := f.save()
	f.SQL(db, "insert into t values(2, 0)")
	require.NoError(t, unix.Mkfifo(f.At(db+"-wal"), 0o600))
	second := f.save()
	f.Remove(db + "-wal")

	res, err := f.h.Merge(t.Context(), f.Path, []fsdir.Branch{{From: second.ID, To: first.ID}}, fsdir.MergeOptions{})
	require.NoError(t, err)
	require.Equal(t, []fsdir.Note{{Path: db, Reason: "a part of this database was left out"}}, res.Kept)
	require.Equal(t, "1,2", f.rows())
}

func TestOpenDatabaseIsLeftWholeAndItsProcessNamed(t *testing.T) {
	for _, mode := range []string{"wal", "delete"} {
		t.Run(mode, func(t *testing.T) {
			f := withDatabase(t, mode)
			f.Write("source", "good")
			cp := f.save()
			server := f.Serve(f.t, db)
			server.Do("insert into t values(2, 0)")
			f.Write("source", "bad")
			want := []fsdir.Note{{Path: db, Reason: fmt.Sprintf("process %d (sqlite3) has this database open; stop the process, and try again", server.PID())}}

			require.Equal(t, want, f.rollback(cp, fsdir.RollbackOptions{DryRun: true}).Left)
			res := f.rollback(cp, fsdir.RollbackOptions{})
			require.Equal(t, want, res.Left)
			require.Equal(t, []fsdir.Change{{Path: "source", Status: fsdir.Modified, Type: store.TypeFile}}, res.Changes)
			server.Do("insert into t values(3, 0)")
			require.Equal(t, "1,2,3", f.rows())
		})
	}
}

func TestFolderOfAnOpenDatabaseStays(t *testing.T) {
	for _, thenAFile := range []bool{false, true} {
		f := onDisk(t)
		if thenAFile {
			f.Write("data", "a file")
		}
		cp := f.save()
		f.Remove("data")
		f.Mkdir("data")
		f.Serve(f.t, db).Do("create table t(n); insert into t values(1)")
		left := pathsOf(f.rollback(cp, fsdir.RollbackOptions{}).Left)
		require.Contains(t, left, db)
		require.Equal(t, thenAFile, slices.Contains(left, "data"))
		require.Equal(t, "1", f.rows())
	}
}

func TestServerThatOnlyReadsIsNoReasonForAWarning(t *testing.T) {
	f := withDatabase(t, "wal")
	server := f.Serve(f.t, db)
	server.Do("insert into t values(2, 0)")
	cp := f.save()
	index := f.Read(db + "-shm")
	server.Do("select n from t where n < 0")
	require.NotEqual(t, index, f.Read(db+"-shm"))
	require.Empty(t, f.back(cp).Changes)
}

func TestProgramWithTheDatabaseOpenKeepsItsLocks(t *testing.T) {
	f := withDatabase(t, "wal")
	f.crashWith(2)
	cp := f.save()
	f.crashWith(3)
	var own []*os.File
	for _, path := range []string{db, db + "-shm"} {
		file, err := os.Open(f.At(path))
		require.NoError(t, err)
		defer file.Close()
		require.NoError(t, unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: 128, Len: 1}))
		own = append(own, file)
	}
	descriptors := func() (n int) {
		all, err := filepath.Glob("/proc/self/fd/*")
		require.NoError(t, err)
		for _, link := range all {
			if target, _ := os.Readlink(link); target == f.At(db) {
				n++
			}
		}
		return n
	}
	for range 3 {
		f.create(fsdir.CreateOptions{Rehash: true})
		_, err := f.h.Compare(t.Context(), f.Path, cp.ID, fsdir.CompareOptions{Patch: io.Discard})
		require.NoError(t, err)
		require.Contains(t, f.rollback(cp, fsdir.RollbackOptions{}).Left[0].Reason, fmt.Sprint("process ", os.Getpid()))
	}
	require.Equal(t, 3, descriptors(), "the program's, and two that are used again")
	for _, file := range own {
		probe := unix.Flock_t{Type: unix.F_WRLCK}
		require.NoError(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe))
		require.EqualValues(t, os.Getpid(), probe.Pid)
		require.NoError(t, file.Close())
	}
	f.back(cp)
	require.Zero(t, descriptors())
}

func TestFilesThatOnlyLookLikeADatabasesAreFiles(t *testing.T) {
	f := withDatabase(t, "delete")
	f.Write("notes", strings.Repeat("x", 512))
	f.Write("notes-journal", "good")
	f.Write("notes-wal", f.Read(db))
	f.Write(".ckptignore", "notes-shm\n")
	f.Write("notes-shm", "ignored")
	cp := f.save()
	require.Equal(t, map[string]string{"notes-shm": "ignored"}, leftOut(cp))
	f.Write("notes", "bad")
	f.Write("notes-journal", "stays")
	f.Remove("notes-wal")
	f.back(cp, "notes", "notes-wal")
	require.Equal(t, "stays", f.Read("notes-journal"))
	require.Equal(t, f.Read(db), f.Read("notes-wal"))
}

// commitHook runs a function before each commit of the store that lies on it.
type commitHook struct {
	afero.Fs
	before func()
}

func (h commitHook) WrapCommit(commit func() error) error {
	h.before()
	return commit()
}

func TestDatabaseThatIsOpenedAfterThePlanIsLeft(t *testing.T) {
	f := withDatabase(t, "wal")
	cp := f.save()
	f.SQL(db, "insert into t values(2, 0)")
	f.open(f.st.Path(), commitHook{Fs: afero.NewOsFs(), before: sync.OnceFunc(func() { f.Serve(t, db).Do("select n from t where n < 0") })})
	res := f.rollback(cp, fsdir.RollbackOptions{})
	require.Equal(t, []string{db}, pathsOf(res.Left))
	require.Empty(t, res.Changes)
	require.Equal(t, "1,2", f.rows())
}

func TestOnlyTheCommittedPartOfALiveLogIsSaved(t *testing.T) {
	f := withDatabase(t, "wal")
	server := f.Serve(t, db)
	server.Do("insert into t values(2, randomblob(2000000)); delete from t where n = 2;\n.output /dev/null\nvacuum; pragma wal_checkpoint;\n.output\ninsert into t values(3, 0)")
	require.Greater(t, f.Stat(db+"-wal").Size(), int64(2000000))
	cp := f.save()
	require.Less(t, cp.Counts.Bytes, int64(100000))
	require.True(t, f.unchanged())

	server.Kill()
	require.Greater(t, f.save().Counts.Bytes, int64(2000000), "nobody vouches for the index of a dead program")
	f.back(cp)
	require.Equal(t, "1,3", f.rows())
}
