package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/testkit"
)

func TestHooksLetTwoTurnsBeReadAndTakenBack(t *testing.T) {
	t.Parallel()
	forEachCodingAgent(t, func(t *testing.T, contract hookContract) {
		h := newHarness(t)
		h.dir.Write("src/main.go", "original")
		h.dir.Write("data/rows.csv", "1,2")
		c := h.installHooks(contract)

		atFirstPrompt := h.dir.Tree()
		c.ask("tidy up")
		story := []string{"hooks installed for " + c.name, c.edit("src/main.go", "tidied"), c.shell("rm -rf data")}
		c.endTurn()

		h.dir.Write("notes", "the user's own")
		atSecondPrompt := h.dir.Tree()
		c.ask("now\n  finish")
		story = append(story, "between calls, before the prompt: now finish", c.edit("README", "done"), c.shell("rm -rf src notes"))
		c.endTurn()

		require.Equal(t, story, h.story())
		listed, all := h.exits(0, "list").stdout, h.list()
		require.Contains(t, listed, c.shellTool+": rm -rf data\n")
		require.Equal(t, map[string]string{"agent": c.name, "conversation": c.id, "event": "after-tool", "tool": c.shellTool}, all[0].Labels)
		require.Equal(t, map[string]string{"agent": c.name, "conversation": c.id, "event": "prompt", "changes": "between"}, all[2].Labels)
		require.Equal(t, "A\tREADME\nD\tnotes\nD\tsrc/main.go\n", h.exits(0, "diff", "@prompt", "--name-status").stdout)

		h.exits(0, "rollback", "@prompt")
		require.Equal(t, atSecondPrompt, h.dir.Tree())
		h.exits(0, "rollback", "@prompt~1")
		require.Equal(t, atFirstPrompt, h.dir.Tree())
	})
}

// interleave has one conversation edit a and then another edit b, and returns the first one's step.
func (h *harness) interleave() (other *conversation, step string) {
	h.dir.Write("a", "original")
	h.dir.Write("b", "original")
	one := h.installHooks(claudeContract)
	other = h.converse(claudeContract, "second", one.settings)
	one.ask("change a")
	other.ask("change b")
	one.edit("a", "by the first")
	other.edit("b", "by the second")
	one.endTurn()
	other.endTurn()
	steps := decode[[]struct{ ID string }](h.t, h.exits(0, "list", "--json", "--label", "conversation=first"))
	require.Len(h.t, steps, 1)
	return other, steps[0].ID
}

func TestHookedStepIsRevertedAndTheOtherConversationsEditStays(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	_, step := h.interleave()
	h.exits(0, "revert", step)
	require.Equal(t, "original", h.dir.Read("a"))
	require.Equal(t, "by the second", h.dir.Read("b"))
}

func TestHookedStepIsNotRevertedOverAPersonsLaterEdit(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	other, step := h.interleave()
	h.dir.Write("a", "by a person")
	before := h.dir.Tree()
	refused := func() {
		require.Regexp(t, `(?m)\sa$`, h.exits(1, "revert", step).stderr)
		require.Equal(t, before, h.dir.Tree())
	}
	refused()
	other.ask("a hook has now saved that edit")
	refused()
}

func TestHooksMarkChangesOfOverlappingCallsAndBetweenCalls(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	one := h.installHooks(claudeContract)
	other := h.converse(claudeContract, "second", one.settings)
	endBuild := one.begin("Bash", eventFields{"command": "make"})
	other.edit("a", "edited")
	require.Equal(t, "overlapping", h.list()[0].Labels["changes"])
	h.dir.Write("built", "output")
	endBuild()

	// A call that the user refuses has no end, but its turn has.
	h.dir.Write("b", "the user's own")
	one.begin("Bash", eventFields{"command": "refused"})
	h.dir.Write("c", "the user's own")
	one.endTurn()
	require.Equal(t, []string{
		"Edit: a (overlapping with Bash: make)", "Bash: make",
		"between calls, before Bash: refused", "between calls, at the end of the turn",
	}, h.story()[1:])
}

func TestHookSavesWhatAFailedCommandDid(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(claudeContract)
	c.after = "PostToolUseFailure"
	want := c.shell("echo half > a")
	require.Equal(t, want, h.list()[0].Message)
}

func TestHooksSaveTheRootFromASubfolderEvenOneThatIsGone(t *testing.T) {
	t.Parallel()
	forEachCodingAgent(t, func(t *testing.T, contract hookContract) {
		h := newHarness(t)
		h.dir.Write("sub/a", "original")
		c := h.installHooks(contract)
		c.cwd = h.dir.At("sub")
		want := []string{c.shell("echo new > ../b"), c.shell("rm -r ../sub")}
		require.Equal(t, want, h.story()[1:])
	})
}

func TestHookSavesTheLinkedWorktreeThatTheAgentIsIn(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("sub/a", "original")
	h.dir.Git("init")
	h.dir.Git("add", ".")
	h.dir.Git("commit", "-m", "first")
	c := h.installHooks(claudeContract)
	tree := h.beside("tree")
	h.dir.Git("worktree", "add", tree.dir.Path)

	c.cwd = tree.dir.At("sub")
	c.ask("remove it")
	c.shell("rm a")
	require.Len(t, h.list(), 1)
	tree.exits(0, "rollback", "@prompt")
	require.Equal(t, "original", tree.dir.Read("sub/a"))

	// The next turn begins in the main checkout, and then comes here.
	tree.dir.Write("mine", "from before the prompt")
	c.cwd = h.dir.Path
	c.ask("once more")
	c.cwd = tree.dir.At("sub")
	c.shell("rm a")
	c.shell("touch b")
	tree.exits(0, "rollback", "@prompt")
	require.Equal(t, "original", tree.dir.Read("sub/a"))
	require.True(t, tree.dir.Exists("mine"))
}

func TestHookedCommandsThatFindNothingSuggestThePrompt(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(claudeContract)
	c.ask("break it")
	suggestions := map[string]string{"rollback": "ckpt rollback @prompt", "diff": "ckpt diff @prompt", "status": "ckpt diff @prompt"}
	for command := range suggestions {
		require.NotContains(t, h.exits(0, command).stderr, "@prompt")
	}
	c.edit("a", "broken")
	for command, want := range suggestions {
		require.Contains(t, h.exits(0, command).stderr, want)
	}
}

func TestHookReportsAnEventThatItCannotRead(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(geminiContract)
	h.dir.Write("a", "unsaved")
	for _, input := range []string{"", "plain words", `{"hook_event_name": "Befo`, "[]", `{"hook_event_name": 1}`, "null", "{}"} {
		require.Contains(t, c.pipe(c.commandFor(c.prompt), input), "no checkpoint was made: the event is not the JSON that gemini sends", input)
	}
	require.Len(t, h.list(), 1)
	require.Contains(t, h.hookState("gemini").LastError, "the event is not the JSON")
}

func TestHookPassesOverUnknownEventsAndToolsThatOnlyRead(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(claudeContract)
	h.dir.Write("a", "unsaved")
	for _, input := range []string{`{"hook_event_name": "Novel"}`, `{"hook_event_name": "PreToolUse", "tool_name": "Read"}`} {
		require.Empty(t, c.pipe(c.commandFor(c.prompt), input))
	}
	require.Len(t, h.list(), 1)
}

func TestHookReportsABinaryThatCrashesOrIsMissing(t *testing.T) {
	testkit.NotOnWindows(t, testkit.NoShell)
	t.Parallel()
	h := newHarness(t)
	binary, err := exec.LookPath("ckpt")
	require.NoError(t, err)
	bin := h.dir.Sub(`../it's "100%" $odd`)
	// Copied by cp: a file that this process has open for writing may be too busy to run.
	bin.Mkdir(".")
	require.NoError(t, exec.CommandContext(h.ctx, "cp", binary, bin.At("ckpt")).Run())
	h.program = bin.At("ckpt")
	c := h.installHooks(geminiContract)
	c.ask("it runs from an odd path")

	event := eventFields{"prompt": strings.Repeat("long ", 1<<18)}
	bin.Remove("ckpt")
	require.Contains(t, c.send(c.prompt, event), h.program+" could not run")
	bin.Write("ckpt", "#!/bin/sh\necho panic >&2\nexit 2\n")
	bin.Chmod("ckpt", 0o755)
	require.Contains(t, c.send(c.prompt, event), "'ckpt doctor' prints the remedy")
}

func TestHookReportsABrokenStore(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(codexContract)
	database := layout.Store(h.store.Path).Database()
	require.NoError(t, os.Remove(database))
	require.Regexp(t, "no checkpoint was made: .* is missing", c.send(c.prompt, nil))
	c.settle()

	h.store.Remove(".")
	h.outside().Write("store", "a file")
	require.Regexp(t, "no checkpoint was made: .*store", c.send(c.end, nil))
}

func TestHookLeavesASlowCheckpointToTheBackground(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(claudeContract)
	h.dir.Write("a", "saved late")
	release := h.lockDir()
	c.variables = append(c.variables, "CKPT_HOOK_WAIT=0s")
	message := c.send(c.prompt, eventFields{"prompt": "hurry"})
	release()
	require.Equal(t, "ckpt: "+hooks.InBackground, message)
	c.settle()
	require.Equal(t, h.dir.Tree(), h.forked("@prompt"))
}

func TestHookTellsOfAFailureInTheBackgroundOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(claudeContract)
	release := h.lockDir()
	c.variables = append(c.variables, "CKPT_HOOK_WAIT=0s")
	message := c.send(c.prompt, nil)
	h.untilAHookWaits()
	require.NoError(t, os.Rename(h.dir.Path, h.dir.At("../away")))
	release()
	require.Contains(t, message, hooks.InBackground)
	c.settle()
	require.NoError(t, os.Rename(h.dir.At("../away"), h.dir.Path))

	c.variables = append(c.variables, "CKPT_HOOK_WAIT=1h")
	require.Contains(t, c.send(c.prompt, nil), "earlier, in the background: no checkpoint was made")
	c.ask("once is enough")
}

func TestHookDoesNotWaitBehindOneThatIsAlreadyOverdue(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(claudeContract)
	release := h.lockDir()
	defer release()
	c.variables = append(c.variables, "CKPT_HOOK_WAIT=0s")
	require.Contains(t, c.send(c.prompt, nil), hooks.InBackground)
	h.untilAHookWaits()
	h.ageHookNote("*.lock")

	c.variables = append(c.variables, "CKPT_HOOK_WAIT=1h")
	require.Contains(t, c.send(c.prompt, nil), hooks.InBackground)
}

func (h *harness) untilAHookWaits() {
	for len(h.heldLocks("dirs/*.gate")) == 0 {
		require.NoError(h.t, h.ctx.Err())
		time.Sleep(time.Millisecond)
	}
}

// ageHookNote makes one of the hooks' files in the store two hours old.
func (h *harness) ageHookNote(pattern string) {
	found := h.glob(filepath.Join(layout.Store(h.store.Path).Hooks(), pattern))
	require.Len(h.t, found, 1)
	past := time.Now().Add(-2 * time.Hour)
	require.NoError(h.t, os.Chtimes(found[0], past, past))
}

func TestHookAppliesRetentionAfterATurnOnceAnHourAndKeepsThePrompt(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installHooks(claudeContract)
	h.exits(0, "prune", "--keep-last", "1", "--save")
	c.endTurn()
	c.edit("a", "1")
	c.ask("go on")
	c.edit("b", "2")
	c.endTurn()
	require.Len(t, h.list(), 3, "the hour is not over")

	h.ageHookNote("pruned")
	c.edit("c", "3")
	c.settle()
	require.Len(t, h.list(), 4, "a tool call prunes nothing")
	c.endTurn()
	require.Equal(t, []string{"Edit: b", "Edit: c"}, h.story())

	c.edit("d", "4")
	c.endTurn()
	require.Len(t, h.list(), 3, "a new hour has begun")
}
