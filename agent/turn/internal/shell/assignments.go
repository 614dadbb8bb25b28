package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file reads the statements and commands that set variables.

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

func isPlainWord(arithmetic syntax.ArithmExpr) bool {
	_, isWord := arithmetic.(*syntax.Word)
	return isWord
}
