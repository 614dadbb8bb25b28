package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// terminal is a pseudo-terminal that one process writes to.
type terminal struct {
	t           *testing.T
	screen, tty *os.File
	shown       strings.Builder
}

func newTerminal(t *testing.T, columns uint16) *terminal {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("there are no pseudo-terminals:", err)
	}
	t.Cleanup(func() { screen.Close() })
	fd := int(screen.Fd())
	require.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	require.NoError(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: columns}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	require.NoError(t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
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
	onTerminal := func(args ...string) string {
		term := newTerminal(t, 80)
		p := term.start(h, args...)
		shown := term.readAll()
		require.Zero(t, p.wait().code, shown)
		return shown
	}

	require.Equal(t, 23, strings.Count(onTerminal("rollback", "--dry-run"), "removed  junk"))
	shown := onTerminal("rollback")
	require.Equal(t, 20, strings.Count(shown, "removed  junk"))
	require.Contains(t, shown, "and 3 more\n")
	require.Equal(t, 23, strings.Count(h.exits(0, "undo").stdout, "added    junk"))
}
