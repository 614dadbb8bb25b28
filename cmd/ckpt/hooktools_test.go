package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/internal/testkit"
)

func (h *harness) listedTurns() []turn.Listed {
	return decode[[]turn.Listed](h.t, h.exits(0, "list", "--turns", "--json"))
}

// installedLine installs an agent's hooks for the user, and returns the line that its flat settings have for an event.
func (h *harness) installedLine(agent, file, event string) string {
	h.exits(0, "hook", "install", agent, "--user")
	var settings struct {
		Hooks map[string][]struct{ Command, Bash string }
	}
	require.NoError(h.t, json.Unmarshal([]byte(h.homeDir().Read(file)), &settings))
	return settings.Hooks[event][0].Command + settings.Hooks[event][0].Bash
}

func TestAToolThatIsNotKnownIsRecordedAndOneThatOnlyReadsIsNot(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installForUser(claudeContract)
	c.ask("go")
	end := c.begin("Read", eventFields{"file_path": "x"})
	h.dir.Write("typed", "mine")
	end()
	require.Len(t, h.list(), 1)

	end = c.begin("NewTool", eventFields{"nested": []eventFields{{"tool_name": "Read"}}, "text": `", "tool_name": "Read`})
	h.dir.Write("made", "the agent's")
	end()
	c.begin("Monitor", eventFields{"command": "tail -f log > copy"})()
	h.dir.Write("copy", "the agent's")
	c.endTurn()
	h.exits(0, "revert")
	require.Len(t, h.dir.Tree(), 2)
	require.True(t, h.dir.Exists("typed"))
}

func TestAnEditThatLeavesItsOwnFileAloneIsLookedForElsewhere(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("src/cart.py", "one\ntwo\n")
	c := h.installForUser(geminiContract)
	c.ask("go")
	end := c.begin("replace", eventFields{"file_path": "cart.py", "old_string": "two", "new_string": "2"})
	h.dir.Write("src/cart.py", "one\n2\n")
	h.dir.Write("typed", "mine")
	end()
	c.endTurn()
	h.exits(0, "revert")
	require.Equal(t, "one\ntwo\n", h.dir.Read("src/cart.py"))
	require.True(t, h.dir.Exists("typed"))

	c.ask("again")
	end = c.begin("write_file", eventFields{"file_path": "basket.py", "content": "new\n"})
	h.dir.Write("src/other.py", "new\n")
	end()
	c.endTurn()
	require.Contains(t, h.exits(3, "revert").stderr, "left src/other.py")
}

func TestCursorsCommandLineDeliversItsEventsAndItsSubAgentJoinsTheTurn(t *testing.T) {
	testkit.NotOnWindows(t, testkit.NoShell)
	t.Parallel()
	h := newHarness(t)
	line := h.installedLine("cursor", ".cursor/hooks.json", "preToolUse")
	c := h.converse(hookContract{rootVariable: "CURSOR_PROJECT_DIR"}, "", "")
	send := func(event, conversation, more string) {
		fields := fmt.Sprintf(`{"hook_event_name":%q,"conversation_id":%q%s}`, event, conversation, more)
		require.Empty(t, c.pipe(line+" <<'EVENT'\n"+fields+"\nEVENT", ""))
	}
	touch := func(conversation, file string) {
		call := `,"tool_name":"Shell","tool_input":{"command":"touch ` + file + `"}`
		send("preToolUse", conversation, call)
		h.dir.Write(file, "")
		send("postToolUse", conversation, call)
	}
	send("beforeSubmitPrompt", "main", `,"prompt":"go"`)
	touch("main", "a")
	touch("helper", "b")
	send("stop", "main", "")
	touch("headless", "c")
	send("beforeSubmitPrompt", "main", `,"prompt":"more"`)
	touch("headless", "c")
	require.Len(t, h.listedTurns(), 3)
	require.Zero(t, h.listedTurns()[0].Changed.Files)
	h.exits(0, "revert", "@t1")
	require.Len(t, h.dir.Tree(), 2)
	require.True(t, h.dir.Exists("c"))
}

func TestVSCodeIsToldFromTheAgentWhoseHooksItRuns(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	line := h.installedLine("vscode", ".copilot/hooks/ckpt.json", "PreToolUse")
	require.True(t, h.hookState("copilot").Installed)
	h.dir.Write("file", "one\ntwo\n")
	c := h.converse(hookContract{}, "", "")
	c.variables = append(c.variables, "VSCODE_CWD=/")
	send := func(event, more string) {
		require.Empty(t, c.pipe(line, fmt.Sprintf(`{"hookEventName":%q,"sessionId":"s","cwd":%q%s}`, event, h.dir.Path, more)))
	}
	send("UserPromptSubmit", `,"prompt":"go"`)
	edit := `,"tool_name":"multi_replace_string_in_file","tool_input":{"replacements":[{"filePath":"file","oldString":"two","newString":"2"}]}`
	send("PreToolUse", edit)
	h.dir.Write("file", "mine\none\n2\n")
	send("PostToolUse", edit)
	send("PreToolUse", `,"tool_name":"run_in_terminal","tool_input":{"command":"rm -rf ~"}`)
	require.Equal(t, "ask", c.reply.Specific.PermissionDecision)
	send("Stop", "")
	require.Equal(t, "vscode", h.listedTurns()[0].Agent)
	h.exits(0, "revert")
	require.Equal(t, "mine\none\ntwo\n", h.dir.Read("file"))
	require.Contains(t, h.exits(0, "hook", "uninstall", "vscode", "--user").stderr, "Copilot CLI shared those hooks")
}

func TestDroidsHooksHideNoneOfTheUsersAndCountOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	home := h.homeDir()
	const own = `{"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}`
	home.Write(".factory/settings.json", `{"hooks": `+own+`}`)
	require.Contains(t, h.exits(1, "hook", "install", "droid", "--user").stderr, "move that list into this file first")
	home.Write(".factory/hooks.json", own)
	h.exits(0, "hook", "install", "droid", "--user")
	var settings map[string][]struct{ Hooks []struct{ Command string } }
	require.NoError(t, json.Unmarshal([]byte(home.Read(".factory/hooks.json")), &settings))

	c := h.converse(hookContract{rootVariable: "FACTORY_PROJECT_DIR"}, "", "")
	for _, transcript := range []string{"one message", "one message", "and one more message"} {
		home.Write("transcript", transcript)
		c.pipe(settings["UserPromptSubmit"][0].Hooks[0].Command,
			fmt.Sprintf(`{"hook_event_name":"UserPromptSubmit","session_id":"s","prompt":"go","transcript_path":%q}`, home.At("transcript")))
	}
	require.Len(t, h.listedTurns(), 2)
	h.exits(0, "hook", "uninstall", "droid", "--user")
	require.JSONEq(t, own, home.Read(".factory/hooks.json"))
}

func TestOlderHooksStillWorkAndSaySoOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installForUser(claudeContract)
	c.settings = strings.NewReplacer("ckpt-hook; { ", "ckpt-hook; ", "; }; }", "; }").Replace(c.settings)
	h.homeDir().Write(c.userFile, c.settings)
	const advice = "its hooks are from an older ckpt or have been edited, and may miss some of its work; run: ckpt hook install claude --user"
	require.Contains(t, c.send(c.prompt, eventFields{"prompt": "go"}), advice)
	c.ask("again")
	require.Contains(t, h.hookState("claude").Trouble, advice)

	h.exits(0, "hook", "install", "claude", "--user")
	require.Contains(t, h.hookState("claude").Trouble, "it has reported prompts, but never a call")
	c.shell("touch a")
	require.Empty(t, h.hookState("claude").Trouble)
	c.settings = h.homeDir().Read(c.userFile)
	for range 10 {
		c.ask("go")
	}
	require.Contains(t, h.hookState("claude").Trouble, "no call that may write for its last 10 prompts")

	const skill = ".claude/skills/ckpt-undo/SKILL.md"
	h.homeDir().Write(skill, h.homeDir().Read(skill)+"an older line\n")
	require.Contains(t, h.hookState("claude").Trouble, advice)
}

func TestWhatAModelReadsOfARevertIsShortAndHasTheSourceFirst(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write(".gitignore", "node_modules/\n")
	h.dir.Write("package.json", "{}\n")
	c := h.installForUser(claudeContract)
	c.ask("install")
	end := c.begin("Bash", eventFields{"command": "npm install left-pad"})
	for i := range 300 {
		h.dir.Write(fmt.Sprintf("node_modules/p%d/index.js", i/3)+fmt.Sprint(i), "x\n")
	}
	h.dir.Write("package.json", "{\n}\n")
	end()
	c.endTurn()
	require.Equal(t, turn.Totals{Files: 1, Built: 300, Added: 2, Removed: 1}, *h.listedTurns()[0].Changed)

	cleared := h.converse(claudeContract, "cleared", c.settings)
	cleared.ask("undo that")
	defer cleared.begin("Bash", eventFields{"command": "ckpt revert --conversation this"})()
	out := h.hinted(0, h.exits(1, "revert", "--conversation", "this"), "if the user means that turn")
	require.Regexp(t, `^modified package.json\n\w+ +node_modules/ .*\n$`, out.stdout)
	c.ask("go on")
	require.Contains(t, c.told, `["package.json", "node_modules/"].`)
	require.Contains(t, h.exits(1, "undo", "--conversation=this").stderr, "the latest revert was of another conversation's turn, @t1")
}

func TestAModelIsToldOfEachUnsureFileThatIsNotOneOfMany(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	c := h.installForUser(claudeContract)
	c.ask("generate")
	c.slowly("./generate", func() {
		for i := range 100 {
			h.dir.Write(fmt.Sprint("gen/", i), "x")
		}
		h.dir.Write("notes", "mine")
	})
	c.ask("undo that")
	end := c.begin("Skill", eventFields{"skill": "ckpt-undo"})
	h.dir.Write("typed", "mine")
	end()
	defer c.begin("Bash", eventFields{"command": "ckpt revert --conversation this"})()
	out := h.exits(3, "revert", "--conversation", "this")
	require.Regexp(t, `^@t1, .*\nleft notes: .*\nleft gen/: many paths in this folder`, out.stderr)
	require.Less(t, len(h.hinted(0, out, "to take them back too").stdout), 600)
}

func TestARefusedUndoDoesNotStandInTheWayOfTheNextConversation(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	const command = "ckpt revert --conversation this"
	first := h.installForUser(claudeContract)
	first.ask("undo that")
	first.begin("Bash", eventFields{"command": command})
	second := h.converse(claudeContract, "second", first.settings)
	second.ask("write")
	second.edit("file", "x\n")
	second.runsCkpt("revert --conversation this")
	require.False(t, h.dir.Exists("file"))
}

func TestAWriteThatChangesNothingClaimsNoOtherFile(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("x/__init__.py", "")
	c := h.installForUser(claudeContract)
	c.ask("go")
	end := c.begin("Write", eventFields{"file_path": "x/__init__.py", "content": ""})
	h.dir.Write("y/__init__.py", "")
	end()
	c.endTurn()
	h.run("revert")
	require.True(t, h.dir.Exists("y/__init__.py"))
}

func TestAPatchsHeadersAreReadAsCodexReadsThem(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("doc", "*** Delete File: a\nold\n")
	h.dir.Write("a", "a\n")
	c := h.installForUser(codexContract)
	c.ask("go")
	end := c.begin("apply_patch", eventFields{"command": "*** Begin Patch\n  *** Update File: doc \n@@\n *** Delete File: a\n-old\n+new\n*** End Patch\n"})
	h.dir.Write("doc", "*** Delete File: a\nnew\n")
	h.dir.Write("a", "a\nmine\n")
	end()
	c.endTurn()
	h.exits(0, "revert")
	require.Equal(t, "*** Delete File: a\nold\na\nmine\n", h.dir.Read("doc")+h.dir.Read("a"))
}

func TestAgentsUndoIsRefusedIfTwoConversationsMayHaveRunIt(t *testing.T) {
	h, ours, theirs := twoAgents(t)
	ours.ask("go")
	ours.edit("a", "new")
	h.exits(0, "revert")
	theirs.ask("other work")
	ours.begin("Bash", eventFields{"command": "ckpt revert --conversation this"})
	theirs.begin("Bash", eventFields{"command": "ckpt undo --conversation this"})
	h.exits(1, "undo", "--conversation", "this")
	require.False(t, h.dir.Exists("a"))
}

func TestShortReportNamesALoneFileBeforeThoseOfACrowdedFolder(t *testing.T) {
	h, c, _ := twoAgents(t)
	c.ask("generate")
	c.shell("mkdir gen; for i in 1 2 3 4 5; do touch gen/$i-a gen/$i-b gen/$i-c gen/$i-d gen/$i-e; done; touch main.c")
	c.ask("undo that")
	defer c.begin("Bash", eventFields{"command": "ckpt revert --conversation this"})()
	require.Regexp(t, `^removed +main.c\n`, h.exits(0, "revert", "--conversation", "this").stdout)
}

func TestUnhookedCallerOfAToolTakesTheOnlyConversationOrNone(t *testing.T) {
	h, ours, theirs := twoAgents(t)
	ours.ask("go")
	ours.edit("a", "new")
	user := h.startMCP()
	require.Contains(t, user.use("revert", callParams{"dry_run": true}), "@t1")
	theirs.ask("other work")
	said, failed := user.try("revert", callParams{})
	require.True(t, failed)
	require.Contains(t, said, "any of the conversations")
}
