package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
)

// longRollback is a directory whose rollback has enough to do to be caught at it.
type longRollback struct {
	*harness
	target         string
	saved, damaged testkit.Tree
}

// removedFirst goes with a rollback's first moves, before any file is restored.
const removedFirst = "0-junk"

func newLongRollback(t *testing.T) *longRollback {
	const files, edited = 2000, 200
	name := func(i int) string { return fmt.Sprintf("folder%d/file%d", i%20, i) }
	r := &longRollback{harness: newHarness(t)}
	for i := range files {
		r.dir.Write(name(i), fmt.Sprint("saved ", i%50))
	}
	r.target, r.saved = r.create(), r.dir.Tree()
	for i := range files {
		if i < edited {
			r.dir.Write(name(i), "damaged")
		} else {
			r.dir.Remove(name(i))
		}
	}
	r.dir.Write(removedFirst, "junk")
	r.damaged = r.dir.Tree()
	return r
}

func (r *longRollback) applying() bool { return !r.dir.Exists(removedFirst) }

// killAt kills a rollback once an event has happened, and while it has staging.
func (r *longRollback) killAt(event func() bool) {
	for range 5 {
		p := r.start("rollback", r.target)
		p.until(event)
		p.signal(os.Kill)
		if p.wait().code == -1 && r.staging() {
			return
		}
		r.exits(0, "undo") // the rollback won the race
	}
	require.Fail(r.t, "every rollback ended before it could be killed")
}

func TestCreateFinishesAKilledRollback(t *testing.T) {
	t.Parallel()
	r := newLongRollback(t)
	r.killAt(r.applying)

	halfDone := r.dir.Tree()
	for _, reading := range [][]string{{"list"}, {"tag"}, {"rollback", "--dry-run"}} {
		require.Regexp(t, "warning: a rollback .* was cut off", r.exits(0, reading...).stderr)
	}
	refusal := r.exits(1, "discard", r.target).stderr
	require.Contains(t, refusal, "an unfinished operation needs checkpoint 1")
	require.Contains(t, refusal, "if it was cut off, run 'ckpt recover'")
	require.Equal(t, halfDone, r.dir.Tree())

	out := r.exits(0, "create", "--json")
	require.Contains(t, out.stderr, "finished an interrupted rollback of "+r.dir.Path)
	require.Equal(t, r.saved, r.dir.Tree())
	created := decode[fsdir.CreateResult](t, out)
	require.Equal(t, r.target, created.Parent.String())
	require.Zero(t, created.Counts.Changed)
	require.Len(t, created.Recovered, 1)
	require.Empty(t, r.exits(0, "list").stderr)
}

func TestRollbackFinishesAKilledRollbackWhichCanThenBeUndone(t *testing.T) {
	t.Parallel()
	r := newLongRollback(t)
	// With the damage as the head, "@" must be read after the recovery has moved it.
	r.create()
	r.killAt(r.applying)

	out := r.exits(0, "rollback", "--json")
	require.Contains(t, out.stderr, "finished an interrupted rollback of "+r.dir.Path)
	require.Equal(t, r.saved, r.dir.Tree())
	res := decode[fsdir.RollbackResult](t, out)
	require.Equal(t, r.target, res.Head.String())
	require.Empty(t, res.Changes)
	require.Len(t, res.Recovered, 1)

	r.exits(0, "undo")
	require.Equal(t, r.damaged, r.dir.Tree())
}

func TestRollbackKilledWhileStagingIsAllOrNothing(t *testing.T) {
	t.Parallel()
	r := newLongRollback(t)
	r.killAt(r.staging)

	out := r.exits(0, "create", "--json")
	recovered := decode[fsdir.CreateResult](t, out).Recovered
	require.Len(t, recovered, 1)
	if recovered[0].Dropped {
		require.Contains(t, out.stderr, "dropped an interrupted rollback of "+r.dir.Path)
		require.Equal(t, r.damaged, r.dir.Tree())
	} else {
		require.Equal(t, r.saved, r.dir.Tree())
	}
}

func TestCtrlCLeavesNoRollbackHalfDone(t *testing.T) {
	t.Parallel()
	r := newLongRollback(t)
	interruptAt := func(event func() bool) outcome {
		p := r.start("rollback", r.target)
		p.until(event)
		p.signal(os.Interrupt)
		return p.wait()
	}

	// While it stages it gives up, unless the signal comes too late for that.
	if out := interruptAt(r.staging); out.code == 0 {
		require.Equal(t, r.saved, r.dir.Tree())
		r.exits(0, "undo")
	} else {
		require.Equal(t, outcome{stderr: "ckpt: interrupted; nothing was changed\n", code: 1}, out)
	}
	require.Equal(t, r.damaged, r.dir.Tree())

	out := interruptAt(r.applying)
	require.Zero(t, out.code, out.stderr)
	require.NotContains(t, out.stderr, "interrupted")
	require.Equal(t, r.saved, r.dir.Tree())
}

func TestSignalEndsAWaitForTheLockAndChangesNothing(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("a", "saved")
	h.create()
	h.dir.Write("a", "edited")
	before := h.list()

	release := h.lockDir()
	for sig, args := range map[os.Signal][]string{
		os.Interrupt:    {"rollback"},
		syscall.SIGTERM: {"create"},
		syscall.SIGHUP:  {"discard", "--all"},
	} {
		p := h.start(args...)
		p.untilQueued()
		p.signal(sig)
		require.Equal(t, outcome{stderr: "ckpt: interrupted; nothing was changed\n", code: 1}, p.wait(), sig)
	}
	release()

	require.Equal(t, "edited", h.dir.Read("a"))
	require.Equal(t, before, h.list())
	h.exits(0, "rollback")
	require.Equal(t, "saved", h.dir.Read("a"))
}
