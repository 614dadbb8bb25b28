package main

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
)

const othersSettings = `{
  // Mine.
  "zebra": true,
  "hooks": {
    "Stop": [
      {"hooks": [{"type": "command", "command": "ckpt create"}]} // by hand
    ]
  },
  "apple": 1.50
}
`

func TestHookInstallTwiceIsOnceAndUninstallRestoresTheBytes(t *testing.T) {
	t.Parallel()
	forEachCodingAgent(t, func(t *testing.T, c hookContract) {
		h := newHarness(t)
		h.dir.Write(c.projectFile, othersSettings)
		before := h.dir.Tree()
		code := 0
		if c.name == claudeContract.name {
			code = 3 // Claude Code refuses the comments in these settings
		}
		require.Contains(t, h.exits(code, "hook", "install", c.name).stderr, "the hooks are now in "+h.dir.At(c.projectFile))
		once := h.dir.Tree()
		require.Equal(t, once, h.forked("@"))

		require.Contains(t, h.exits(code, "hook", "install", c.name).stderr, "the hooks were already in")
		require.Equal(t, once, h.dir.Tree())
		require.Len(t, h.list(), 1)

		require.Contains(t, h.exits(0, "hook", "uninstall", c.name).stderr, "removed the hooks from")
		require.Contains(t, h.exits(0, "hook", "uninstall", c.name).stderr, "there were no hooks in")
		require.Equal(t, before, h.dir.Tree())
	})
}

func TestHookSettingsThatCannotBeParsedAreLeftAlone(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write(codexContract.projectFile, "{\n  \"a\": 1\n  \"b\": 2\n}")
	before := h.dir.Tree()
	for _, command := range []string{"install", "uninstall", "status"} {
		require.Contains(t, h.exits(1, "hook", command, "codex").stderr, "hooks.json cannot be read as settings, and was left alone: line 3")
	}
	require.Equal(t, before, h.dir.Tree())
	require.Empty(t, h.list())
}

func TestHookInstallForTheUserServesAProjectThatItNeverSaw(t *testing.T) {
	t.Parallel()
	forEachCodingAgent(t, func(t *testing.T, contract hookContract) {
		h := newHarness(t)
		h.exits(0, "hook", "install", contract.name, "--user")
		require.False(t, h.dir.Exists("."+contract.name))
		require.Empty(t, h.list())

		project := h.beside("project")
		project.dir.Write("a", "original")
		c := project.converse(contract, "first", h.homeDir().Read(contract.userFile))
		c.ask("remove it")
		c.shell("rm a")
		project.exits(0, "rollback", "@prompt")
		require.Equal(t, "original", project.dir.Read("a"))

		state := h.hookState(c.name, "--user")
		require.True(t, state.Installed)
		require.NotZero(t, state.LastFired)
		require.Equal(t, state.Settings, h.hookState(c.name).Settings, "they serve this project too")
		require.Zero(t, h.hookState(c.name).LastFired, "it fired in another project")
		h.exits(0, "hook", "uninstall", c.name, "--user")
		require.Equal(t, "{}\n", h.homeDir().Read(c.userFile))
	})
}

func TestHookInstallLeavesNoHooksWhereNothingCanBeSaved(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	home := h.homeDir().Path
	require.Contains(t, h.exits(1, "hook", "install", "claude", "--dir", home).stderr, "--user")
	require.False(t, h.hookState("claude", "--dir", home).Installed)
}

func TestHookInstallKeepsALinkToTheSettingsAndTheirMode(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	home := h.homeDir()
	home.Write("dotfiles/claude.json", "{}")
	home.Chmod("dotfiles/claude.json", 0o660)
	home.Mkdir(".claude")
	home.Symlink("../dotfiles/claude.json", claudeContract.userFile)
	h.exits(0, "hook", "install", "claude", "--user")
	require.Contains(t, home.Read("dotfiles/claude.json"), "hook claude --store")
	require.Equal(t, fs.FileMode(0o660), home.Stat("dotfiles/claude.json").Mode().Perm())
	require.Len(t, h.glob(home.At("dotfiles/*")), 1)
}

func TestHookStatusSaysWhenItLastFiredAndFailed(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	status := func() string { return h.exits(0, "hook", "status", "claude").stdout }
	require.Equal(t, "not installed in "+h.dir.At(claudeContract.projectFile)+"\nlast fired: never\nlast error: none\n", status())
	c := h.installHooks(claudeContract)
	c.ask("hello")
	require.Regexp(t, `^installed in .*\nlast fired: \d.* ago\nlast error: none\n$`, status())

	gone := c.startedIn(h.dir.At("../gone"))
	require.Contains(t, gone.send(gone.prompt, nil), "no checkpoint was made")
	require.Regexp(t, `\nlast error: \d.* ago: .*gone`, h.exits(0, "hook", "status", "claude", "--user").stdout)
	require.Contains(t, h.exits(0, "hook", "status", "--user").stdout, "its last hook failed")
}

func TestHookSettingsThatARollbackRemovesAreNamed(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("a", "original")
	early := h.create()
	h.installHooks(claudeContract).edit("a", "edited")
	require.NotContains(t, h.exits(0, "rollback", "@~1").stderr, "removed ckpt's hooks")
	require.NotContains(t, h.exits(0, "rollback", early, "--dry-run").stderr, "removed ckpt's hooks")
	require.Contains(t, h.exits(0, "rollback", early).stderr,
		"this removed ckpt's hooks from .claude/settings.local.json; to put them back: ckpt hook install claude\n")
	require.False(t, h.hookState("claude").Installed)
}

func TestHookRefusesAnAgentThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	require.Contains(t, h.exits(0, "hook").stdout, "ckpt hook install claude")
	require.Contains(t, h.exits(2, "hook", "install", "other").stderr, `"other"`)
}
