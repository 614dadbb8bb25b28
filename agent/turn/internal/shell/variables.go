package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// This file follows what is known of each variable.

// isHarmless reports whether a variable of the environment is known to make no program write or run something else.
func isHarmless(name string) bool {
	known := []string{"LANG", "TZ", "TERM", "COLUMNS", "CI", "NO_COLOR", "FORCE_COLOR"}
	return slices.Contains(known, name) || strings.HasPrefix(name, "LC_") || name == strings.ToLower(name)
}

// changesTheShell has the variables that decide which programs run, or how words and folders are read.
var changesTheShell = []string{"PATH", "IFS", "CDPATH", "OLDPWD", "GLOBIGNORE", "BASH_ENV", "ENV"}

// setByTheShell has the variables that a shell gives values of its own.
var setByTheShell = strings.Fields("RANDOM SRANDOM OLDPWD SECONDS LINENO PPID UID EUID HOSTNAME OSTYPE REPLY OPTARG EPOCHSECONDS _")

// valueOf returns a variable's value, which may be unknown. One that is not set is empty.
func (r *reader) valueOf(name string, in *scope) string {
	value, isSet := in.variables[name]
	switch {
	case name == "PWD":
		return cmp.Or(in.folder, unknown)
	case isSet:
		return value
	case name == "#", strings.Trim(name, "0123456789") == "":
		return in.argument(name)
	case in.isLost && name != "HOME", !syntax.ValidName(name), slices.Contains(setByTheShell, name), strings.HasPrefix(name, "BASH"):
		return unknown
	case name != "HOME":
		r.guesses++
	}
	value = r.getenv(name)
	if value == "" {
		r.Unset = append(r.Unset, name)
	}
	return value
}

// environment gives the expander a scope's variables, and notes whether it has asked for one that is not known.
type environment struct {
	*scope
	reader *reader
	missed bool
	// takesList says that the word is one whole list.
	takesList bool
}

func (e *environment) Get(name string) expand.Variable {
	if _, isSet := e.variables[name]; name == "IFS" && !isSet {
		return expand.Variable{}
	}
	value := e.reader.valueOf(name, e.scope)
	if elements, isList := elementsOf(value); isList {
		e.missed = e.missed || !e.takesList || slices.Contains(elements, unknown)
		return expand.Variable{Set: true, Kind: expand.Indexed, List: elements}
	}
	_, isSet := e.variables[name]
	e.missed = e.missed || value == unknown
	return expand.Variable{Set: isSet || value != "", Kind: expand.String, Str: value}
}

func (e *environment) Each(func(string, expand.Variable) bool) {}

// forget takes the name of a variable, or of an element such as "list[0]".
func (s *scope) forget(name string) {
	name, _, _ = strings.Cut(name, "[")
	s.variables[name] = unknown
	if name == unknown {
		s.forgetVariables()
	}
}

// forgetVariables leaves HOME as it was at the start, unless the command has set that.
func (s *scope) forgetVariables() {
	for name := range s.variables {
		s.variables[name] = unknown
	}
	s.isLost = true
}

// noteTested forgets each empty variable that a test looks at, since the test may well keep the rest from running with it.
func (r *reader) noteTested(test syntax.Node, in *scope) {
	syntax.Walk(test, func(node syntax.Node) bool {
		used, isVariable := node.(*syntax.ParamExp)
		if !isVariable || used.Param == nil {
			return true
		}
		switch name := used.Param.Value; {
		case syntax.ValidName(name) && in.variables[name]+r.getenv(name) == "":
			in.variables[name] = unknown
		case in.argument(name) == "":
			in.forgetEmptyArguments()
		}
		return true
	})
}

// restore gives some variables the values that they have in an earlier scope.
func (s *scope) restore(earlier *scope, names ...string) {
	for _, name := range names {
		delete(s.variables, name)
		if value, wasSet := earlier.variables[name]; wasSet {
			s.variables[name] = value
		}
	}
}

// doubtVariables is for a step that may set any variable, and most likely leaves the command's own alone. That is a fork.
func (r *reader) doubtVariables(in *scope) {
	r.Anything = true
	in.isLost = true
	for name, value := range in.variables {
		in.variables[name] = cmp.Or(value, unknown) // an empty one may be there to be filled
	}
	unchanged := in.fork()
	in.forgetVariables()
	r.join(in, unchanged)
}
