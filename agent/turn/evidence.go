package turn

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent/turn/internal/judge"
	"github.com/ckpt/ckpt/agent/turn/internal/shell"
	"github.com/ckpt/ckpt/internal/exchange/lines"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/internal/worktree/repo"
)

// evidence returns the call that an event is about, with all that it says of what it writes.
func (e *Event) evidence(dir, store string) running {
	rec := prompts.Call{ID: cmp.Or(e.ID, meta.NewID().String()), Conversation: e.Conversation, Subject: meta.Text(e.subject())}
	at := placeOf(dir)
	working := e.folderIn(dir)
	files := e.files()
	for _, file := range files {
		paths := at.spellAll(meanings(file, working))
		if e.Kind == Calling && e.leavesAsItIs(file, working) {
			rec.Writes = append(rec.Writes, paths...) // so that it is not taken for an edit that has strayed to another file
			continue
		}
		rec.Files = append(rec.Files, paths...)
		if said, told := e.linesOf(file, working); told && len(paths) > 0 {
			said.Path = paths[len(paths)-1]
			rec.Lines = append(rec.Lines, said)
		}
	}
	rec.Named = len(files) > 0 && !e.More || ownTool.MatchString(e.Tool)
	call := running{Call: rec}
	if e.Command != "" {
		call.effects = e.readCommand(dir)
		call.Writes = append(call.Writes, at.spellAll(meaningsOfAll(call.effects.Writes))...)
		call.Packages = at.spellAll(meaningsOfAll(call.effects.Packages))
		call.Trees = at.spellTrees(call.effects.Trees, true)
		call.Removes = at.spellTrees(call.effects.Removes, false)
		call.Named = call.Named || !call.effects.Anything && !e.More
		call.Lingers = call.effects.Background
	}
	call.Named = call.Named && !call.writesALinkedFile(dir)
	call.Outside, call.Unsaved = at.wishesOf(&call.Call, &call.effects).sortOut(dir, store)
	for _, workTree := range at.spellAll(call.effects.Repositories) {
		if slash.IsAbs(string(workTree)) {
			call.Outside = append(call.Outside, prompts.OutsidePath{Path: meta.Text(repo.DotGit(workTree)), Repository: true})
		}
	}
	if slices.ContainsFunc(call.effects.Destroys, holdsHome) { // with which it may well name every folder of the system
		call.giveUpOutside("the command destroys the whole home directory too")
	}
	call.Unsaved = slices.DeleteFunc(call.Unsaved, func(loss prompts.Loss) bool { return !exists(string(loss.Path)) })
	if at.isVast && !call.Named {
		call.Unsaved = append(call.Unsaved, prompts.Loss{Path: vfs.Root, Reason: "in the home directory, only the paths that a call names are saved"})
	}
	return call
}

// writesALinkedFile reports whether the call names a file that has other names too, and so may change those.
func (r *running) writesALinkedFile(dir string) bool {
	return slices.ContainsFunc(meta.Strings(slices.Concat(r.Files, r.Writes, r.Trees, r.Removes)), func(path string) bool {
		st, err := vfs.Lstat(afero.NewOsFs(), slash.Join(dir, path))
		return err == nil && st.Kind == sys.Regular && st.Links > 1
	})
}

// folderIn returns the folder in which the call's relative paths start.
func (c *Call) folderIn(dir string) string {
	if folder := slash.OnDrive(dir, c.Folder); slash.IsAbs(folder) {
		return folder
	}
	return slash.Join(dir, c.Folder)
}

type realDisk struct{}

func (realDisk) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (realDisk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

func (realDisk) Resolve(path string) string { return canonical(path) }

func (realDisk) Worktrees(folder string) (roots []string) {
	disk := afero.NewOsFs()
	repository, _ := git.Locate(disk, folder) // with none, there is no worktree
	for _, name := range repository.Worktrees(disk) {
		roots = append(roots, git.Place{Folder: repository.Folder, Worktree: name}.Root(disk))
	}
	return roots
}

func (c *Call) readCommand(dir string) shell.Effects {
	if c.PowerShell {
		return shell.ReadWindows(c.Command, c.folderIn(dir), c.getenv, realDisk{})
	}
	return shell.Read(c.Command, c.folderIn(dir), c.getenv, realDisk{})
}

// OnlyReads reports whether the call is a command that changes no file, whatever is on the disk, and that does not ask ckpt for its
// own conversation. Such a call need not be recorded.
func (c *Call) OnlyReads() bool {
	if c.Command == "" || c.PowerShell || len(c.files()) > 0 || c.More || c.asksWho() {
		return false
	}
	deepFolder := strings.Repeat("/any", 100) // from which no "../dev/x" is taken for a device
	effects := shell.Read(c.Command, deepFolder, c.getenv, blankDisk{})
	return !effects.Anything && len(effects.Writes)+len(effects.Trees)+len(effects.Removes) == 0
}

// blankDisk has nothing on it, so a command reads the same before it has run and after.
type blankDisk struct{}

func (blankDisk) Stat(string) (fs.FileInfo, error)      { return nil, fs.ErrNotExist }
func (blankDisk) ReadDir(string) ([]fs.DirEntry, error) { return nil, fs.ErrNotExist }
func (blankDisk) Resolve(path string) string            { return path }
func (blankDisk) Worktrees(string) []string             { return nil }

func (c *Call) getenv(name string) string {
	value, isGiven := c.Env[name]
	if !isGiven && (c.Env == nil || name == "HOME") {
		value = os.Getenv(name)
	}
	if name == "HOME" { // which Windows has under another name
		home, _ := os.UserHomeDir()
		return slash.Of(cmp.Or(value, home))
	}
	return value
}

func (p place) spellAll(canonical []string) (paths []meta.Text) {
	for _, path := range canonical {
		paths = append(paths, p.spell(path))
	}
	return paths
}

// spellTrees spells a command's paths that count with all below them. If follows is set, a symlink counts with its target.
func (p place) spellTrees(paths []string, follows bool) (spelt []meta.Text) {
	for _, path := range paths {
		spelt = append(spelt, p.spellTree(slash.Join(canonical(slash.Dir(path)), slash.Base(path)))...)
		if follows {
			spelt = append(spelt, p.spellTree(canonical(path))...)
		}
	}
	return slices.Compact(spelt)
}

func meaningsOfAll(absolute []string) (paths []string) {
	for _, path := range absolute {
		paths = append(paths, meanings(path, "")...)
	}
	return paths
}

// meanings returns the canonical paths that a tool may write for a file that it is given. A symlink is followed by its target.
func meanings(file, working string) (paths []string) {
	file = slash.OnDrive(working, file)
	spellings := []string{slash.Clean(file)}
	if !slash.IsAbs(file) {
		spellings[0] = slash.Join(working, file)
	}
	home, _ := os.UserHomeDir()
	if rest, has := strings.CutPrefix(file, "~/"); has && home != "" { // which only some tools expand
		spellings = append(spellings, slash.Join(home, rest))
	}
	disk := afero.NewOsFs()
	for _, spelling := range spellings {
		folder, folderErr := vfs.Canonical(disk, slash.Dir(spelling))
		target, targetErr := vfs.Canonical(disk, spelling)
		if folderErr == nil && targetErr == nil { // or else the tool cannot reach it either
			paths = append(paths, slash.Join(folder, slash.Base(spelling)), target)
		}
	}
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !meta.NamesAFile(path) })
}

// leavesAsItIs reports whether the call writes a file whole, with the very content that the file has.
func (e *Event) leavesAsItIs(file, working string) bool {
	paths := meanings(file, working)
	if len(e.Edits) != 1 || e.Edits[0].File != file || e.Edits[0].Old != "" || len(paths) == 0 {
		return false
	}
	content := readText(paths[len(paths)-1])
	return content != nil && string(content) == e.Edits[0].New
}

// linesOf works out the lines that the call's edits change in a file. It reports false if the call only names the file.
// Lines that cannot be worked out are told as none, so that they prove nothing.
func (e *Event) linesOf(file, working string) (said prompts.Lines, told bool) {
	edits := slices.DeleteFunc(slices.Clone(e.Edits), func(edit Edit) bool { return edit.File != file })
	paths := meanings(file, working)
	if len(edits) == 0 || len(paths) == 0 || slices.Contains(e.Files, file) {
		return said, false
	}
	if last := edits[len(edits)-1]; last.Old == "" {
		return judge.Written([]byte(last.New)), true
	}
	onDisk := readText(paths[len(paths)-1])
	before, after := onDisk, onDisk
	for _, edit := range edits {
		old, next := []byte(edit.Old), []byte(edit.New)
		switch {
		case e.Kind == Done && len(next) > 0 && bytes.Contains(before, next): // the call's beginning was lost, and its edit is made
			before = bytes.Replace(before, next, old, edit.times())
		case len(old) > 0 && bytes.Contains(after, old):
			after = bytes.Replace(after, old, next, edit.times())
		default: // the tool may find it all the same, by a looser match
			before = slices.Concat(before, []byte("\n"), old)
			after = slices.Concat(after, []byte("\n"), next)
		}
	}
	if max(len(before), len(after)) > lines.MaxText {
		return said, true
	}
	return judge.Edited(before, after), true
}

func (e Edit) times() int {
	if e.All {
		return -1
	}
	return 1
}

// readText returns a text file with LF as its line end, as tools are given theirs. It returns nothing for any other file.
func readText(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > lines.MaxText {
		return nil
	}
	content, err := vfs.ReadPath(afero.NewOsFs(), path)
	if err != nil || !lines.IsText(content) {
		return nil
	}
	if len(content) == 0 {
		return []byte{}
	}
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
}

// atRisk returns the paths in the directory that a call is about to destroy: what it removes, and the files that it writes.
func atRisk(dir string, call *prompts.Call) (paths []meta.Text) {
	for i, path := range slices.Concat(call.Removes, call.Files, call.Writes, call.Trees) {
		if slash.IsAbs(string(path)) {
			continue
		}
		info, err := os.Lstat(slash.Join(dir, string(path)))
		if err == nil && (i < len(call.Removes) || !info.IsDir()) {
			paths = append(paths, path)
		}
	}
	return paths
}
