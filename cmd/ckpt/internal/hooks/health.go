package hooks

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/spf13/afero"
	"github.com/tailscale/hujson"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/workspace/agents"
)

// Found reports whether an agent seems to be on this machine: its program, or the user's settings for it.
func Found(a agents.Agent, home string) bool {
	if info, err := os.Stat(folderOf(a, home)); err == nil && info.IsDir() && a.InstalledAs == "" {
		return true
	}
	return slices.ContainsFunc(a.Programs, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
}

// folderOf returns where an agent keeps the settings of a user with that home directory.
func folderOf(a agents.Agent, home string) string {
	if other := os.Getenv(a.Folder.Variable); slash.IsAbs(other) {
		return slash.Join(other, a.Folder.Below)
	}
	return slash.Join(home, a.Folder.Default)
}

// UserFile returns where an agent has the hooks for all of a user's projects.
func UserFile(a agents.Agent, home string) string {
	return slash.Join(folderOf(a, home), a.UserFile)
}

// Checkup is one agent's hooks, as they serve one directory.
type Checkup struct {
	Agent agents.Agent
	// Store is the path of the store that the user's commands work on.
	Store string
	// Dir is empty for all directories.
	Dir, Home string
	// Settings has the hooks, if any file does.
	Settings string
}

// Trouble returns why the hooks make no checkpoints here, or the likely reason if they have made none yet. It is empty if all seems well.
func (c Checkup) Trouble() string {
	name := c.Agent.Name
	forUser := c.Settings == UserFile(c.Agent, c.Home)
	again := c.installCommand()
	line := c.line()
	if line == "" {
		return fmt.Sprintf("its hooks are not installed; run: ckpt hook install %s --user", name)
	}
	runs := programOf(line)
	if _, err := exec.LookPath(runs.Binary); err != nil {
		return fmt.Sprintf("its hooks run %s, which is gone; run: %s", text.Name(runs.Binary), again)
	}
	if block, isBlocked := c.Block(); isBlocked {
		return block.String()
	}
	switch {
	case !c.isStore(runs.Store):
		return fmt.Sprintf("its hooks use another store; add: --store %s", text.ShellWord(runs.Store))
	case c.outdated() != "":
		return c.outdated()
	case !ActivityOf(c.Store, name, c.Dir).LastFired.IsZero():
		return missingCalls(c.Store, name)
	case forUser && !ActivityOf(c.Store, name, "").LastFired.IsZero():
		return "its hooks have fired elsewhere, so it has probably not been used here yet"
	}
	likely := cmp.Or(c.Agent.Trust, "it has not been started since the hooks were installed")
	if forUser {
		return likely
	}
	return fmt.Sprintf("%s; or it runs %s, where a project's hooks do not fire; to cover that case, run: %s --user", likely, c.Agent.ProjectLimits, again)
}

// Fault returns why installed hooks cannot be relied on, or nothing. Unlike Trouble, it makes no guess, and its words have no private text.
func (c Checkup) Fault() (what, remedy string) {
	runs := programOf(c.line())
	_, missing := exec.LookPath(runs.Binary)
	block, isBlocked := c.Block()
	status := "'ckpt hook status " + c.Agent.Name + "'"
	switch {
	case missing != nil:
		return "its hooks run a ckpt that is gone", "run: " + c.installCommand()
	case isBlocked:
		return block.Cause + " in its settings", block.Remedy + "; " + status + " names the file"
	case !c.isStore(runs.Store):
		return "its hooks use another store than this command does", "set CKPT_STORE to the store that " + status + " names, or run: " + c.installCommand()
	case c.outdated() != "":
		return "its hooks are from an older ckpt, or have been edited", "run: " + c.installCommand()
	case ActivityOf(c.Store, c.Agent.Name, c.Dir).HasJustFailed():
		return "its last hook here failed", status + " shows why"
	}
	return "", ""
}

// isStore reports whether a path leads to the store of the user's commands.
func (c Checkup) isStore(path string) bool { return vfs.SameFolder(afero.NewOsFs(), path, c.Store) }

// Binary returns the ckpt that the installed hooks run.
func (c Checkup) Binary() string { return programOf(c.line()).Binary }

// line returns what the installed hooks run, or nothing.
func (c Checkup) line() string {
	commands, _ := commandsIn(c.Agent, c.Settings) // the caller has reported a file that cannot be read
	return cmp.Or(commands...)
}

func (c Checkup) installCommand() string {
	command := "ckpt hook install " + c.Agent.Name
	if c.Settings == UserFile(c.Agent, c.Home) {
		command += " --user"
	}
	return command
}

// outdated says what to run if the settings have hooks, or the user a skill, that this ckpt would write otherwise.
func (c Checkup) outdated() string {
	line := c.line()
	if line == "" {
		return ""
	}
	program := programOf(line)
	isCurrent := hasHooks(c.Agent, c.Settings, program)
	if c.Settings == UserFile(c.Agent, c.Home) {
		installed, isOwned, _ := readOwned(SkillFile(c.Agent, c.Home))
		isCurrent = isCurrent && (!isOwned || string(installed) == skill(program))
	}
	if isCurrent {
		return ""
	}
	return "its hooks are from an older ckpt or have been edited, and may miss some of its work; run: " + c.installCommand() + layout.Store(c.Store).Flag()
}

// Block is something in a file of an agent's settings that keeps the agent from running any hook.
type Block struct{ Cause, File, Remedy string }

func (b Block) String() string { return b.Cause + " in " + text.Name(b.File) }

// Block looks for settings that the agent refuses, or that turn all its hooks off.
func (c Checkup) Block() (block Block, found bool) {
	if isRefused(c.Agent, c.Settings) {
		return Block{"a comment or a trailing comma keeps " + c.Agent.Title + " from loading anything", c.Settings, "remove the comment or the comma"}, true
	}
	paths := []string{UserFile(c.Agent, c.Home)}
	if c.Dir != "" {
		project := slash.Join(c.Dir, c.Agent.ProjectFile)
		paths = append(paths, project, slash.Join(slash.Dir(project), "settings.json"))
	}
	for _, path := range paths {
		d, err := load(c.Agent, path)
		if err != nil {
			continue
		}
		if is(member(&d.root, "disableAllHooks"), "true") {
			return Block{"disableAllHooks is set", path, "remove that setting"}, true
		}
		if is(member(member(&d.root, "hooksConfig"), "enabled"), "false") {
			return Block{"hooksConfig.enabled is false", path, "remove that setting"}, true
		}
	}
	return Block{}, false
}

func is(v *hujson.Value, literal string) bool { return string(literalOf(v)) == literal }
