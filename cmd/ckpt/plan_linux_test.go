package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
)

// alive reports whether the process whose number is in $OUT/name still runs.
func (h *harness) alive(name string) bool {
	command, _ := os.ReadFile("/proc/" + strings.TrimSpace(h.outside().Read(name)) + "/cmdline")
	return len(command) > 0
}

func TestResumeAfterAKillStopsEveryChildAndRollsTheCutOffStepBack(t *testing.T) {
	t.Parallel()
	h := newShellHarness(t)
	h.outside().Write("writer", `echo $$ > "$OUT/$1.new"; echo x >> "$1"; mv "$OUT/$1.new" "$OUT/$1"
		while [ -d "$OUT" ]; do echo x >> "$1"; sleep 0.01; done`)
	const first = "steps:\n  - {name: one, run: echo x >> one}\n"
	h.dir.Write("plan.yaml", first+`  - {name: two, run: 'sh ../writer child & setsid sh ../writer daemon & wait'}`)
	p := h.start("plan", "run", "plan.yaml")
	p.untilMade("child")
	p.untilMade("daemon")
	p.signal(syscall.SIGKILL)
	p.wait()

	require.True(t, h.alive("daemon"))
	plan := h.plans()[0]
	require.Equal(t, agent.PlanInterrupted, plan.State)
	for range 2 {
		require.Contains(t, h.exits(0, "recover").stderr, "ckpt plan resume "+plan.ID.String())
	}

	mended := first + `  - {name: two, run: ls > ../seen}`
	h.dir.Write("plan.yaml", mended)
	out := h.exits(0, "plan", "resume")
	require.Regexp(t, `was cut off\nrolled back 2 paths\n.* kept in checkpoint \w{26}\none: skipped\ntwo: started\n`, out.stderr)
	require.False(t, h.alive("child"))
	require.False(t, h.alive("daemon"))
	require.Equal(t, "one\nplan.yaml\n", h.outside().Read("seen"))
	require.Equal(t, "x\n", h.dir.Read("one"))
	require.Equal(t, mended, h.dir.Read("plan.yaml"))
	require.Equal(t, "nothing to recover\n", h.exits(0, "recover").stderr)
}

func TestResumeAfterAKillInASubPlanRemovesItsForks(t *testing.T) {
	t.Parallel()
	h := newShellHarness(t)
	open := h.gate("gate")
	p := h.start("plan", "run", h.plan(`steps: [{parallel: [{steps: [{run: 'echo x >> a; touch "$OUT/ready"; read _ < "$OUT/gate"'}]}]}]`))
	p.untilMade("ready")
	p.signal(syscall.SIGKILL)
	p.wait()
	require.NotEmpty(t, h.glob(h.outside().At("tmp/*")))

	h.outside().Remove("ready")
	p = h.start("plan", "resume")
	p.untilMade("ready")
	open()
	require.Zero(t, p.wait().code)
	require.Equal(t, "x\n", h.dir.Read("a"))
	require.Empty(t, h.glob(h.outside().At("tmp/*")))
}

func TestAPlanOnATerminalIsALiveTreeThatControlCLeavesSound(t *testing.T) {
	t.Parallel()
	h := newShellHarness(t)
	h.gate("never")
	term := newTerminal(t, 40)
	p := term.control(h, "plan", "run", h.plan(`steps:
  - {name: one, run: "true"}
  - {name: two, run: 'touch made; printf "\033[?25l日本語 and far too long\n"; read _ < ../never'}`))
	term.readUntil("  日本語 and far t\r\n")
	term.press(controlC)

	shown := term.readAll()
	require.Equal(t, 1, p.wait().code)
	require.Contains(t, shown, "two: rolled back 1 path\n")
	require.Regexp(t, `\x1b\[32mdone\x1b\[0m +one +\S+\n\x1b\[33mcancelled\x1b\[0m two +\S+\n\x1b\[\?7hckpt: .*interrupted\nhint: .*\n$`, shown)
	require.NotContains(t, shown, "\x1b[?25l")
	require.False(t, h.dir.Exists("made"))
}

func TestAPlanOnATerminalHonoursNoColorAndADumbOne(t *testing.T) {
	t.Parallel()
	for variable, want := range map[string]string{
		"NO_COLOR=1": `\x1b\[\?7ldone +one +\S+\n\x1b\[\?7hplan plan: 1 step done\n$`,
		"TERM=dumb":  `^one: started\none: done\nplan plan: 1 step done\n$`,
	} {
		h := newShellHarness(t)
		h.env = append(h.env, variable)
		term := newTerminal(t, 0) // one that does not know its size
		p := term.start(h, "plan", "run", h.plan(`steps: [{name: one, run: "true"}]`))
		require.Regexp(t, want, term.readAll())
		require.Zero(t, p.wait().code)
	}
}
