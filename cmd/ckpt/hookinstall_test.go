package main

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
)

// usersFiles are where each agent documents its user's hooks.
var usersFiles = map[string]string{
	"claude": ".claude/settings.json", "gemini": ".gemini/settings.json", "codex": ".codex/hooks.json", "qwen": ".qwen/settings.json",
	"copilot": ".copilot/hooks/ckpt.json", "opencode": ".config/opencode/plugins/ckpt.js", "pi": ".pi/agent/extensions/ckpt.js", "cursor": ".cursor/hooks.json",
	"droid": ".factory/hooks.json",
}

const sharedSkill, claudesSkill = ".agents/skills/ckpt-undo/SKILL.md", ".claude/skills/ckpt-undo/SKILL.md"

// haveAgents puts programs with those names on the PATH, alone.
func (h *harness) haveAgents(names ...string) {
	bin := h.dir.Sub("../bin")
	for _, name := range names {
		bin.Write(name, "")
		bin.Chmod(name, 0o755)
	}
	h.env = append(h.env, "PATH="+bin.Path)
}

// trouble returns what the health check has against an agent.
func (h *harness) trouble(agent string, args ...string) string {
	h.t.Helper()
	all := decode[[]hookJSON](h.t, h.exits(0, append([]string{"hook", "status", "--json"}, args...)...))
	require.Len(h.t, all, len(usersFiles)+1) // and VS Code, which has no file of its own
	return all[slices.IndexFunc(all, func(one hookJSON) bool { return one.Agent == agent })].Trouble
}

func TestOneCommandInstallsForEveryAgentAndOneRemovesItAll(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	home := h.homeDir()
	h.haveAgents(slices.Collect(maps.Keys(usersFiles))...)
	said := h.exits(0, "hook", "install").stderr
	for name, file := range usersFiles {
		require.Contains(t, home.Read(file), "hook "+name+" --store")
		require.Contains(t, said, "the hooks are now in "+home.At(file))
	}
	require.Regexp(t, `left to do:\n(  .*\n)*  Codex skips the hooks until you trust them`, said)
	require.Contains(t, home.Read(sharedSkill), " revert --conversation this --outside --store "+h.store.Path)
	require.Len(t, h.dir.Tree(), 1)
	once := home.Tree()
	require.NotContains(t, h.exits(0, "hook", "install").stderr, "are now")
	require.Equal(t, once, home.Tree())

	h.exits(0, "hook", "uninstall", "pi", "--user")
	require.True(t, home.Exists(sharedSkill), "others share it")
	h.exits(0, "hook", "install", "opencode")
	require.Contains(t, h.exits(0, "hook", "uninstall").stderr, "this project still has hooks of its own; to remove them: ckpt hook uninstall opencode")
	for path, entry := range home.Tree() {
		require.NotContains(t, path+entry, "ckpt")
	}
	require.Contains(t, h.exits(0, "hook", "uninstall").stderr, "there were no hooks")
}

func TestInstallFindsAgentsByTheirSettingsAndGoesOnAfterAFailure(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	home := h.homeDir()
	require.Contains(t, h.exits(1, "hook", "install").stderr, "no coding agent was found")

	home.Write(usersFiles["gemini"], "{broken")
	home.Write(usersFiles["pi"], "// somebody's own")
	home.Write(claudesSkill, "somebody's own")
	home.Mkdir("moved")
	h.env = append(h.env, "CODEX_HOME="+home.At("moved"))
	out := h.exits(1, "hook", "install", "--json")
	require.Contains(t, out.stderr, "the installation is not complete for Claude Code, Gemini CLI, pi")
	require.Len(t, decode[[]hookJSON](t, out), 4)
	require.Contains(t, home.Read("moved/hooks.json"), "hook codex")
	require.Contains(t, h.trouble("gemini", "--user"), "cannot be read as settings")
	require.Contains(t, h.trouble("gemini"), "cannot be read as settings")

	require.Contains(t, h.exits(1, "hook", "uninstall").stderr, "the removal is not complete for Gemini CLI")
	require.Equal(t, "// somebody's own", home.Read(usersFiles["pi"]))
	require.Equal(t, "somebody's own", home.Read(claudesSkill))
}

func TestSettingsInUTF16AreLeftAloneWithTheCause(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	const settings = "\xff\xfe{\x00}\x00"
	h.homeDir().Write(usersFiles["claude"], settings)
	require.Regexp(t, "in UTF-16.*save it as UTF-8", h.exits(1, "hook", "install", "claude", "--user").stderr)
	require.Equal(t, settings, h.homeDir().Read(usersFiles["claude"]))
}

func TestStatusGivesTheLikelyReasonWhyHooksHaveNotFired(t *testing.T) {
	testkit.NotOnWindows(t, testkit.NoShell)
	t.Parallel()
	h := newHarness(t)
	home := h.homeDir()
	require.Equal(t, "it was not found on this machine", h.trouble("claude"))
	h.haveAgents("claude")
	require.Contains(t, h.trouble("claude"), "not installed; run: ckpt hook install claude --user")
	h.exits(0, "hook", "install", "codex")
	require.Regexp(t, "trust them in /hooks; or it runs in a worktree.*ckpt hook install codex --user", h.trouble("codex"))

	c := h.installForUser(claudeContract)
	require.Equal(t, "it has not been started since the hooks were installed", h.trouble("claude"))
	c.startedIn(h.beside("other").dir.Path).ask("go")
	require.Contains(t, h.trouble("claude"), "have fired elsewhere")
	c.ask("go")
	require.NotEmpty(t, c.startedIn(home.Path).send(c.prompt, nil))
	c.script("true")
	require.Regexp(t, `(?m)^claude +user +\w+ ago +ok$`, h.exits(0, "hook", "status").stdout)
	require.Contains(t, h.trouble("claude", "--store", h.dir.At("../second")), "use another store; add: --store "+h.store.Path)

	h.dir.Write(".claude/settings.json", `{"disableAllHooks": true}`)
	require.Contains(t, h.trouble("claude"), "disableAllHooks is set in "+h.dir.At(".claude/settings.json"))
	home.Write(usersFiles["gemini"], `{"hooksConfig": {"enabled": false}}`)
	h.exits(3, "hook", "install", "gemini")
	require.Contains(t, h.trouble("gemini"), "hooksConfig.enabled is false")

	h.exits(0, "hook", "install", "pi", "--user")
	home.Write(usersFiles["pi"], strings.Replace(home.Read(usersFiles["pi"]), "ckpt-hook; ", "ckpt-hook; /moved", 1))
	require.Contains(t, h.exits(0, "hook", "status", "pi").stderr, "which is gone; run: ckpt hook install pi --user")
}
