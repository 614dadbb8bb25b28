package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
)

// BenchmarkBrowse measures from the start of the process until the newest diff has reached the terminal.
func BenchmarkBrowse(b *testing.B) {
	const checkpoints, turns, rounds = 10_000, 1000, 31
	w, files := madeUpTree(b, 1000)
	w.fillHistory(files, checkpoints)
	t := newTable(b, "browse, 10,000 checkpoints", "first screen")
	measure := func(name, awaited string) {
		quit := func() {}
		ms := medians(1, rounds, func(int, int) { quit() }, func(int) { quit = w.browseUntil(awaited) })[0]
		quit()
		t.row(name, "%.0f ms", ms)
		assert.Less(b, ms, 100.0, name)
	}
	measure("no turns", fmt.Sprint("of round ", checkpoints-1))
	for round := range turns {
		w.hook("UserPromptSubmit")
		w.hook("PreToolUse")
		w.edit(files, round)
		w.hook("PostToolUse")
	}
	measure("1,000 turns", "edited at")
}

func (w *workspace) hook(event string) {
	cmd := exec.CommandContext(w.b.Context(), *ckptBinary, "hook", "claude", "--store", w.store)
	cmd.Dir, cmd.Env = w.dir, w.env
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id": "s", "hook_event_name": %q, "prompt": "go on", "tool_name": "Bash"}`, event))
	out, err := cmd.Output()
	require.NoError(w.b, err)
	require.Equal(w.b, "{}\n", string(out))
}

// browseUntil returns once a text has been sent to the terminal.
func (w *workspace) browseUntil(awaited string) (quit func()) {
	screen, tty := testkit.Terminal(w.b, 80, 24)
	cmd := exec.CommandContext(w.b.Context(), *ckptBinary, "browse", "--store", w.store)
	cmd.Dir, cmd.Stdin, cmd.Stdout = w.dir, tty, tty
	cmd.Env = append([]string{"TERM=xterm-256color"}, w.env...)
	require.NoError(w.b, cmd.Start())
	require.NoError(w.b, tty.Close())
	var shown strings.Builder
	for buf := make([]byte, 4096); !strings.Contains(shown.String(), awaited); {
		n, err := screen.Read(buf)
		require.NoError(w.b, err, shown.String())
		shown.Write(buf[:n])
	}
	return func() {
		_, err := screen.WriteString("q")
		require.NoError(w.b, err)
		require.NoError(w.b, cmd.Wait())
	}
}
