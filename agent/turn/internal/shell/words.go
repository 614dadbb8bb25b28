package shell

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/ckpt/ckpt/internal/platform/slash"
)

// unknown stands for a word that only running would tell. No real word has a NUL in it.
const unknown = "\x00"

// isHarmless reports whether a variable of the environment is known to make no program write or run something else.
func isHarmless(name string) bool {
	known := []string{"LANG", "TZ", "TERM", "COLUMNS", "CI", "NO_COLOR", "FORCE_COLOR"}
	return slices.Contains(known, name) || strings.HasPrefix(name, "LC_") || name == strings.ToLower(name)
}

// changesTheShell has the variables that decide which programs run, or how words and folders are read.
var changesTheShell = []string{"PATH", "IFS", "CDPATH", "GLOBIGNORE", "BASH_ENV", "ENV"}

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
	case in.isLost && name != "HOME", !syntax.ValidName(name), slices.Contains(setByTheShell, name), strings.HasPrefix(name, "BASH"):
		return unknown
	case name != "HOME":
		r.guesses++
	}
	value = r.getenv(name)
	if value == "" && in.refusesUnset {
		return unknown
	}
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
}

func (e *environment) Get(name string) expand.Variable {
	if _, isSet := e.variables[name]; name == "IFS" && !isSet {
		return expand.Variable{}
	}
	value := e.reader.valueOf(name, e.scope)
	_, isSet := e.variables[name]
	e.missed = e.missed || value == unknown
	return expand.Variable{Set: isSet || value != "", Kind: expand.String, Str: value}
}

func (e *environment) Each(func(string, expand.Variable) bool) {}

var errMustRun = errors.New("only running would tell")

// substitute knows the output of pwd alone.
func (e *environment) substitute(out io.Writer, command *syntax.CmdSubst) error {
	if len(command.Stmts) != 1 || e.absolute(".") == "" {
		return errMustRun
	}
	call, isSimple := command.Stmts[0].Cmd.(*syntax.CallExpr)
	if !isSimple || len(call.Args) != 1 || call.Args[0].Lit() != "pwd" || len(command.Stmts[0].Redirs) > 0 {
		return errMustRun
	}
	_, err := io.WriteString(out, e.folder)
	return err
}

func (r *reader) config(env *environment) *expand.Config {
	return &expand.Config{
		Env:       env,
		CmdSubst:  env.substitute,
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "/dev/fd/63", nil },
		ReadDir2: func(path string) ([]fs.DirEntry, error) {
			r.steps++
			if r.steps > maxSteps || env.missed {
				env.missed = true
				return nil, errMustRun
			}
			return r.list(slash.Clean(path))
		},
	}
}

// expandAll returns the fields that some words come to. A word that is not known gives the one field unknown.
func (r *reader) expandAll(words []*syntax.Word, in *scope) (fields []string) {
	for _, word := range words {
		r.substitutions(word, in)
		fields = append(fields, r.expandWord(word, in)...)
	}
	return fields
}

func (r *reader) expandWord(word *syntax.Word, in *scope) (fields []string) {
	isUnlikely := r.course != nil || in.surprises > 0
	if isUnlikely && r.usesAnEmptyVariable(word, in) { // since a test may well keep the shell from getting here with it
		return []string{unknown}
	}
	env := &environment{scope: in, reader: r}
	if in.folder == "" {
		// The expander asks for the working folder before every word. Only a path needs it, and that is not known then.
		env.scope = new(*in)
		env.folder = "/" + unknown
	}
	for field, err := range expand.FieldsSeq(r.config(env), word) {
		if err != nil || len(fields) > maxFields {
			return []string{unknown}
		}
		if meant := slash.FromShell(field); meant != field && strings.ContainsAny(meant, "*?") { // the expander knows no drives
			if found := r.matches(meant); len(found) > 0 {
				fields = append(fields, found...)
				continue
			}
		}
		fields = append(fields, field)
	}
	if env.missed {
		return []string{unknown}
	}
	return fields
}

// usesAnEmptyVariable reports whether a word has a variable that is empty on this side of a fork alone, and gives no default for it.
func (r *reader) usesAnEmptyVariable(word *syntax.Word, in *scope) (uses bool) {
	syntax.Walk(word, func(node syntax.Node) bool {
		used, isVariable := node.(*syntax.ParamExp)
		uses = uses || isVariable && used.Exp == nil && used.Param != nil && r.forked[used.Param.Value] && r.valueOf(used.Param.Value, in) == ""
		return !isVariable
	})
	return uses
}

// settlesEmpty are the expansions after which a variable is not empty, such as ${NAME:=default} and ${NAME:?}.
var settlesEmpty = []syntax.ParExpOperator{syntax.AssignUnset, syntax.AssignUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull}

// substitutions reads the commands that run while a part of a command is expanded.
func (r *reader) substitutions(node syntax.Node, in *scope) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch inner := node.(type) {
		case *syntax.CmdSubst:
			r.statements(inner.Stmts, in.fork())
		case *syntax.ProcSubst:
			r.statements(inner.Stmts, in.fork())
		case *syntax.ParamExp:
			if inner.Exp != nil && slices.Contains(settlesEmpty, inner.Exp.Op) {
				r.noteTested(inner, in)
			}
			return true
		default:
			return true
		}
		return false
	})
}

func (r *reader) assign(a *syntax.Assign, in *scope) {
	r.substitutions(a, in)
	name := a.Name.Value
	r.Anything = r.Anything || slices.Contains(changesTheShell, name)
	env := &environment{scope: in, reader: r}
	value, err := expand.Literal(r.config(env), a.Value)
	if err != nil || env.missed || a.Append || a.Array != nil || a.Index != nil {
		in.variables[name] = unknown
		return
	}
	in.variables[name] = value
}

// call reads a simple command.
func (r *reader) call(c *syntax.CallExpr, in *scope) {
	guesses := r.guesses
	if in.isAssumed && len(c.Args) > 0 {
		r.guesses++
	}
	words := r.expandAll(c.Args, in)
	if len(words) > 0 && slices.Contains(onlyRead, words[0]) && c.Args[0].Lit() != "" {
		r.guesses = guesses // whatever its words are
	}
	if len(words) == 0 {
		for _, a := range c.Assigns {
			r.assign(a, in)
		}
		return
	}
	if words[0] == "[" || words[0] == "test" {
		r.noteTested(c, in)
	}
	if len(c.Assigns) == 0 {
		r.run(words, in)
		return
	}
	r.runWith(c.Assigns, words, in)
}

// runWith reads a program's run with some variables set for that run alone.
func (r *reader) runWith(assigns []*syntax.Assign, words []string, in *scope) {
	before := in.fork()
	for _, a := range assigns {
		r.assign(a, in)
		r.Anything = r.Anything || !isHarmless(a.Name.Value)
		in.exported = append(in.exported, a.Name.Value)
	}
	r.run(words, in)
	in.exported = before.exported
	for _, a := range assigns {
		delete(in.variables, a.Name.Value)
		if value, wasSet := before.variables[a.Name.Value]; wasSet {
			in.variables[a.Name.Value] = value
		}
	}
}
