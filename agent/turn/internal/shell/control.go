package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// This file reads the statements that decide which others run: lists, conditions, loops and functions.

// attempt reads a statement, and leaves the scope as it is if the statement succeeds. It returns the scope after a failure.
// isTested says that the command has something to do in that case. Otherwise a program that does some work is expected to succeed.
func (r *reader) attempt(s *syntax.Stmt, in *scope, isTested bool) (failed *scope) {
	if s.Negated {
		plain := *s
		plain.Negated = false
		return in.swap(r.attempt(&plain, in, true))
	}
	list, isList := s.Cmd.(*syntax.BinaryCmd)
	if isList && list.Op == syntax.AndStmt && !s.Background && len(s.Redirs) == 0 && r.steps < maxSteps {
		r.steps++
		failed = r.attempt(list.X, in, isTested)
		r.join(failed, r.attempt(list.Y, in, isTested))
		return failed
	}
	holds, isAnswered := r.answer(s, in)
	r.statement(s, in)
	failed = in.fork()
	switch {
	case in.staysIn != "":
		failed.folder = in.staysIn
		in.surprises++
	case isAnswered && !holds:
		in.ruleOut()
	case isAnswered:
		failed.ruleOut()
	case !isTested && alwaysSucceeds(s):
		failed.isOver = true
	case !isTested && !r.isATest(s):
		failed.surprises++
	}
	in.staysIn = ""
	failed.staysIn = ""
	return failed
}

func (s *scope) ruleOut() {
	s.surprises++
	s.isRuledOut = true
}

// swap gives a scope the state of another, and returns its former state.
func (s *scope) swap(other *scope) *scope {
	*s, *other = *other, *s
	return other
}

// test is attempt for the condition of an if or a loop, of which the last statement decides.
func (r *reader) test(condition []*syntax.Stmt, in *scope) (failed *scope) {
	if len(condition) == 0 {
		return in.fork()
	}
	last := len(condition) - 1
	r.statements(condition[:last], in)
	return r.attempt(condition[last], in, true)
}

func (r *reader) conditional(c *syntax.IfClause, in *scope) {
	if len(c.Cond) == 0 { // an else
		r.statements(c.Then, in)
		return
	}
	failed := r.test(c.Cond, in)
	r.statements(c.Then, in)
	if c.Else != nil {
		r.conditional(c.Else, failed)
	}
	r.join(in, failed)
}

// cases reads the items of a case statement, of which the first that fits runs.
func (r *reader) cases(word *syntax.Word, items []*syntax.CaseItem, in *scope) {
	r.steps++
	if len(items) == 0 {
		return
	}
	first := items[0]
	r.Anything = r.Anything || first.Op != syntax.Break || r.steps > maxSteps // after ;& the next item runs too
	fitsAll := slices.ContainsFunc(first.Patterns, func(pattern *syntax.Word) bool { return pattern.Lit() == "*" })
	unfit := in.fork()
	unfit.isOver = unfit.isOver || fitsAll
	switch fits, isKnown := r.fits(word, first.Patterns, in); {
	case isKnown && fits:
		unfit.ruleOut()
	case isKnown:
		in.ruleOut()
	}
	r.statements(first.Stmts, in)
	if r.steps <= maxSteps {
		r.cases(word, items[1:], unfit)
	}
	r.join(in, unfit)
}

// repeated reads statements that may run any number of times. The second reading knows only what the first has left alone.
func (r *reader) repeated(loop *syntax.WhileClause, in *scope) {
	r.landing("break", in, func() {
		for range 2 {
			done := r.test(loop.Cond, in)
			if loop.Until {
				done = in.swap(done)
			}
			r.landing("continue", in, func() { r.statements(loop.Do, in) })
			comesRound := !in.isOver
			r.join(in, done)
			if !comesRound {
				return
			}
		}
	})
}

func (r *reader) forLoop(c *syntax.ForClause, in *scope) {
	loop, overWords := c.Loop.(*syntax.WordIter)
	if !overWords {
		r.Anything = true
		r.substitutions(c.Loop, in)
		r.repeated(&syntax.WhileClause{Do: c.Do}, in)
		return
	}
	values, isKnown := elementsOf(in.variables[arguments])
	if loop.InPos.IsValid() {
		values, isKnown = r.expandAll(loop.Items, in), true
	}
	if !isKnown || slices.Contains(values, unknown) {
		in.variables[loop.Name.Value] = unknown
		r.repeated(&syntax.WhileClause{Do: c.Do}, in)
		return
	}
	r.Anything = r.Anything || in.isAssumed && len(values) == 0 // on another disk, the loop may have work to do
	r.landing("break", in, func() {
		for _, value := range values {
			in.variables[loop.Name.Value] = value
			r.landing("continue", in, func() { r.statements(c.Do, in) })
		}
	})
}

// landing reads a part of a command that a jump of some kind leaves, and joins the state at each such jump to the state at its end.
func (r *reader) landing(kind string, in *scope, read func()) {
	var jumped []*scope
	outer := r.jumps[kind]
	r.jumps[kind] = &jumped
	read()
	r.jumps[kind] = outer
	r.join(in, jumped...)
}

// jump reads a break, a continue or a return. It assumes that each leaves just the nearest loop or function.
func (r *reader) jump(kind string, in *scope) {
	in.isAssumed = true
	if jumped := r.jumps[kind]; jumped != nil {
		*jumped = append(*jumped, in.fork())
		in.isOver = true
		return
	}
	r.Anything = true
}

// function returns the function of some name that the command has declared, or nil.
func (r *reader) function(name string) *syntax.FuncDecl {
	i := slices.IndexFunc(r.functions, func(f *syntax.FuncDecl) bool { return f.Name != nil && f.Name.Value == name })
	if i < 0 {
		return nil
	}
	return r.functions[i]
}

// callFunction gives a function's body its words as $1 and so on. Those and its local variables end with it.
func (r *reader) callFunction(f *syntax.FuncDecl, words []string, in *scope) {
	before := in.fork()
	in.locals = nil
	in.variables[arguments] = listOf(words)
	r.landing("return", in, func() { r.statement(f.Body, in) })
	in.restore(before, append(in.locals, arguments)...)
	in.locals = before.locals
}
