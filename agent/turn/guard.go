package turn

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent/turn/internal/shell"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
	"github.com/ckpt/ckpt/internal/worktree/git"
)

// This file stops the calls that no revert could take back. It must do so rarely, or people will turn ckpt off.

// GuardVariable keeps every call from being stopped if it is 0, in [Call.Env] or else in the process's own environment.
const GuardVariable = "CKPT_GUARD"

// Risk is what a call would destroy, as far as its command tells.
type Risk struct {
	// Stop is as in [Outcome]. It is set if the call would destroy the home directory, a folder above it, or the store.
	Stop string
	// Outside are the other paths outside the directory that it would destroy, and that must be saved first.
	Outside []string
}

// Weigh returns a call's risk in a directory, with no look at the store, whose path it is given. [Log.Record] does this by
// itself, and also stops a call that destroys more than it could save. Weigh is for when no event can be recorded in time.
func (c *Call) Weigh(dir, store string) (risk Risk) {
	if c.Command == "" || c.isUnguarded() {
		return risk
	}
	effects := c.readCommand(dir)
	risk.Stop = stopForWhatIsVital(&effects, store)
	at := placeOf(dir)
	for _, path := range guardedIn(&effects) {
		if slash.IsAbs(string(at.spell(path))) {
			risk.Outside = append(risk.Outside, path)
		}
	}
	return risk
}

func (c *Call) isUnguarded() bool {
	value, isGiven := c.Env[GuardVariable]
	return value == "0" || !isGiven && os.Getenv(GuardVariable) == "0"
}

// stopForWhatIsVital returns why a command must not run, if it destroys the home directory or the store, or moves either away.
func stopForWhatIsVital(effects *shell.Effects, store string) string {
	store = canonical(store)
	for _, path := range slices.Concat(effects.Destroys, effects.Removes, effects.Discards, effects.Cleans) {
		isRemoved := slices.Contains(effects.Destroys, path) || slices.Contains(effects.Removes, path)
		switch {
		case slash.IsRoot(path):
			return stopping(effects, "every file on this machine", "")
		case holdsHome(path):
			return stopping(effects, "the home directory, with all that is in "+quoted(path), "")
		case isRemoved && (holds(path, store) || isWithin(store, path) && exists(path)):
			return stopping(effects, "ckpt's own store, and so every checkpoint, by way of "+quoted(path), "")
		}
	}
	return ""
}

// stopping returns the reason for a stop, which both the user and the model may read. otherWay is one more way to allow the command.
func stopping(effects *shell.Effects, lost, otherWay string) string {
	said := "ckpt has stopped this command, since it would destroy " + lost + ", and nothing could bring that back. "
	if len(effects.Unset) > 0 {
		said += "These variables in it are empty: " + text.Some(effects.Unset) + ". "
	}
	if len(effects.Missing) > 0 {
		said += "These folders are not there yet, so a cd into one may fail and leave the shell where it was, unless && follows it: " + text.Some(effects.Missing) + ". "
	}
	return text.Line(said + "Go on another way, such as by removing only what must go. " +
		"If the user wants exactly this, they can run it in their own terminal, " + otherWay + "or start the agent with " + GuardVariable + "=0.")
}

// guardedIn returns the paths that a command destroys, and whose loss is worth a stop.
func guardedIn(effects *shell.Effects) []string {
	return slices.DeleteFunc(slices.Concat(effects.Destroys, effects.Discards, effects.Cleans), func(path string) bool {
		return !exists(path) || isCache(path) || temporaryFolderOf(path) != "" || isIgnored(path)
	})
}

// stopForWhatIsUnsaved stops the call that begins if its checkpoint has left out, for its size, something that it destroys.
func (r *recording) stopForWhatIsUnsaved(ctx context.Context) {
	effects := &r.passed.begun.effects
	unsaved := slices.Clone(r.saved.OutsideLeftOut)
	for _, o := range r.saved.NowLeftOut {
		o.Path = slash.Join(r.dir, o.Path)
		unsaved = append(unsaved, o)
	}
	for _, o := range unsaved {
		isLarge := o.Reason == object.TooLarge
		if !isLarge && o.Reason != object.Mount || isCache(o.Path) || temporaryFolderOf(o.Path) != "" {
			continue
		}
		isDestroyed := func(path string) bool { return isWithin(path, o.Path) || isWithin(o.Path, path) && exists(path) }
		isDiscarded := slices.Contains(effects.Cleans, o.Path) || slices.Contains(effects.Discards, o.Path) && git.HasUncommitted(ctx, o.Path)
		if isLarge && isDiscarded || slices.ContainsFunc(effects.Destroys, isDestroyed) && !isIgnored(o.Path) {
			r.out.Stop = stopping(effects, fmt.Sprintf("%s, which ckpt cannot save (%s)", quoted(o.Path), o.Detail), "name what need not be saved in a .ckptignore, ")
			return
		}
	}
}

func exists(path string) bool { return vfs.Exists(afero.NewOsFs(), path) }

func canonical(path string) string {
	resolved, _ := vfs.Canonical(afero.NewOsFs(), path)
	return cmp.Or(resolved, path)
}

// home returns the home directory, or nothing.
func home() string {
	path, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return canonical(path)
}

func holdsHome(path string) bool { return home() != "" && holds(path, home()) }

// holds reports whether a path is a real folder at or above another path, however the disk spells the two.
func holds(folder, path string) bool {
	info, err := os.Lstat(folder)
	_, inside := vfs.Inside(afero.NewOsFs(), folder, path)
	return inside && err == nil && info.IsDir()
}

// temporaryFolderOf returns the system's temporary folder in which a path lies, unless the path is in the home directory too.
func temporaryFolderOf(path string) string {
	if home := home(); !slash.IsRoot(home) && isWithin(home, path) {
		return ""
	}
	for _, folder := range []string{os.TempDir(), "/tmp", "/var/tmp"} {
		if folder := canonical(folder); isWithin(folder, path) {
			return folder
		}
	}
	return ""
}

// cachesAtHome are where well-known tools keep what they can fetch or build again.
var cachesAtHome = strings.Fields(`.cache Library/Caches Library/Developer/Xcode/DerivedData .npm .yarn/cache .pnpm-store .local/share/pnpm/store
	Library/pnpm/store .bun/install/cache go/pkg .cargo/registry .cargo/git .gradle/caches .m2/repository .ivy2/cache .nuget/packages .pub-cache
	AppData/Local/npm-cache AppData/Local/pip/Cache AppData/Local/go-build AppData/Local/pnpm/store AppData/Local/Yarn/Cache`)

// isCache reports whether a path is a cache folder, or lies in one.
func isCache(path string) bool {
	caches := []string{"/var/cache", "/var/lib/apt/lists", slash.Of(os.Getenv("XDG_CACHE_HOME"))}
	for _, folder := range cachesAtHome {
		caches = append(caches, slash.Join(home(), folder))
	}
	isKnown := slices.ContainsFunc(caches, func(cache string) bool { return isWithin(cache, path) })
	return isKnown || slices.ContainsFunc(rules.CacheNames, func(name string) bool { return strings.Contains(path+"/", "/"+name+"/") })
}

// isIgnored reports whether a .ckptignore names a path, or a tag marks it as a cache.
func isIgnored(path string) bool {
	if isFolder(path) {
		return rules.ReadAbove(afero.NewOsFs(), path).Reason != 0
	}
	above := rules.ReadAbove(afero.NewOsFs(), slash.Dir(path))
	return above.Reason != 0 || above.Rules.Ignores(slash.Base(path), false)
}
