package shell

import (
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
		NoUnset:   env.refusesUnset,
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
	env := &environment{scope: in, reader: r, takesList: isWholeList(word)}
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

// literal returns what a word comes to as a variable's value, which may be unknown.
func (r *reader) literal(word *syntax.Word, in *scope) string {
	env := &environment{scope: in, reader: r}
	value, err := expand.Literal(r.config(env), word)
	if err != nil || env.missed {
		return unknown
	}
	return value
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

// substitutions reads the commands that run, and the variables that are set, while a part of a command is expanded.
func (r *reader) substitutions(node syntax.Node, in *scope) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch inner := node.(type) {
		case *syntax.CmdSubst:
			r.wholeShell(inner.Stmts, in.fork())
		case *syntax.ProcSubst:
			r.wholeShell(inner.Stmts, in.fork())
		case *syntax.ParamExp:
			r.settleEmpty(inner, in)
			return true
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
			in.forgetAssigned(inner)
			return true
		default:
			return true
		}
		return false
	})
}

// settleEmpty reads the expansions after which a variable is not empty: ${NAME:=default} and ${NAME:?}.
func (r *reader) settleEmpty(use *syntax.ParamExp, in *scope) {
	switch {
	case use.Exp == nil, use.Param == nil:
	case use.Exp.Op == syntax.AssignUnset, use.Exp.Op == syntax.AssignUnsetOrNull:
		r.assignDefault(use, in)
	case use.Exp.Op == syntax.ErrorUnset, use.Exp.Op == syntax.ErrorUnsetOrNull:
		r.noteTested(use, in)
	}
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
		in.restore(before, a.Name.Value)
	}
}
