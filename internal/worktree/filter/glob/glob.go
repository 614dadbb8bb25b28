// Package glob matches paths as git matches a pathspec: a star also matches slashes.
package glob

import (
	"strings"

	"github.com/git-pkgs/gitignore"
)

// Is reports whether a path would be a pattern, if nothing had that name.
func Is(path string) bool { return strings.ContainsAny(path, `*?[\`) }

// Pattern is a glob for whole paths.
type Pattern struct{ rule *gitignore.Matcher }

// New reads a glob. One that is malformed matches nothing.
func New(pattern string) Pattern {
	rule := gitignore.New("")
	rule.AddPatterns([]byte("/"+inPattern.Replace(pattern)+`\`+end), "")
	return Pattern{rule}
}

// Matches reports whether the pattern matches all of a path.
func (p Pattern) Matches(path string) bool {
	return p.rule.MatchPath(strings.ReplaceAll(path, "/", slash)+end, false)
}

// These hide from the matcher of .gitignore files what only those give a meaning: slashes, line ends
// and spaces at the end. No path has a zero byte.
const (
	slash   = "\x00"
	lineEnd = "[!\x00-\t\v-\xff]"
	end     = "\x00\x02"
)

var inPattern = strings.NewReplacer("/", slash, "\n", lineEnd)
