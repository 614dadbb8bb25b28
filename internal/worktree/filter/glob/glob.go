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
	rule.AddPatterns([]byte("/"+asOneName(pattern)), "")
	return Pattern{rule}
}

// Matches reports whether the pattern matches all of a path.
func (p Pattern) Matches(path string) bool { return p.rule.MatchPath(asOneName(path), false) }

var separators = strings.NewReplacer("/", "\x00", "\n", "\x00\x01")

// asOneName hides from the matcher of .gitignore files what only those give a meaning: slashes,
// line ends and spaces at the end. No path has a zero byte.
func asOneName(path string) string { return separators.Replace(path) + "\x00\x02" }
