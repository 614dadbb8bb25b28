package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// This file follows the values of variables, and has the rows of the commands that set them.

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

func (s *scope) forgetEmptyArguments() {
	given, _ := elementsOf(s.variables[arguments])
	for i, word := range given {
		given[i] = cmp.Or(word, unknown)
	}
	s.variables[arguments] = listOf(given)
}

// forgetAssigned forgets the variables that some arithmetic sets.
func (s *scope) forgetAssigned(arithmetic syntax.Node) {
	syntax.Walk(arithmetic, func(node syntax.Node) bool {
		var target syntax.ArithmExpr
		switch step := node.(type) {
		case *syntax.UnaryArithm:
			if step.Op == syntax.Inc || step.Op == syntax.Dec {
				target = step.X
			}
		case *syntax.BinaryArithm:
			isComparison := slices.Contains([]syntax.BinAritOperator{syntax.Eql, syntax.Neq, syntax.Leq, syntax.Geq}, step.Op)
			if strings.HasSuffix(step.Op.String(), "=") && !isComparison {
				target = step.X
			}
		}
		switch name, isWord := target.(*syntax.Word); {
		case isWord && name.Lit() != "":
			s.variables[name.Lit()] = unknown
		case target != nil:
			s.forgetVariables()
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

func (r *reader) assign(a *syntax.Assign, in *scope) {
	r.substitutions(a, in)
	name := a.Name.Value
	r.Anything = r.Anything || slices.Contains(changesTheShell, name)
	switch {
	case a.Array != nil:
		in.variables[name] = r.array(a, in)
	case a.Append, a.Index != nil:
		in.variables[name] = unknown
	default:
		in.variables[name] = r.literal(a.Value, in)
	}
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

// assignDefault reads ${NAME:=VALUE}.
func (r *reader) assignDefault(use *syntax.ParamExp, in *scope) {
	r.Anything = true // the real shell may have a value that the hook lacks
	if r.valueOf(use.Param.Value, in) == "" {
		in.variables[use.Param.Value] = r.literal(use.Exp.Word, in)
	}
}

func (r *reader) declaration(c *syntax.DeclClause, in *scope) {
	isPlain := true
	for _, assign := range c.Args {
		if assign.Name == nil {
			r.Anything = true
			isPlain = isPlain && slices.Contains([]string{"-a", "-r"}, assign.Value.Lit())
			continue
		}
		if !assign.Naked {
			r.assign(assign, in)
		}
		if c.Variant.Value == "export" {
			r.Anything = r.Anything || !isHarmless(assign.Name.Value)
			in.exported = append(in.exported, assign.Name.Value)
		}
		if c.Variant.Value == "local" || c.Variant.Value == "declare" && isPlain {
			in.locals = append(in.locals, assign.Name.Value)
		}
	}
	if !isPlain { // another flag may change what a value means, and another word may name any variable
		r.doubtVariables(in)
	}
}

// read is for the commands that fill variables from their input.
func (c *invocation) read() {
	for _, name := range slices.Concat(c.operands, c.values("-a"), []string{"REPLY", "MAPFILE"}) {
		c.in.forget(name)
	}
}

func (c *invocation) unset() {
	c.Anything = true
	for _, name := range c.operands {
		switch {
		case c.has("-f"):
		case name == "IFS":
			delete(c.in.variables, name)
		default:
			c.in.forget(name)
		}
	}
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

func isPlainWord(arithmetic syntax.ArithmExpr) bool {
	_, isWord := arithmetic.(*syntax.Word)
	return isWord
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
