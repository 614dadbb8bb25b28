package shell

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// This file has the rows of the programs that work on files.

// eachTarget calls do with each source of cp, mv or ln, and the path that it gets.
func (c *invocation) eachTarget(do func(source, target string)) {
	c.operands = append(c.operands, c.values("-t", "--target-directory")...)
	last := len(c.operands) - 1
	if last < 1 || c.has("--parents") || c.in.absolute(c.operands[last]) == "" {
		c.Anything = true
		return
	}
	place := c.in.absolute(c.operands[last])
	goesInto := c.isFolder(place) && !c.mayBeGone(place) && !c.has("-T", "--no-target-directory")
	if goesInto && c.isUnsettled(place) { // the source may then take the folder's place instead
		c.writeTree(place)
	}
	for _, source := range c.operands[:last] {
		target := place
		if goesInto {
			target = slash.Join(place, slash.Base(source))
		}
		source = c.in.absolute(source)
		isSymlink := source != "" && c.disk.Resolve(source) != slash.Join(c.disk.Resolve(slash.Dir(source)), slash.Base(source))
		c.Anything = c.Anything || isSymlink // the rest of the command may write through it, by its new name
		do(source, target)
	}
}

func (c *invocation) copy() { c.eachTarget(c.copyTo) }

// copyTo names all of a new folder. In a folder that is there already, it names only the paths that are copied.
func (c *invocation) copyTo(source, target string) {
	if !c.isFolder(target) || c.isUnsettled(target) {
		c.writeTree(target)
		c.replace(target)
		if c.isFolder(source) && c.has("-r", "-R", "-a", "--recursive", "--archive") {
			c.noteMade(target)
		}
		return
	}
	entries, err := c.list(source)
	c.steps += len(entries)
	if err != nil || c.steps > maxSteps {
		c.Anything = true
		return
	}
	for _, entry := range entries {
		c.copyTo(slash.Join(source, entry.Name()), slash.Join(target, entry.Name()))
	}
}

func (c *invocation) move() {
	// On a disk that ignores case, a new spelling leads to the old entry until the command has run.
	respells := len(c.operands) == 2 && vfs.Fold(c.in.logical(c.operands[0])) == vfs.Fold(c.in.logical(c.operands[1]))
	c.Anything = c.Anything || respells
	c.eachTarget(func(source, target string) {
		c.Anything = c.Anything || source == ""
		if source != "" && c.isFolder(source) {
			c.noteGone(source)
			c.noteMade(target)
		}
		c.remove(source)
		c.writeTree(target)
		c.replace(target)
		if source != "" {
			c.moves = append(c.moves, move{c.lastNamed(source), c.lastNamed(target)})
		}
	})
}

// replace notes that cp or mv overwrites a file, unless it is told not to.
func (c *invocation) replace(target string) {
	if !c.has("-n", "--no-clobber", "-i") {
		c.overwrite(target, c.in)
	}
}

func (c *invocation) link() {
	c.Anything = true // the rest of the command may write through the link
	given := c.operands
	c.eachTarget(func(source, target string) {
		if place := c.lastNamed(c.operands[len(c.operands)-1]); c.has("-n") && c.disk.Resolve(place) != place { // a symlink, which is itself replaced
			target = place
		}
		if c.has("-s") && source != "" && !slash.IsAbs(given[0]) { // which then starts in the link's own folder
			source = slash.Join(slash.Dir(target), given[0])
		}
		given = given[1:]
		delete(c.links, target)
		c.write(target)
		if source != "" {
			c.links[target] = source
		}
		if c.has("-f", "--force") && !c.isFolder(target) {
			c.destroy(target)
		}
		if source != "" && c.isFolder(source) {
			c.noteMade(target)
		}
	})
}

// reachThroughLinks notes what a path in one of the lists comes to, if the command has made a link at or above that path.
func (r *reader) reachThroughLinks(path string, list *[]string) {
	link := path
	for r.links[link] == "" && !slash.IsRoot(link) {
		link = slash.Dir(link)
	}
	below, _ := vfs.Within(link, path)
	meant := slash.Join(r.links[link], below)
	switch {
	case r.links[link] == "", list == &r.Packages, list == &r.Removes && path == link, list == &r.Writes && r.isFolder(meant):
	case strings.ContainsAny(below, "*?["): // a glob, which found nothing since the link is not there yet
		r.Reaches = append(r.Reaches, r.disk.Resolve(r.links[link]))
	default:
		r.Reaches = append(r.Reaches, r.disk.Resolve(meant))
	}
}

// install with -d makes folders.
func (c *invocation) install() {
	c.Anything = true
	if c.has("-d") {
		c.makeFolders()
		return
	}
	c.copy()
}

// sedCommand matches one command of sed that can neither write a file nor run a program: s, p, d, q or =, perhaps with an address.
var sedCommand = sync.OnceValue(func() *regexp.Regexp {
	const address = `(\d+|\$|/(?:[^/\\\n]|\\.)*/)`
	var substitutions []string
	for _, mark := range []string{"/", `\|`, "#", ",", "@", ":"} {
		part := `(?:[^` + mark + `\\\n]|\\.)*` + mark
		substitutions = append(substitutions, "s"+mark+part+part+`[gpI\d]*`)
	}
	return regexp.MustCompile(`^\s*(` + address + `(,` + address + `)?)?!?\s*([pdq=]|` + strings.Join(substitutions, "|") + `)\s*(;|\n|$)`)
})

func isPlainSedScript(script string) bool {
	command := sedCommand()
	for script != "" {
		found := command.FindString(script)
		if found == "" {
			return false
		}
		script = script[len(found):]
	}
	return true
}

// sedInPlace matches -i up to its suffix. The flags that may be joined before it change nothing about the files.
var sedInPlace = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(-[nErsz]*i|--in-place(=|$))`) })

// sed reads -i itself, whose suffix is joined to it, or on a Mac is an empty word after it.
func (c *invocation) sed() {
	inPlace := slices.IndexFunc(c.operands, sedInPlace().MatchString)
	suffix := ""
	if inPlace >= 0 {
		suffix = sedInPlace().ReplaceAllString(c.operands[inPlace], "")
		// The sed of macOS takes the next word for the suffix of a backup, even if that is a flag.
		hasOddBackup := runtime.GOOS == "darwin" && suffix == "" && inPlace+1 < len(c.operands) && strings.HasPrefix(c.operands[inPlace+1], "-")
		c.Anything = c.Anything || hasOddBackup
		c.operands = slices.Delete(slices.Clone(c.operands), inPlace, inPlace+1)
		c.operands = slices.DeleteFunc(c.operands, func(word string) bool { return word == "" })
	}
	if !c.readFlags(program{flags: "-n -E -r -s -z -e= --expression= --regexp-extended --follow-symlinks"}) || strings.ContainsAny(suffix, "*/") {
		c.Anything = true
		return
	}
	scripts := c.values("-e", "--expression")
	if len(scripts) == 0 && len(c.operands) > 0 {
		scripts, c.operands = c.operands[:1], c.operands[1:]
	}
	c.Anything = c.Anything || slices.ContainsFunc(scripts, func(script string) bool { return !isPlainSedScript(script) })
	if inPlace < 0 {
		return
	}
	for _, file := range c.operands {
		c.write(file, file+suffix)
		c.overwrite(file+suffix, c.in)
	}
}
