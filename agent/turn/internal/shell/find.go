package shell

import (
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

var (
	// findOptions narrow nothing down. What findTests and findValues select is not worked out.
	findOptions = strings.Fields("-print -print0 -depth -ls -H -P -xdev")
	findTests   = strings.Fields("-prune -not -o -a -or -and -empty -quit -L ! ( )")
	findValues  = strings.Fields("-path -ipath -regex -mtime -mmin -newer -size -perm -user -printf")
	// findFilters are the tests that are worked out.
	findFilters = strings.Fields("-name -iname -type -maxdepth -mindepth")
)

// search is the paths that one run of find selects.
type search struct {
	starts []string
	// filters has the value of each of findFilters that was given.
	filters map[string]string
	// isVague says that other tests select among the paths too.
	isVague bool
}

func (c *invocation) find() {
	s := &search{filters: make(map[string]string)}
	var actions [][]string
	for words := c.operands; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case word == "-exec":
			end := slices.IndexFunc(words, func(word string) bool { return word == ";" || word == "+" })
			c.Anything = c.Anything || end < 0
			actions = append(actions, words[1:max(end, 1)])
			words = words[max(end, 0):]
		case word == "-delete":
			actions = append(actions, []string{"rm", "-d", "{}"})
		case slices.Contains(findFilters, word) && len(words) > 1:
			s.isVague = s.isVague || s.filters[word] != "" || words[1] == unknown
			s.filters[word] = words[1]
			words = words[1:]
		case slices.Contains(findValues, word) && len(words) > 1:
			s.isVague = true
			words = words[1:]
		case slices.Contains(findOptions, word):
		case slices.Contains(findTests, word):
			s.isVague = true
		case word == unknown, strings.HasPrefix(word, "-"):
			c.Anything = true
			s.isVague = true
		default:
			s.starts = append(s.starts, word)
		}
	}
	if len(s.starts) == 0 {
		s.starts = []string{"."}
	}
	s.isVague = s.isVague || len(actions) > 1 // since one that fails ends the rest
	for _, action := range actions {
		c.runOnFound(s, action)
	}
	if len(actions) == 0 {
		c.in.piped = s
	}
}

func (c *invocation) xargs() {
	command := c.operands
	for _, mark := range c.values("-I") {
		command = replaceAll(command, mark, "{}")
	}
	if !c.has("-I") {
		command = append(command, "{}")
	}
	if c.in.piped == nil {
		c.run(replaceAll(command, "{}", unknown), c.in.fork())
		return
	}
	c.runOnFound(c.in.piped, command)
}

// runOnFound reads a command in which "{}" stands for each path of a search.
func (c *invocation) runOnFound(s *search, command []string) {
	trial := newReader("", c.getenv, c.disk)
	trial.steps = c.steps
	trial.depth = c.depth
	trial.run(replaceAll(command, "{}", unknown), c.in.fork())
	c.steps = trial.steps
	c.run(replaceAll(command, "{}", unknown), c.in.fork())
	if !trial.Anything {
		return // it writes none of those paths
	}
	removes := len(command) > 0 && programName(command[0]) == "rm"
	for _, start := range s.starts {
		if removes && slices.Contains(command, "{}") && s.takesEveryFile() {
			c.reach(start)
			c.destroy(start)
			continue
		}
		found, isKnown := c.selectedBy(s, c.in.absolute(start))
		if !removes || !isKnown {
			c.reach(start)
			continue
		}
		for _, path := range found {
			c.run(replaceAll(command, "{}", path), c.in.fork())
		}
	}
}

func (s *search) takesEveryFile() bool {
	return !s.isVague && s.filters["-name"]+s.filters["-iname"]+s.filters["-maxdepth"] == "" && slices.Contains([]string{"", "f"}, s.filters["-type"])
}

// selectedBy returns the paths that a search selects below one start, if they can be told and are few. It does not
// look in the folder where the command starts, since that is saved whole in any case.
func (r *reader) selectedBy(s *search, start string) (found []string, isKnown bool) {
	if _, isSaved := vfs.Within(r.start, start); s.isVague || start == "" || isSaved {
		return nil, false
	}
	least, _ := strconv.Atoi(s.filters["-mindepth"])
	most, err := strconv.Atoi(s.filters["-maxdepth"])
	if err != nil {
		most = maxDepth
	}
	if least == 0 && r.isFolder(start) && s.selects(slash.Base(start), fs.ModeDir) {
		found = append(found, start)
	}
	folders := []string{start}
	for depth := 1; depth <= most && len(folders) > 0; depth++ {
		var below []string
		for _, folder := range folders {
			entries, err := r.list(folder)
			r.steps++
			if err != nil && depth == 1 || r.steps > maxSteps/2 || len(found) > crowded {
				return nil, false
			}
			for _, entry := range entries {
				path := slash.Join(folder, entry.Name())
				if depth >= least && s.selects(entry.Name(), entry.Type()) {
					found = append(found, path)
				}
				if entry.IsDir() {
					below = append(below, path)
				}
			}
		}
		folders = below
	}
	return found, len(found) <= crowded
}

func (s *search) selects(name string, kind fs.FileMode) bool {
	matches := func(pattern, name string) bool {
		isMatch, _ := slash.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
		return pattern == "" || isMatch
	}
	letter := map[fs.FileMode]string{0: "f", fs.ModeDir: "d", fs.ModeSymlink: "l"}[kind]
	isOfType := s.filters["-type"] == "" || letter != "" && strings.Contains(s.filters["-type"], letter)
	return isOfType && matches(s.filters["-name"], name) && matches(strings.ToLower(s.filters["-iname"]), strings.ToLower(name))
}

// replaceAll fills in a mark in each word. A word with an unknown part is unknown.
func replaceAll(words []string, mark, value string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, mark, value)
		if strings.Contains(words[i], unknown) {
			words[i] = unknown
		}
	}
	return words
}
