package shell

import (
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/platform/slash"
)

// This file finds what the pipes and wildcards of PowerShell or cmd come to.

// selection is some operands, which may have wildcards.
type selection struct {
	// all are selected whole.
	all []string
	// among are the paths from which a filter selects. No filter is read, so these are saved whole, and stop no command.
	among []string
}

// plainListing are the flags with which Get-ChildItem or Get-Item leaves nothing out.
var plainListing = strings.Fields("-path -literalpath -recurse -r -force -erroraction -ea")

// outputOf returns the paths that a statement sends down a pipe, if it is some strings or lists paths.
func (r *reader) outputOf(words []string, in *scope) selection {
	c := &invocation{reader: r, in: in, given: make(map[string][]string)}
	if !slices.ContainsFunc(words, func(word string) bool { return !isValue(word) }) {
		c.readParameters(words)
		return selection{all: c.operands}
	}
	c.readParameters(words[1:])
	switch name := windowsName(words[0]); {
	case slices.Contains(listers, name):
		return c.children()
	case name != "get-item" && name != "gi":
		return selection{}
	case c.isFiltered():
		return selection{among: c.operands}
	}
	return selection{all: c.operands}
}

// children returns what Get-ChildItem lists.
func (c *invocation) children() (out selection) {
	if len(c.operands) == 0 {
		c.operands = []string{"."}
	}
	isDeep := c.hasPrefixed("-r", "-dep")
	isFiltered := c.isFiltered() || len(c.operands) > 1 // a second operand may be a filter
	for _, operand := range c.operands {
		switch path := c.windowsPath(operand); {
		case path == "":
		case isDeep && !c.isFolder(path): // whose last name is then a filter for all that lies below
			out.among = append(out.among, slash.Dir(path))
		case isFiltered:
			out.among = append(out.among, path)
		case c.isFolder(path):
			out.all = append(out.all, slash.Join(path, "*"))
		default:
			out.all = append(out.all, path)
		}
	}
	return out
}

// isFiltered reports whether the flags of a listing may leave out some file.
func (c *invocation) isFiltered() bool {
	for flag := range c.given {
		takesEveryFile := flag == "-file" && c.hasPrefixed("-r")
		if !takesEveryFile && !slices.Contains(plainListing, flag) {
			return true
		}
	}
	return false
}

// matches returns what a path comes to, whose names may have wildcards.
func (r *reader) matches(path string) (found []string) {
	if !strings.ContainsAny(path, "*?[") || slash.IsRoot(path) {
		return []string{path}
	}
	for _, folder := range r.matches(slash.Dir(path)) {
		entries, _ := r.list(folder) // a folder that is not there loses nothing
		for _, entry := range entries {
			if isMatch(slash.Base(path), entry.Name()) && len(found) < maxFields {
				found = append(found, slash.Join(folder, entry.Name()))
			}
		}
	}
	return found
}

// matchesBelow returns what "del /s" removes: a name's matches in a folder and all below it. If there are too many folders to search, it is the whole folder.
func (r *reader) matchesBelow(top, name string) (found []string) {
	folders := []string{top}
	for i := 0; i < len(folders); i++ {
		if i > maxSteps {
			return []string{top}
		}
		entries, _ := r.list(folders[i])
		for _, entry := range entries {
			path := slash.Join(folders[i], entry.Name())
			if entry.IsDir() {
				folders = append(folders, path)
			} else if isMatch(name, entry.Name()) {
				found = append(found, path)
			}
		}
	}
	return found
}

// isMatch reads brackets both ways: as a wildcard, which they are to PowerShell, and as part of a name, which they are to cmd and to -LiteralPath.
func isMatch(pattern, name string) bool {
	pattern = strings.ReplaceAll(strings.ToLower(pattern), "*.*", "*")
	name = strings.ToLower(name)
	asWildcard, _ := slash.Match(pattern, name)
	asName, _ := slash.Match(strings.ReplaceAll(pattern, "[", `\[`), name)
	return asWildcard || asName
}
