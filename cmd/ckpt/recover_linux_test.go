package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
)

// freeze returns once the process has stopped or ended.
func (p *process) freeze() {
	p.signal(unix.SIGSTOP)
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, p.cmd.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	if !errors.Is(err, unix.ECHILD) {
		require.NoError(p.h.t, err)
	}
}

// frozenCreate stops a create while it writes a pack, and returns that pack. It
// is not in a transaction, where it would keep every other process waiting.
func (h *harness) frozenCreate(seed byte) (*process, string) {
	others := h.temporaryPacks()
	own := func() []string {
		return slices.DeleteFunc(h.temporaryPacks(), func(path string) bool { return slices.Contains(others, path) })
	}
	for attempt := range byte(10) {
		h.dir.Write("big", testkit.Noise(seed+attempt, 8<<20))
		p := h.start("create")
		for p.until(func() bool { return len(own()) > 0 }) {
			p.freeze()
			if packs := own(); len(packs) > 0 && len(h.heldLocks("database*")) == 0 {
				return p, packs[0]
			}
			p.signal(unix.SIGCONT)
			time.Sleep(time.Millisecond)
		}
	}
	require.Fail(h.t, "every create ended before it could be stopped")
	return nil, ""
}

func TestRecoverRemovesADeadWritersPackAndNotALiveOnes(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create()
	doomed, deadPack := h.beside("doomed").frozenCreate(0)
	live, livePack := h.frozenCreate(100)
	require.Equal(t, outcome{stderr: "nothing to recover\n"}, h.run("recover"))

	doomed.signal(os.Kill)
	require.Equal(t, -1, doomed.wait().code)
	require.Contains(t, h.exits(0, "recover", "--dry-run").stderr, "would remove 1 leftover file, ")
	require.ElementsMatch(t, []string{deadPack, livePack}, h.temporaryPacks())

	out := h.exits(0, "recover", "--json")
	require.Contains(t, out.stderr, "removed 1 leftover file, ")
	require.Equal(t, []string{deadPack}, decode[fsdir.RecoverResult](t, out).Leftovers)
	require.Equal(t, []string{livePack}, h.temporaryPacks())

	live.signal(unix.SIGCONT)
	out = live.wait()
	require.Zero(t, out.code, out.stderr)
	require.Equal(t, h.dir.Tree(), h.forked(strings.TrimSpace(out.stdout)))
	h.exits(0, "verify", "--data")
}
