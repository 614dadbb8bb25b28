package shell

import (
	"regexp"
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// This file foresees whether a statement succeeds.

var (
	// testers are the programs that are run for their exit status, and preparers the ones that all but never fail.
	testers   = []string{"[", "test", "false", "true", "grep", "rg", "cmp", "diff", "ls", "stat", "which", "type", "command", "pgrep"}
	preparers = []string{"cd", "pushd", "mkdir", "echo", "printf", "set", "pwd"}
)

// alwaysSucceeds reports whether a statement only prepares for the ones after it.
func alwaysSucceeds(s *syntax.Stmt) bool {
	switch c := s.Cmd.(type) {
	case *syntax.DeclClause:
		return true
	case *syntax.CallExpr:
		return len(c.Args) > 0 && slices.Contains(preparers, c.Args[0].Lit())
	}
	return false
}

// isATest reports whether a statement may as well fail as succeed.
func (r *reader) isATest(s *syntax.Stmt) bool {
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		return len(c.Args) > 0 && (r.function(c.Args[0].Lit()) != nil || slices.Contains(testers, c.Args[0].Lit()))
	case *syntax.BinaryCmd:
		return c.Op != syntax.Pipe && c.Op != syntax.PipeAll || r.isATest(c.Y)
	}
	return true
}

// answer works out a comparison of known words or patterns. It also answers a test such as "[ -d PATH ]", if nothing in the
// command can have changed that path by then.
func (r *reader) answer(s *syntax.Stmt, in *scope) (holds, isAnswered bool) {
	if clause, isClause := s.Cmd.(*syntax.TestClause); isClause {
		if c, isBinary := clause.X.(*syntax.BinaryTest); isBinary && (c.Op == syntax.TsMatch || c.Op == syntax.TsNoMatch) {
			word, _ := c.X.(*syntax.Word)
			glob, _ := c.Y.(*syntax.Word)
			fits, isKnown := r.fits(word, []*syntax.Word{glob}, in)
			return fits == (c.Op == syntax.TsMatch), isKnown
		}
	}
	if r.makesWhatIsThere(s, in) {
		return false, true
	}
	words := r.wordsOfTest(s, in)
	if len(words) == 3 && slices.Contains([]string{"=", "==", "!="}, words[1]) {
		return (words[0] == words[2]) == (words[1] != "!="), true
	}
	if len(words) != 2 || words[1] == "" {
		return false, false
	}
	path := in.absolute(words[1])
	if path == "" || r.mayHaveChanged(path) {
		return false, false
	}
	info, err := r.disk.Stat(path)
	holds, isAnswered = map[string]bool{"-e": err == nil, "-d": err == nil && info.IsDir(), "-f": err == nil && info.Mode().IsRegular()}[words[0]]
	return holds, isAnswered
}

// makesWhatIsThere reports whether a statement is a mkdir, with no -p, of a folder that is there already. Such a mkdir fails.
func (r *reader) makesWhatIsThere(s *syntax.Stmt, in *scope) bool {
	c, isCall := s.Cmd.(*syntax.CallExpr)
	if !isCall || len(c.Args) != 2 || c.Args[0].Lit() != "mkdir" {
		return false
	}
	path := in.absolute(newReader(r.start, r.getenv, r.disk).literal(c.Args[1], in))
	return path != "" && r.isFolder(path) && !r.mayHaveChanged(path) && !anyHolds(r.goneFolders, path)
}

// mayHaveChanged reports whether the command may have made or removed a path so far.
func (r *reader) mayHaveChanged(path string) bool {
	return r.Anything || anyHolds(slices.Concat(r.Writes, r.Trees, r.Removes), path)
}

// wordsOfTest returns what a simple test is given, or nothing if any of that is unknown or comes from the environment.
func (r *reader) wordsOfTest(s *syntax.Stmt, in *scope) (words []string) {
	var given []*syntax.Word
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		if len(c.Args) > 1 && c.Args[0].Lit() == "[" {
			given = c.Args[1 : len(c.Args)-1]
		} else if len(c.Args) > 0 && c.Args[0].Lit() == "test" {
			given = c.Args[1:]
		}
	case *syntax.TestClause:
		if test, isUnary := c.X.(*syntax.UnaryTest); isUnary {
			words = []string{test.Op.String()}
			if operand, isWord := test.X.(*syntax.Word); isWord {
				given = []*syntax.Word{operand}
			}
		}
	}
	probe := newReader(r.start, r.getenv, r.disk)
	for _, word := range given {
		words = append(words, probe.expandWord(word, in)...)
	}
	if probe.guesses > 0 || slices.Contains(words, unknown) {
		return nil
	}
	return words
}

// fits reports whether a word fits any of some patterns, if they are all known and none comes from the environment.
func (r *reader) fits(word *syntax.Word, globs []*syntax.Word, in *scope) (fits, isKnown bool) {
	if word == nil || slices.Contains(globs, nil) {
		return false, false
	}
	probe := newReader(r.start, r.getenv, r.disk)
	env := &environment{scope: in, reader: probe}
	value, err := expand.Literal(probe.config(env), word)
	isKnown = err == nil
	for _, glob := range globs {
		matcher, err := matcherOf(glob, probe.config(env))
		isKnown = isKnown && err == nil
		fits = fits || isKnown && matcher.MatchString(value)
	}
	return fits, isKnown && !env.missed && probe.guesses == 0
}

func matcherOf(glob *syntax.Word, config *expand.Config) (*regexp.Regexp, error) {
	expanded, err := expand.Pattern(config, glob)
	if err != nil {
		return nil, err
	}
	expression, err := pattern.Regexp(expanded, pattern.EntireString|pattern.ExtendedOperators)
	if err != nil {
		return nil, err
	}
	return regexp.Compile(expression)
}
