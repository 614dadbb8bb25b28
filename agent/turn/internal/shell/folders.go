package shell

import (
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// This file follows which folders there are, and in which one the shell works.

// isFolder reports whether a path is a folder on the disk, or the command has made one there. The command may have removed it since.
func (r *reader) isFolder(path string) bool {
	info, err := r.disk.Stat(path)
	return err == nil && info.IsDir() || slices.Contains(r.madeFolders, path)
}

// mayBeGone reports whether the command has removed a folder, and has not made it again. The removal may lie in a branch that does not run.
func (r *reader) mayBeGone(folder string) bool {
	return anyHolds(r.goneFolders, folder) && !slices.Contains(r.madeFolders, folder)
}

// isUnsettled reports whether a folder is there only if some of the command's earlier branches have run, or have not.
func (c *invocation) isUnsettled(folder string) bool {
	isMadeInABranch := slices.Contains(c.madeFolders, folder) && !slices.Contains(c.in.made, folder)
	return isMadeInABranch || c.mayBeGone(folder)
}

func (c *invocation) noteMade(folder string) {
	c.madeFolders = append(c.madeFolders, folder)
	if len(c.in.made) < maxElements {
		c.in.made = append(c.in.made, folder)
	}
}

func (c *invocation) noteGone(folder string) {
	if c.in.isRuledOut {
		return
	}
	c.goneFolders = append(c.goneFolders, folder)
	c.madeFolders = slices.DeleteFunc(c.madeFolders, func(made string) bool { return holds(folder, made) })
}

// holds reports whether a path is a folder itself, or lies below it.
func holds(folder, path string) bool {
	_, isWithin := vfs.Within(folder, path)
	return isWithin
}

func anyHolds(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return holds(folder, path) })
}

// makeFolders names each folder that is not there yet, and the folders on the way to it.
func (c *invocation) makeFolders() {
	for _, operand := range c.operands {
		path := c.in.absolute(operand)
		c.Anything = c.Anything || path == ""
		for ; path != "" && !slash.IsRoot(path) && (!c.isFolder(path) || c.mayBeGone(path)); path = slash.Dir(path) {
			c.write(path)
			c.noteMade(path)
		}
	}
}

// removeFolders names no more than the folders themselves, since rmdir takes only empty ones.
func (c *invocation) removeFolders() {
	writeOperands(c)
	for _, operand := range c.operands {
		path := c.in.absolute(operand)
		entries, _ := c.disk.ReadDir(path) // a folder that the command has made has none
		isEmptied := slices.ContainsFunc(slices.Concat(c.Removes, c.goneFolders), func(gone string) bool { return holds(path, gone) })
		if path != "" && (len(entries) == 0 || isEmptied) {
			c.noteGone(path)
		}
	}
}

// changeFolder loses track at a folder that is not there, since the command may have made anything in that place.
// If the cd fails, the shell stays where it is.
func (c *invocation) changeFolder() {
	target := c.targetOfCd()
	if target != "" && c.failsToEnter(target) {
		c.in.staysIn = c.in.folder
		c.in.folder = ""
		return
	}
	if !c.isFolder(target) {
		target = ""
	}
	c.in.enter(target)
}

// targetOfCd returns nothing for a folder that is not known.
func (c *invocation) targetOfCd() string {
	switch {
	case len(c.operands) == 0:
		return c.in.logical(c.valueOf("HOME", c.in))
	case len(c.operands) > 1, c.in.logical(c.operands[0]) == "" && c.operands[0] != "-":
		return ""
	case c.operands[0] == "-":
		return c.in.previous
	case c.has("-P"):
		return c.disk.Resolve(c.in.absolute(c.operands[0]))
	}
	return c.in.logical(c.operands[0])
}

// failsToEnter reports whether the shell goes on after a cd that has failed. Where either may happen, that is a fork.
func (c *invocation) failsToEnter(folder string) bool {
	if c.in.isStrict || c.isFolder(folder) && !c.mayBeGone(folder) {
		return false
	}
	c.Missing = append(c.Missing, folder)
	if len(c.Writes)+len(c.Trees) == 0 && !c.mayHaveChanged(folder) { // any write may have made the folder, by way of a symlink
		return true
	}
	c.Anything = true
	return c.takesOtherSide()
}

// enter sets the working folder, which is empty if it is not known.
func (s *scope) enter(folder string) {
	s.previous = s.folder
	s.folder = folder
}

func (c *invocation) pushFolder() {
	c.in.pushed = append(c.in.pushed, c.in.folder)
	if len(c.operands) != 1 || strings.HasPrefix(c.operands[0], "+") {
		c.operands = []string{unknown}
	}
	c.changeFolder()
}

func (c *invocation) popFolder() {
	last := len(c.in.pushed) - 1
	if last < 0 || len(c.operands) > 0 {
		c.in.enter("")
		return
	}
	c.in.enter(c.in.pushed[last])
	c.in.pushed = c.in.pushed[:last]
}
