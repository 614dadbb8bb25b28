package hooks

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"github.com/tailscale/hujson"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/workspace/agents"
)

// entryJSON is one entry in an event's list: a hook, or a group of them. Each layout has some of the fields.
type entryJSON struct {
	Hooks   []entryJSON `json:"hooks,omitempty"`
	Type    string      `json:"type,omitempty"`
	Command string      `json:"command,omitempty"`
	Timeout int         `json:"timeout,omitempty"`
	Bash    string      `json:"bash,omitempty"`
	// Windows is Codex's command there, and PowerShell is Copilot's. Shell tells Qwen Code where to run Command.
	Windows    string `json:"commandWindows,omitempty"`
	PowerShell string `json:"powershell,omitempty"`
	Shell      string `json:"shell,omitempty"`
	TimeoutSec int    `json:"timeoutSec,omitempty"`
}

// entryFor has no matcher, so that a tool which ckpt does not know is recorded too.
func entryFor(a agents.Agent, p Program) entryJSON {
	hook := entryJSON{Type: "command", Command: p.command(a), Timeout: a.Timeout}
	if a.Layout == agents.FlatBash {
		hook = entryJSON{Type: "command", Bash: p.line(a, agents.POSIX), TimeoutSec: a.Timeout}
	}
	switch field := a.Windows.Field; {
	case !onWindows:
	case field == "commandWindows":
		hook.Windows = hook.Command
		hook.Command = p.line(a, agents.POSIX)
	case field == "powershell":
		hook.PowerShell = p.command(a)
	case field == "shell":
		hook.Shell = "powershell"
	}
	switch a.Layout {
	case agents.Flat:
		hook.Type = ""
	case agents.Grouped, agents.Bare:
		return entryJSON{Hooks: []entryJSON{hook}}
	}
	return hook
}

// Install adds ckpt's hooks to the settings at path, in place of any that it has
// put there before. It reports whether the file has changed.
func Install(a agents.Agent, path string, p Program) (bool, error) {
	command := p.command(a)
	if a.Layout == agents.Plugin {
		return putOwned(path, plugin(a, command))
	}
	return edit(a, path, func(d *document) error {
		if d.runsAtEveryEvent(a, command) {
			return nil
		}
		d.removeOurs()
		if (a.Layout == agents.Flat || a.Layout == agents.FlatBash) && member(&d.root, "version") == nil {
			d.add(&d.root, 1, "version", hujson.Int(1))
		}
		for _, e := range a.Events {
			if other := hiddenBy(d, path, e.Name); other != "" {
				return fmt.Errorf("%s would use a %q list in this file instead of the list in %s; move that list into this file first", a.Title, e.Name, other)
			}
			if err := d.addEntry(e.Name, entryFor(a, p)); err != nil {
				return err
			}
		}
		return nil
	})
}

// hiddenBy returns the file, if any, whose hooks for an event Droid would no longer run if its bare settings gained that event.
func hiddenBy(d *document, path, event string) string {
	if !d.isBare || member(d.events(), event) != nil {
		return ""
	}
	for name, layout := range map[string]agents.Layout{"settings.json": agents.Grouped, "hooks/hooks.json": agents.Bare} {
		other := slash.Join(slash.Dir(path), name)
		if found, err := load(agents.Agent{Layout: layout}, other); err == nil && member(found.events(), event) != nil {
			return other
		}
	}
	return ""
}

func (d *document) runsAtEveryEvent(a agents.Agent, command string) bool {
	found := d.ours()
	differs := func(e agents.Event) bool { return !slices.Equal(found[e.Name], []string{command}) }
	return len(found) == len(a.Events) && !slices.ContainsFunc(a.Events, differs) && !d.narrowsOurs(a)
}

// narrowsOurs reports whether one of ckpt's hooks has a setting by which it misses some calls, or by which the agent does not wait for it.
func (d *document) narrowsOurs(a agents.Agent) bool {
	for _, hook := range d.ourHooks() {
		matcher := literalOf(member(hook.entry, "matcher")).String()
		timeout := literalOf(cmp.Or(member(hook.Value, "timeout"), member(hook.Value, "timeoutSec")))
		switch {
		case !slices.Contains([]string{"", "*", ".*"}, matcher), member(hook.Value, "if") != nil:
			return true
		case is(member(hook.Value, "async"), "true"), timeout != nil && timeout.Float() < float64(a.Timeout):
			return true
		}
	}
	return false
}

// isRefused reports whether an agent loads nothing from a file of settings that ckpt can read.
func isRefused(a agents.Agent, path string) bool {
	if !a.StrictJSON {
		return false
	}
	d, err := load(a, path)
	return err == nil && !d.root.IsStandard()
}

// hasHooks reports whether Install would leave the settings at path as they are.
func hasHooks(a agents.Agent, path string, p Program) bool {
	if a.Layout == agents.Plugin {
		content, _ := readSettings(path)
		return string(content) == plugin(a, p.command(a))
	}
	d, err := load(a, path)
	return err == nil && d.runsAtEveryEvent(a, p.command(a))
}

// Uninstall removes ckpt's hooks from the settings at path, and nothing else. A file that has
// only its version left goes, since an agent may refuse it without any hooks.
func Uninstall(a agents.Agent, path string) (bool, error) {
	if a.Layout == agents.Plugin {
		return removeOwned(path)
	}
	bare := false
	changed, err := edit(a, path, func(d *document) error {
		d.removeOurs()
		bare = strings.Join(strings.Fields(string(d.bytes())), "") == `{"version":1}`
		return nil
	})
	if err == nil && changed && bare {
		err = os.Remove(path)
	}
	return changed, err
}

// Installed reports whether the settings at path have ckpt's hooks.
func Installed(a agents.Agent, path string) (bool, error) {
	commands, err := commandsIn(a, path)
	return len(commands) > 0, err
}

func commandsIn(a agents.Agent, path string) ([]string, error) {
	if a.Layout == agents.Plugin {
		return commandsInPlugin(path)
	}
	d, err := load(a, path)
	if err != nil {
		return nil, err
	}
	return slices.Concat(slices.Collect(maps.Values(d.ours()))...), nil
}

func load(a agents.Agent, path string) (*document, error) {
	content, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	d, err := parse(content)
	if err != nil {
		return nil, errs.New(errs.ErrInvalid, "%s cannot be read as settings, and was left alone: %w", path, err)
	}
	d.isBare = a.Layout == agents.Bare
	return d, nil
}

// edit replaces the file in one step, and keeps its mode, its owner and any symlink to it.
func edit(a agents.Agent, path string, change func(*document) error) (changed bool, err error) {
	path, err = vfs.Canonical(afero.NewOsFs(), path)
	if err != nil {
		return false, err
	}
	d, err := load(a, path)
	if err != nil {
		return false, err
	}
	before := d.bytes()
	if err := change(d); err != nil {
		return false, errs.New(errs.ErrInvalid, "%s was left alone: %w", path, err)
	}
	if bytes.Equal(before, d.bytes()) {
		return false, nil
	}
	return true, replace(path, d.bytes())
}

func replace(path string, content []byte) error {
	disk := vfs.OwnerFs{}
	if err := vfs.MkdirAll(disk, slash.Dir(path), 0o777); err != nil {
		return err
	}
	temp := path + "." + rand.Text()
	defer func() { _ = os.Remove(temp) }()
	if err := writeSuccessor(temp, path, content); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return vfs.Sync(disk, slash.Dir(path))
}

// writeSuccessor writes and syncs a new file, with the mode and the owner of the
// one at old, if there is one.
func writeSuccessor(path, old string, content []byte) error {
	perm := fs.FileMode(0o666)
	info, statErr := os.Stat(old)
	if statErr == nil {
		perm = info.Mode().Perm()
	}
	f, err := sys.OpenForOwner(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if statErr == nil {
		st := vfs.StatOf(old, info)
		_ = f.Chown(int(st.UID), int(st.GID)) // only root may, unless it changes nothing
		err = f.Chmod(perm)                   // whatever the umask
	}
	_, writeErr := f.Write(content)
	return errors.Join(err, writeErr, sys.SyncFile(f), f.Close())
}

// commandOf returns a hook's command if it is one of ckpt's.
func commandOf(hook *hujson.Value) (string, bool) {
	fields := []string{"command", "bash"}
	if onWindows {
		fields = append([]string{"commandWindows", "powershell"}, fields...)
	}
	for _, field := range fields {
		if value := member(hook, field); value != nil {
			command := literalOf(value).String()
			return command, isOurs(command)
		}
	}
	return "", false
}
