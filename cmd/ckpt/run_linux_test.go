package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// control starts ckpt as a shell does: typed keys become its input and signals.
func (term *terminal) control(h *harness, args ...string) *process {
	h.stdin, h.attr = term.tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	defer func() { h.stdin, h.attr = nil, nil }()
	return term.start(h, args...)
}

func (term *terminal) press(keys string) {
	_, err := term.screen.WriteString(keys)
	require.NoError(term.t, err)
}

const controlC = "\x03"

func TestRunLendsItsTerminalAndControlCReachesTheCommandOnce(t *testing.T) {
	t.Parallel()
	h := newShellHarness(t)
	term := newTerminal(t, 80)
	p := term.control(h, "run", "sh", "-c", `
		trap 'echo caught' INT; trap 'exit 0' USR1
		read line; echo "$line" > typed; echo ready
		while :; do sleep 0.01; done`)
	term.press("hello\n")
	term.readUntil("ready")
	term.press(controlC)
	term.readUntil("caught")
	p.signal(syscall.SIGUSR1)

	require.Equal(t, 1, strings.Count(term.readAll(), "caught"))
	require.Zero(t, p.wait().code)
	require.Equal(t, "hello\n", h.dir.Read("typed"))
}

func TestTwoRunsInsideARunTakeTurnsToo(t *testing.T) {
	t.Parallel()
	h := newShellHarness(t)
	open := h.gate("gate")
	term := newTerminal(t, 80)
	p := term.start(h, "run", "sh", "-c", `mkfifo ../started
		ckpt run sh -c 'touch bad; echo > ../started; read _ < ../gate; exit 1' &
		read _ < ../started
		ckpt run sh -c 'test ! -e bad && touch good' && wait`)
	term.readUntil("waiting for another step")
	open()

	shown := term.readAll()
	require.Zero(t, p.wait().code, shown)
	require.Equal(t, []string{h.dir.At("good")}, h.glob(h.dir.At("*")))
}
