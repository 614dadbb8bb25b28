//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/doctor"
)

// standIn makes a script that plays ckpt for the hooks of Claude Code, and returns its path.
func (h *harness) standIn(script string) string {
	h.exits(0, "hook", "install", "claude", "--user")
	binary := h.hookBinary()
	h.dir.Write("../private name/ckpt", "#!/bin/sh\nckpt='"+binary+"'\n"+script+"\n")
	h.dir.Chmod("../private name/ckpt", 0o755)
	h.homeDir().Remove(".claude/skills")
	path := h.dir.At("../private name/ckpt")
	settings := h.homeDir().Read(claudeContract.userFile)
	settings = strings.ReplaceAll(settings, "{ "+binary+" hook", "{ '"+path+"' hook")
	h.homeDir().Write(claudeContract.userFile, strings.ReplaceAll(settings, ": "+binary+" could", ": "+path+" could"))
	return path
}

func (h *harness) hookBinary() string {
	_, rest, _ := strings.Cut(h.homeDir().Read(claudeContract.userFile), "ckpt-hook; { ")
	binary, _, _ := strings.Cut(rest, " hook claude")
	return binary
}

func TestDoctorSendsATurnThroughEachInstalledLineAndLeavesTheStoreAlone(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	h.haveAgents("gemini")
	h.dir.Write("private name", "text")
	h.exits(0, "hook", "install", "codex")
	for _, agent := range []string{"cursor", "opencode"} {
		h.exits(0, "hook", "install", agent, "--user")
	}
	h.installForUser(claudeContract).ask("a private prompt")
	h.env = append(h.env, "CLAUDE_PROJECT_DIR="+h.dir.Path) // as in a hook of an agent's
	checkpoints := h.list()

	found := h.doctor(0)
	for _, agent := range []string{"Claude Code", "Codex CLI", "Cursor", "opencode"} {
		assert.Equal(t, doctor.OK, found[agent].State, found[agent])
	}
	assert.NotContains(t, found["Claude Code"].Detail, "not called")
	assert.Contains(t, found["Codex CLI"].Detail, "the project's hooks")
	assert.Contains(t, found["Codex CLI"].Detail, "until you trust them")
	assert.Equal(t, doctor.Note, found["Gemini CLI"].State)
	assert.Equal(t, checkpoints, h.list())
	assert.Len(t, decode[[]map[string]any](t, h.exits(0, "dirs", "--json")), 1)
}

func TestDoctorNamesWhatIsWrongWithHooks(t *testing.T) {
	t.Parallel()
	edit := func(h *harness, old, with string) {
		h.exits(0, "hook", "install", "claude", "--user")
		h.homeDir().Write(claudeContract.userFile, strings.Replace(h.homeDir().Read(claudeContract.userFile), old, with, 1))
	}
	for want, spoil := range map[string]func(*harness){
		"a ckpt that is gone":      func(h *harness) { require.NoError(h.t, os.Remove(h.standIn(""))) },
		"could not run":            func(h *harness) { h.standIn("exit 1") },
		"something else than JSON": func(h *harness) { h.standIn("echo Welcome") },
		"'ckpt revert' ended with": func(h *harness) { h.standIn("echo {}") },
		"disableAllHooks is set":   func(h *harness) { edit(h, "{", `{"disableAllHooks": true,`) },
		"or have been edited":      func(h *harness) { edit(h, "PreToolUse", "Never") },
		"a trailing comma keeps":   func(h *harness) { edit(h, "{", "{ // mine\n") },
		"cannot be read":           func(h *harness) { edit(h, "{", "private") },
		"use another store":        func(h *harness) { h.exits(0, "hook", "install", "claude", "--user", "--store", "../private") },
		"its last hook here failed": func(h *harness) {
			h.exits(0, "hook", "install", "claude", "--user")
			h.stdin = strings.NewReader("private")
			h.exits(0, "hook", "claude")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			h := newDoctorsHarness(t)
			spoil(h)
			found := h.doctor(1)
			assert.Equal(t, doctor.Failed, found["Claude Code"].State)
			assert.Contains(t, found["Claude Code"].Detail, want)
			assert.Contains(t, found["Claude Code"].Remedy, "ckpt hook")
			assert.Equal(t, doctor.OK, found["files"].State)
		})
	}
}

func TestDoctorFindsARevertThatClaimsASuccessItDidNotHave(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	// Before ckpt sees the turn's start, this hook changes a mode, which no revert then puts back.
	h.standIn(`[ -e modes/secret ] && [ ! -e ../seen ] && chmod 640 modes/secret && : > ../seen; exec "$ckpt" "$@"`)
	found := h.doctor(1)
	assert.Equal(t, doctor.Failed, found["modes"].State)
	assert.Contains(t, found["modes"].Detail, "modes/secret")
	assert.Equal(t, doctor.OK, found["symlinks"].State)
}

func TestDoctorRunsNoOtherProgramThatAProjectsSettingsName(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	h.standIn(": > " + h.dir.At("../ran"))
	h.dir.Write(claudeContract.projectFile, h.homeDir().Read(claudeContract.userFile))
	h.homeDir().Remove(".claude")
	assert.Equal(t, doctor.Note, h.doctor(0)["Claude Code"].State)
	assert.False(t, h.dir.Exists("../ran"))
}

func TestHooksThatWouldMissCallsCountAsEditedAndAreInstalledAnew(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.exits(0, "hook", "install", "claude", "--user")
	installed := h.homeDir().Read(claudeContract.userFile)
	for _, edit := range []struct {
		old, with string
		narrows   bool
	}{
		{`"hooks": [`, `"matcher": "Edit|Write", "hooks": [`, true},
		{`"hooks": [`, `"matcher": "*", "hooks": [`, false},
		{`"timeout": 30`, `"timeout": 30, "async": true`, true},
		{`"timeout": 30`, `"timeout": 30, "if": "Bash(git *)"`, true},
		{`"timeout": 30`, `"timeout": 0.5`, true},
		{`"timeout": 30`, `"timeout": 600`, false},
	} {
		require.Contains(t, installed, edit.old)
		h.homeDir().Write(claudeContract.userFile, strings.Replace(installed, edit.old, edit.with, 1))
		status := h.run("hook", "status", "claude")
		assert.Equal(t, edit.narrows, strings.Contains(status.stdout+status.stderr, "have been edited"), edit.with)
		h.exits(0, "hook", "install", "claude", "--user")
		assert.Equal(t, edit.narrows, !strings.Contains(h.homeDir().Read(claudeContract.userFile), edit.with), edit.with)
	}
}

func TestSettingsThatClaudeCodeRefusesAreNamed(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.homeDir().Write(claudeContract.userFile, `{"model": "opus",}`)
	const refusal = "a trailing comma keeps Claude Code from loading anything in"
	assert.Contains(t, h.exits(3, "hook", "install").stderr, refusal)
	assert.Contains(t, h.exits(3, "hook", "install", "claude", "--user").stderr, refusal)
	status := h.run("hook", "status", "claude")
	assert.Contains(t, status.stdout+status.stderr, refusal)
}

func TestAnInstallSaysIfTheSettingsTurnAllHooksOff(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.homeDir().Write(claudeContract.userFile, `{"disableAllHooks": true}`)
	for _, command := range []string{"hook install", "hook install claude"} {
		assert.Contains(t, h.exits(3, strings.Fields(command)...).stderr, "the hooks will not run yet, since disableAllHooks is set in", command)
	}
}

func TestDoctorFindsAProjectsHooksFromASubfolder(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	h.exits(0, "hook", "install", "claude")
	h.dir.Mkdir("sub")
	h.dir = h.dir.Sub("sub")
	assert.Contains(t, h.exits(0, "doctor").stdout, "a turn through the project's hooks")
}

func TestDoctorCleansUpIfNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	from, to, err := os.Pipe()
	require.NoError(t, err)
	defer to.Close()
	p := h.startOn(to, nil, "doctor")
	h.until(func() bool { return len(h.glob(h.dir.At("../tmp/*"))) > 0 })
	require.NoError(t, from.Close())
	assert.Equal(t, 1, p.wait().code)
	assert.Empty(t, h.glob(h.dir.At("../tmp/*")))
}

func TestHooksOfABinaryFromNpmRunACopyInTheStore(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	self, err := os.Executable()
	require.NoError(t, err)
	content, err := os.ReadFile(self)
	require.NoError(t, err)
	h.program = h.dir.At("../_npx/node_modules/native/ckpt")
	require.NoError(t, os.MkdirAll(filepath.Dir(h.program), 0o755))
	syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
	err = os.WriteFile(h.program, content, 0o755)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)

	c := h.installForUser(claudeContract)
	require.Equal(t, h.store.At("bin/ckpt"), h.hookBinary())
	require.NotContains(t, h.homeDir().Read(".claude/skills/ckpt-undo/SKILL.md"), "node_modules")
	require.NotContains(t, h.exits(0, "list").stderr, "warning")
	h.dir.Remove("../_npx")
	h.dir.Write("file", "text")
	c.ask("go on")
	h.program = "ckpt"
	require.Len(t, h.list(), 1)
}

func TestHooksFollowAStoreThatHasMovedBehindASymlink(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create()
	h.exits(0, "hook", "install", "claude", "--user")
	require.NoError(t, os.Rename(h.store.Path, h.store.Path+"-moved"))
	require.NoError(t, os.Symlink(h.store.Path+"-moved", h.store.Path))
	assert.NotContains(t, h.run("hook", "status", "claude").stderr, "another store")
}

func TestDoctorFindsFaultWithAStoreThatIsALoopOfSymlinks(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	require.NoError(t, os.Symlink(h.store.Path, h.store.Path))
	assert.Equal(t, doctor.Failed, h.doctor(1)["the store"].State)
}

func TestWithNoHomeTheCommandsForHooksSayWhatIsMissing(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.env = append(h.env, "HOME=")
	for _, args := range [][]string{{"install"}, {"install", "claude", "--user"}, {"uninstall"}, {"status"}} {
		assert.Contains(t, h.exits(1, append([]string{"hook"}, args...)...).stderr, "$HOME", args)
	}
	h.env = append(h.env, "CKPT_STORE=", "XDG_STATE_HOME=")
	for _, args := range [][]string{{"doctor"}, {"hook", "install"}, {"hook", "install", "claude"}, {"list", "--turns"}, {"show", "@turn"}} {
		assert.Contains(t, h.exits(1, args...).stderr, "CKPT_STORE", args)
	}
}
