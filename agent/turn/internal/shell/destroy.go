package shell

import (
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// This file has the rows of the programs by which content is lost.

// destroy notes paths whose content goes. A symlink is followed only if its path ends in a slash.
func (c *invocation) destroy(paths ...string) {
	for _, given := range paths {
		path := c.lastNamed(given)
		if !isFile(path) {
			continue
		}
		c.Destroys = append(c.Destroys, path)
		for _, m := range c.moves {
			if below, isMoved := vfs.Within(m.to, path); isMoved {
				c.Destroys = append(c.Destroys, slash.Join(m.from, below))
			} else if holds(path, m.to) {
				c.Destroys = append(c.Destroys, m.from)
			}
		}
	}
}

// move is a path that the command has moved. To destroy it in its new place is to destroy what the old place has now.
type move struct{ from, to string }

// overwrite notes a file whose content is replaced, also through a symlink.
func (r *reader) overwrite(given string, in *scope) {
	if path := in.absolute(given); given != "" && isFile(path) && !r.isFolder(path) {
		r.Destroys = append(r.Destroys, r.disk.Resolve(path))
	}
}

// lastNamed returns the entry that a program removes when it is given a path, with no symlink on the way to it.
func (c *invocation) lastNamed(given string) string {
	path := c.in.absolute(given)
	switch {
	case given == "" || path == "":
		return ""
	case strings.HasSuffix(given, "/") || slash.Base(given) == ".":
		return c.disk.Resolve(path)
	}
	return slash.Join(c.disk.Resolve(slash.Dir(path)), slash.Base(path))
}

// reach notes folders in which the program may write anything.
func (c *invocation) reach(folders ...string) {
	c.Anything = true
	c.noteAll(&c.Reaches, folders)
}

func (c *invocation) rm() {
	if c.has("--help", "--version") {
		return
	}
	isRecursive := c.has("-r", "-R", "--recursive")
	for _, operand := range c.operands {
		path := c.lastNamed(operand)
		isFolder := path != "" && c.disk.Resolve(path) == path && c.isFolder(path)
		if isFolder && isRecursive {
			c.noteGone(c.in.absolute(operand))
		}
		switch {
		case isFolder && !isRecursive && c.has("-d"):
			c.write(operand)
		case isFolder && !isRecursive: // which rm refuses
		case isFolder && strings.HasSuffix(operand, "/"): // which may be a symlink to the folder
			c.remove(path)
			c.destroy(operand)
		default:
			c.remove(operand)
			c.destroy(operand)
		}
	}
}

func overwriteOperands(c *invocation) {
	c.write(c.operands...)
	for _, file := range c.operands {
		if !c.has("-a", "--append") {
			c.overwrite(file, c.in)
		}
	}
}

// truncate loses nothing if it only makes a file longer.
func (c *invocation) truncate() {
	if slices.ContainsFunc(c.values("-s", "--size"), func(size string) bool { return strings.IndexAny(size, "+>%") == 0 }) {
		writeOperands(c)
		return
	}
	overwriteOperands(c)
}

func (c *invocation) shred() {
	overwriteOperands(c)
	if c.has("-u", "--remove") {
		c.remove(c.operands...)
	}
}

func (c *invocation) dd() {
	for _, operand := range c.operands {
		if file, isOutput := strings.CutPrefix(operand, "of="); isOutput {
			c.write(file)
			c.overwrite(file, c.in)
		}
	}
}

// rsync knows only where it copies to, if that is on this machine.
func (c *invocation) rsync() {
	c.Anything = true
	if len(c.operands) < 2 || c.has("-n", "--dry-run", "--list-only") {
		return
	}
	source, target := c.operands[len(c.operands)-2], c.operands[len(c.operands)-1]
	if strings.Contains(target, ":") {
		return
	}
	if !strings.HasSuffix(source, "/") && c.isFolder(c.in.absolute(target)) {
		target = slash.Join(target, slash.Base(source))
	}
	c.reach(target)
	deletes := c.has("--del", "--delete", "--delete-before", "--delete-during", "--delete-delay", "--delete-after", "--delete-excluded")
	switch {
	case !deletes, c.has("-f", "--filter", "--include", "--include-from", "--exclude-from", "--files-from"):
	case c.has("--exclude") && !c.has("--delete-excluded"):
		c.destroyAllBut(target, c.values("--exclude"))
	default:
		c.destroy(target + "/")
	}
}

// destroyAllBut notes each entry of a folder that none of rsync's patterns starts with.
func (c *invocation) destroyAllBut(folder string, patterns []string) {
	entries, _ := c.list(c.in.absolute(folder)) // a folder that is not there loses nothing
	for _, entry := range entries {
		spares := func(pattern string) bool {
			first, _, _ := strings.Cut(strings.TrimPrefix(pattern, "/"), "/")
			isMatch, _ := slash.Match(first, entry.Name())
			return isMatch
		}
		if !slices.ContainsFunc(patterns, spares) {
			c.destroy(slash.Join(folder, entry.Name()))
		}
	}
}

// changeAttributes is for chmod, chown and chgrp, whose first operand is no path.
func (c *invocation) changeAttributes() {
	paths := c.operands[min(1, len(c.operands)):]
	if c.has("-R", "--recursive") {
		c.reach(paths...)
	} else {
		c.write(paths...)
	}
}

// crowded is how many paths of one folder are taken one by one. With more, the whole folder counts.
const crowded = 2000

func byFolderIfCrowded(paths []string) []string {
	counts := make(map[string]int)
	for _, path := range paths {
		counts[slash.Dir(path)]++
	}
	for i, path := range paths {
		if counts[slash.Dir(path)] > crowded {
			paths[i] = slash.Dir(path)
		}
	}
	return paths
}
