package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/internal/testkit"
)

// shows has the hook see a command, which is never run. It returns the reason for a stop.
func (c *conversation) shows(command string) string {
	c.h.t.Helper()
	c.send(c.before, eventFields{"tool_name": c.shellTool, "tool_input": eventFields{"command": command}})
	if c.reply.Specific == nil {
		return ""
	}
	require.Equal(c.h.t, "ask", c.reply.Specific.PermissionDecision)
	return c.reply.Specific.PermissionReason
}

// writeHuge makes a file of 3 GiB that takes no room.
func writeHuge(dir testkit.Dir, path string) {
	dir.Write(path, "")
	require.NoError(dir.T, os.Truncate(dir.At(path), 3<<30))
}

func TestWhatCannotBeSavedIsStopped(t *testing.T) {
	h, c, home := onDesktop(t)
	writeHuge(home, "Movies/film")
	writeHuge(newRepository(home.Sub("Desktop/neighbour")), "not-committed")
	home.Symlink("../..", "Desktop/project/up")
	c.ask("go")
	for command, lost := range map[string]string{
		"rm -rf ~":                         "the home directory",
		`sudo rm -r -- "$HOME"`:            "the home directory",
		"cd; cd ..; rm -rf .":              "the home directory",
		"rm -rf build/ ~/":                 "the home directory",
		"rm -rf up/":                       "the home directory",
		"sh -c 'find ~ -type f -delete'":   "the home directory",
		"rsync -a --delete empty/ ~":       "the home directory",
		"rm -rf $NOT_SET/*":                "are empty: NOT_SET",
		"cd; make; cd new; rm -rf .":       "unless && follows it",
		"export D=~; rm -rfx $D":           "the home directory",
		"find ~ -print0 | xargs -0 rm -rf": "the home directory",
		"mv ~ ~/../moved":                  "the home directory",
		"mv " + h.store.Path + " ~":        "ckpt's own store",
		"find ~ -name film -delete":        "which ckpt cannot save",
		"mv ~/Movies ~/old; rm -r ~/old":   "in a .ckptignore",
		"rm -rf --no-preserve-root /":      "every file on this machine",
		"rm -r " + h.store.Path:            "ckpt's own store",
		"echo > " + h.store.At("meta.db"):  "ckpt's own store",
		"rm -r ~/Movies":                   `/Movies", which ckpt cannot save`,
		"rm -rf ~/*":                       "which ckpt cannot save",
		"echo > ~/Movies/film":             "which ckpt cannot save",
		"git -C ../neighbour clean -fd":    "which ckpt cannot save",
	} {
		reason := c.shows(command)
		require.Contains(t, reason, lost, command)
		require.Contains(t, reason, "CKPT_GUARD=0", command)
	}
	c.endTurn()
	h.exits(1, "revert", "--outside")

	c.variables = append(c.variables, "CKPT_GUARD=0")
	require.Empty(t, c.shows("rm -rf ~ ~/Movies"))
}

func TestStoppingIsRare(t *testing.T) {
	h, c, home := onDesktop(t)
	for _, path := range []string{"Movies/film", ".cache/pip/wheel", "tagged/object", "ignored/dump", "Desktop/neighbour/node_modules/x", "../temporary/file"} {
		writeHuge(home, path)
	}
	writeHuge(newRepository(home.Sub("data")), "untracked")
	home.Write("tagged/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55")
	home.Write(".ckptignore", "/ignored\n")
	home.Symlink("../..", "Desktop/project/up")
	c.ask("go")
	for _, command := range []string{
		"rm -rf build", "echo 'rm -rf ~'", `d=$(mktemp -d); rm -rf "$d"`, "rm -rf ~ '", "rm -rf up", "rm ~", "rm -rf ~/.notes",
		"rm -rf ~/.cache", "rm -rf ~/tagged", "rm ~/tagged/object", "rm -rf ~/ignored", "rm ~/ignored/dump", "rm -rf ../neighbour/node_modules",
		"rm -rf " + home.At("../temporary"), "mv ~/Movies ~/Films", "echo >> ~/Movies/film", "find ~ -name .DS_Store -delete", "chmod -R u+w ~",
		"rm -rf ../neighbour", `[ -n "$OUT" ] && rm -rf "$OUT"/*`, "export OUT=dist; rm -rf $OUT/*", "rsync -avn --delete ./ ~/", "git -C ~/data reset --hard",
	} {
		require.Empty(t, c.shows(command), command)
	}

	home.Write("data/tracked", "not committed\n")
	require.NotEmpty(t, c.shows("git -C ~/data reset --hard"))

	h.store.Remove("packs")
	h.store.Write("packs", "")
	require.Empty(t, c.shows("rm -rf ~/Desktop/neighbour/b"), "ckpt itself has failed")
	require.NotEmpty(t, c.shows("rm -rf ~"))
}

func TestACommandWaitsUntilWhatItDestroysIsSaved(t *testing.T) {
	h, c, _ := onDesktop(t)
	c.ask("go")
	release := h.lockDir()
	c.variables = append(c.variables, "CKPT_HOOK_WAIT=50ms")
	require.Contains(t, c.shows("rm -r ~/.notes"), "still saving")
	require.Empty(t, c.shows("rm a"))
	release()
	c.settle()
}

func TestEachAgentIsStoppedInItsOwnFormAndNeverApproved(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	for agent, row := range map[string]struct{ event, tool, want string }{
		"codex":    {"PreToolUse", "Bash", `"permissionDecision":"deny"`},
		"gemini":   {"BeforeTool", "run_shell_command", `"decision":"deny","reason":"ckpt has`},
		"copilot":  {"PreToolUse", "Bash", `{"permissionDecision":`},
		"opencode": {"PreToolUse", "bash", `"decision":"deny"`},
		"cursor":   {"preToolUse", "Shell", `"permission":"deny","user_message":"ckpt has`},
	} {
		event, err := json.Marshal(eventFields{"hook_event_name": row.event, "session_id": agent, "cwd": h.dir.Path, "tool_name": row.tool, "tool_input": eventFields{"command": "rm -rf ~"}})
		require.NoError(t, err)
		h.stdin = strings.NewReader(string(event))
		require.Contains(t, h.exits(0, "hook", agent).stdout, row.want, agent)
	}
}

func TestAProgramGetsTheSameVerdict(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	send := func(event string) turn.Outcome {
		h.stdin = strings.NewReader(event)
		return decode[turn.Outcome](t, h.exits(0, "hook", "event"))
	}
	send(`{"event":"prompt","conversation":"c"}`)
	require.Contains(t, send(`{"event":"call","conversation":"c","call":"1","command":"rm -rf ~"}`).Stop, "the home directory")
	require.Contains(t, send(`{"event":"call","conversation":"c","call":"2","command":"rm -rf $X","env":{"X":"`+h.store.Path+`"}}`).Stop, "store")
	require.Empty(t, send(`{"event":"call","conversation":"c","call":"3","command":"rm -rf build"}`).Stop)
	h.env = append(h.env, "CKPT_GUARD=0")
	require.Empty(t, send(`{"event":"call","conversation":"c","call":"4","command":"rm -rf ~","env":{}}`).Stop)
}
