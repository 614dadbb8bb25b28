package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

// terminal is a pseudo-terminal that one process writes to.
type terminal struct {
	t           *testing.T
	screen, tty *os.File
	shown       strings.Builder
}

func newTerminal(t *testing.T, columns uint16) *terminal {
	screen, tty := testkit.Terminal(t, columns, 24)
	return &terminal{t: t, screen: screen, tty: tty}
}

// start runs ckpt with stdout and stderr on the terminal.
func (term *terminal) start(h *harness, args ...string) *process {
	defer term.tty.Close()
	return h.startOn(term.tty, term.tty, args...)
}

func (term *terminal) readUntil(text string) {
	for !strings.Contains(term.shown.String(), text) {
		_, err := io.CopyN(&term.shown, term.screen, 1)
		require.NoError(term.t, err, "%q is not in %q", text, term.shown.String())
	}
}

// readAll returns all that was shown by the time the process ended.
func (term *terminal) readAll() string {
	_, err := io.Copy(&term.shown, term.screen)
	require.ErrorIs(term.t, err, unix.EIO) // a terminal's end of file
	return strings.ReplaceAll(term.shown.String(), "\r\n", "\n")
}

// onTerminal returns what a command line shows, which must succeed.
func (h *harness) onTerminal(args ...string) string {
	h.t.Helper()
	term := newTerminal(h.t, 80)
	p := term.start(h, args...)
	shown := term.readAll()
	require.Zero(h.t, p.wait().code, shown)
	return shown
}

func TestProgressIsOneLineThatFitsAndIsErasedBeforeTheResult(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create()
	release := h.lockDir()

	term := newTerminal(t, 5)
	p := term.start(h, "create")
	term.readUntil(eraseLine + "wait" + eraseLine)
	release()

	require.Regexp(t, `^(\r\x1b\[K[a-z]{4})+\r\x1b\[Kcheckpoint 2: .*\n`, term.readAll())
	require.Regexp(t, `(\n|\x1b\[K)\w{26}\r\n`, term.shown.String())
	require.Zero(t, p.wait().code)
}

func TestNoProgressIsShownOnAPipeOrADumbTerminal(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create()
	release := h.lockDir()
	dumb, able := newTerminal(t, 80), newTerminal(t, 80)

	onPipe := h.start("create")
	onPipe.untilQueued()
	h.env = append(h.env, "TERM=dumb")
	onDumb := dumb.start(h, "create")
	// The last to start shows that the others have waited long enough.
	h.env = append(h.env, "TERM=xterm")
	onAble := able.start(h, "create")
	able.readUntil(strings.Repeat(eraseLine+"waiting", 3))
	release()

	require.Regexp(t, `^checkpoint \d: .*\n$`, onPipe.wait().stderr)
	require.Regexp(t, `^checkpoint \d: .*\n\w{26}\n$`, dumb.readAll())
	require.Zero(t, onDumb.wait().code)
	require.Zero(t, onAble.wait().code)
}

func TestOnlyARealRollbackOnATerminalCutsItsListShort(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create()
	for i := range 23 {
		h.dir.Write(fmt.Sprint("junk", i), "")
	}

	require.Equal(t, 23, strings.Count(h.onTerminal("rollback", "--dry-run"), "removed  junk"))
	shown := h.onTerminal("rollback")
	require.Equal(t, 20, strings.Count(shown, "removed  junk"))
	require.Contains(t, shown, "and 3 more\n")
	require.Equal(t, 23, strings.Count(h.exits(0, "undo").stdout, "added    junk"))
}

func TestOnATerminalAFolderThatGitIgnoresIsOneLine(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.env = append(h.env, "PAGER=", "NO_COLOR=1")
	h.dir.Write(".gitignore", "\ufeffnode_modules/\r\n*.log\r\n")
	h.create()
	for _, path := range []string{"web/node_modules/a/index.js", "web/node_modules/b.js", "env/lib/site.py", "web/app.js", "debug.log"} {
		h.dir.Write(path, "content\n")
	}
	h.dir.Write("env/.gitignore", "*\n")
	requireFolded := func(line string) {
		t.Helper()
		args := strings.Fields(line)
		shown := h.onTerminal(args...)
		require.Contains(t, shown, "web/node_modules/ (2 files, ignored by git)", line)
		require.Contains(t, shown, "env/ (2 files, ignored by git)", line)
		require.Contains(t, shown, "web/app.js", line)
		require.Contains(t, shown, "debug.log", line)
		require.NotContains(t, shown, "index.js", line)

		require.Contains(t, h.onTerminal(append(args, "--full")...), "index.js", line)
		require.Contains(t, h.onTerminal(append(args, "--json")...), "index.js", line)
		require.Contains(t, h.exits(0, args...).stdout, "index.js", line)
	}
	for _, line := range []string{"status", "diff", "diff --stat", "diff --name-status", "rollback --dry-run"} {
		requireFolded(line)
	}
	require.Contains(t, h.onTerminal("diff", "--", "web/node_modules"), "index.js")
	require.Contains(t, h.onTerminal("diff", "--", "env"), "site.py")

	h.create()
	requireFolded("revert 2 --dry-run --patch")
	// The rules are then only in the checkpoints.
	h.dir.Remove(".gitignore")
	h.dir.Remove("env")
	requireFolded("show 2")
	requireFolded("diff 1 2")
}

func TestOnATerminalAMovedFileIsARenameAndItsHistoryCanBeFollowed(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.env = append(h.env, "PAGER=", "NO_COLOR=1")
	h.dir.Write("old", numbered())
	h.exits(0, "create", "-m", "made", "--label", "by=me")
	h.dir.Write("other", "x")
	h.exits(0, "create", "-m", "unrelated")
	h.dir.Remove("old")
	h.dir.Write("new", numbered("3=edited"))

	require.Contains(t, h.onTerminal("status"), "renamed  old -> new\nsince checkpoint 2: 1 renamed")
	require.Contains(t, h.onTerminal("diff"), "rename from old\nrename to new\n--- a/old\n+++ b/new\n")
	require.Contains(t, h.onTerminal("diff", "--stat"), " old -> new | 2 +-")
	require.Equal(t, "A\tnew\nD\told\n", h.exits(0, "diff", "--name-status").stdout)
	h.exits(0, "create", "-m", "moved")
	require.Contains(t, h.onTerminal("show"), "renamed  old -> new")

	numbers := func(args ...string) (found []uint64) {
		for _, cp := range decode[[]store.Checkpoint](t, h.exits(0, append([]string{"list", "--json"}, args...)...)) {
			found = append(found, cp.Number)
		}
		return found
	}
	require.Equal(t, []uint64{3}, numbers("--", "new"))
	require.Equal(t, []uint64{3, 1}, numbers("--follow", "--", "new"))
	require.Equal(t, []uint64{1}, numbers("--follow", "--label", "by=me", "--", "new"))
	h.exits(2, "list", "--follow")

	require.Equal(t, h.exits(0, "diff", "1", "2").stdout, h.exits(0, "diff", "1..2").stdout)
	require.Equal(t, h.exits(0, "diff", "2", "3").stdout, h.exits(0, "diff", "2..").stdout)
	require.Equal(t, "A\tother\n", h.exits(0, "diff", "1..3", "other", "--name-status").stdout)
	require.Contains(t, h.exits(2, "diff", "2..1").stderr, "A is the earlier")
}

func TestListFitsItsTerminal(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	long := strings.Repeat("長い words ", 10) + "end"
	c := h.installForUser(claudeContract)
	c.ask(long)
	h.exits(0, "create", "-m", "長い")
	for _, args := range [][]string{{"list"}, {"list", "--turns"}, {"list", "--all"}} {
		shown := h.onTerminal(args...)
		require.Contains(t, shown, "長い", args)
		for line := range strings.Lines(shown) {
			require.LessOrEqual(t, ansi.StringWidth(strings.TrimSpace(line)), 80, shown)
		}
	}
	require.Contains(t, h.onTerminal("list", "--full"), long)
	require.Contains(t, h.exits(0, "list").stdout, long)
}
