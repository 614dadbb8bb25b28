package hooks

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"github.com/tailscale/hujson"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// mark begins each command that ckpt installs. To a shell it is a no-op.
const mark = ": ckpt-hook; "

// command is the shell line for an agent to run. Whatever becomes of the binary,
// it exits 0 and prints JSON, since any other code can block the agent.
func (a Agent) command(binary, store string) string {
	warning, _ := json.Marshal(Reply{Message: fmt.Sprintf(
		"ckpt: no checkpoint was made: %s could not run. Run 'ckpt hook install %s' again, or uninstall.", text.Line(binary), a.Name)})
	return fmt.Sprintf(`%s%s hook %s --store %s 2>/dev/null || { cat >/dev/null; printf '%%s\n' %s; }`,
		mark, text.ShellWord(binary), a.Name, text.ShellWord(store), text.ShellWord(string(warning)))
}

// Reply is all that a hook ever prints.
type Reply struct {
	Message string `json:"systemMessage,omitempty"`
}

type hookJSON struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

type groupJSON struct {
	Matcher string     `json:"matcher,omitempty"`
	Hooks   []hookJSON `json:"hooks"`
}

// Install adds ckpt's hooks to the settings at path, in place of any that it has
// put there before. It reports whether the file has changed.
func (a Agent) Install(path, binary, store string) (bool, error) {
	return edit(path, func(d *document) error {
		wanted := hookJSON{Type: "command", Command: a.command(binary, store), Timeout: a.timeout}
		found := d.ours()
		differs := func(e event) bool { return !slices.Equal(found[e.name], []string{wanted.Command}) }
		if len(found) == len(a.events) && !slices.ContainsFunc(a.events, differs) {
			return nil
		}
		d.removeOurs()
		for _, e := range a.events {
			group := groupJSON{Hooks: []hookJSON{wanted}}
			if e.moment == BeforeTool || e.moment == AfterTool {
				group.Matcher = a.tools
			}
			if err := d.addGroup(e.name, group); err != nil {
				return err
			}
		}
		return nil
	})
}

// Uninstall removes ckpt's hooks from the settings at path, and nothing else.
func Uninstall(path string) (bool, error) {
	return edit(path, func(d *document) error {
		d.removeOurs()
		return nil
	})
}

// Installed reports whether the settings at path have ckpt's hooks.
func Installed(path string) (bool, error) {
	d, err := load(path)
	return err == nil && len(d.ours()) > 0, err
}

func load(path string) (d *document, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errs.New(errs.ErrInvalid, "%s is not a file", path)
	}
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	d, err = parse(content)
	if err != nil {
		return nil, errs.New(errs.ErrInvalid, "%s cannot be read as settings, and was left alone: %w", path, err)
	}
	return d, nil
}

// edit replaces the file in one step, and keeps its mode, its owner and any symlink to it.
func edit(path string, change func(*document) error) (changed bool, err error) {
	path, err = vfs.Canonical(afero.NewOsFs(), path)
	if err != nil {
		return false, err
	}
	d, err := load(path)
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
	if err := vfs.MkdirAll(disk, filepath.Dir(path), 0o777); err != nil {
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
	return vfs.Sync(disk, filepath.Dir(path))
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
		var st sys.Stat
		sys.Enrich(&st, info)
		_ = f.Chown(int(st.UID), int(st.GID)) // only root may, unless it changes nothing
		err = f.Chmod(perm)                   // whatever the umask
	}
	_, writeErr := f.Write(content)
	return errors.Join(err, writeErr, f.Sync(), f.Close())
}

// commandOf returns a hook's command if it is one of ckpt's.
func commandOf(hook *hujson.Value) (string, bool) {
	if value := member(hook, "command"); value != nil {
		if literal, ok := value.Value.(hujson.Literal); ok && strings.HasPrefix(literal.String(), mark) {
			return literal.String(), true
		}
	}
	return "", false
}
