package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file follows arrays, and the arguments of a function or a shell.

const (
	// arguments is the name of the list that has $1, $2 and so on.
	arguments = "@"
	// elementMark comes before each element of a list, and once more at its start. No real word has it.
	elementMark = unknown + ","
	// maxElements is how many elements of a list are known.
	maxElements = 1000
)

// listOf returns a list as one value, so that scopes copy and compare it like any other.
func listOf(elements []string) string {
	if len(elements) > maxElements {
		elements = append(elements[:maxElements:maxElements], unknown)
	}
	return elementMark + strings.Join(append([]string{""}, elements...), elementMark)
}

func elementsOf(value string) (elements []string, isList bool) {
	rest, isList := strings.CutPrefix(value, elementMark)
	return strings.Split(rest, elementMark)[1:], isList
}

// isWholeList reports whether a word is just "$@" or "${NAME[@]}", with or without the quotes. No other use of a list is followed.
func isWholeList(word *syntax.Word) bool {
	parts := word.Parts
	if quoted, isQuoted := parts[0].(*syntax.DblQuoted); isQuoted && len(parts) == 1 {
		parts = quoted.Parts
	}
	if len(parts) != 1 {
		return false
	}
	use, isVariable := parts[0].(*syntax.ParamExp)
	if !isVariable || use.Param == nil || use.Excl || use.Length || use.Slice != nil || use.Repl != nil || use.Exp != nil {
		return false
	}
	index, hasIndex := use.Index.(*syntax.Word)
	return use.Param.Value == arguments || hasIndex && index.Lit() == "@"
}

// argument returns $#, or $1 and so on. One that was not given is unknown, since a test of $# may well keep the shell from using it.
func (s *scope) argument(name string) string {
	given, isKnown := elementsOf(s.variables[arguments])
	n, _ := strconv.Atoi(name)
	switch {
	case n >= 1 && n <= len(given):
		return given[n-1]
	case name == "#" && isKnown && !slices.Contains(given, unknown): // which may be any number of words
		return strconv.Itoa(len(given))
	}
	return unknown
}

func (s *scope) forgetEmptyArguments() {
	given, _ := elementsOf(s.variables[arguments])
	for i, word := range given {
		given[i] = cmp.Or(word, unknown)
	}
	s.variables[arguments] = listOf(given)
}

// array returns the list that NAME=(...) or NAME+=(...) leaves.
func (r *reader) array(a *syntax.Assign, in *scope) string {
	var elements []string
	if a.Append {
		earlier, isList := elementsOf(in.variables[a.Name.Value])
		if !isList {
			return unknown
		}
		elements = earlier
	}
	for _, element := range a.Array.Elems {
		if element.Index != nil || len(elements) > maxElements {
			return unknown
		}
		elements = append(elements, r.expandWord(element.Value, in)...)
	}
	return listOf(elements)
}

// shift may write anything, since what is left depends on how many files a glob finds, and a command that only reads must do so on any disk.
func (c *invocation) shift() {
	c.Anything = true
	given, isKnown := elementsOf(c.in.variables[arguments])
	count, err := strconv.Atoi(cmp.Or(strings.Join(c.operands, " "), "1"))
	switch {
	case !isKnown, err != nil:
		c.in.variables[arguments] = unknown
	case count >= 0 && count <= len(given):
		c.in.variables[arguments] = listOf(given[count:])
	}
}
