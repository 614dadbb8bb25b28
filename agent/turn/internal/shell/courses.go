package shell

import (
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// This file reads the statements that may or may not run.
//
// The first reading of a command keeps only what holds whichever way each test goes, so a variable or a folder that depends on a
// test is not known. If that has happened, the command is read again for each course: one choice of a side at each such fork.
// What it changes on any course is then saved first and guarded. That does not count as named, so it proves nothing about an author.

// maxForks is how many forks are tried in every combination. Further forks repeat the choices of the first ones.
const maxForks = 5

// course has a bit for each fork, which says the side that is taken.
type course struct{ sides uint }

// readCourses adds what a command may change on each of its courses. All of those readings together get the steps of one.
func (r *reader) readCourses(script func(*reader, *scope)) {
	steps := 0
	for sides := uint(0); r.forks > 0 && sides < 1<<min(r.forks, maxForks); sides++ {
		other := &reader{disk: r.disk, getenv: r.getenv, start: r.start, steps: steps, course: &course{sides}}
		in := other.newScope()
		in.refusesUnset = true // so that no call is stopped for a variable that is empty only on a course that never comes about
		script(other, in)
		steps = other.steps
		r.forks = max(r.forks, other.forks) // a course may come to forks that the first reading could not tell apart
		for _, path := range slices.Concat(other.Writes, other.Trees) {
			if !slices.Contains(r.Writes, path) && !slices.Contains(r.Trees, path) {
				r.Reaches = append(r.Reaches, r.disk.Resolve(path))
			}
		}
		for _, path := range other.Removes {
			if !slices.Contains(r.Removes, path) {
				r.Reaches = append(r.Reaches, path)
			}
		}
		r.Reaches = append(r.Reaches, other.Reaches...)
		r.Destroys = append(r.Destroys, other.Destroys...)
		r.Checkouts = append(r.Checkouts, other.Checkouts...)
		r.Repositories = append(r.Repositories, other.Repositories...)
		r.Discards = append(r.Discards, other.Discards...)
		r.Cleans = append(r.Cleans, other.Cleans...)
	}
}

// join leaves in a scope what is known once its side of a fork and the other side have come together again.
func (r *reader) join(in, other *scope) {
	switch {
	case other.isOver && !in.isOver:
	case in.isOver && !other.isOver:
		*in = *other
	case in.isOver, in.folder == other.folder && maps.Equal(in.variables, other.variables):
		in.keepCommon(other)
	case r.course == nil:
		in.keepCommon(other)
		r.forks++
	default:
		if r.course.sides>>(r.forks%maxForks)&1 == 1 {
			*in = *other
		}
		r.forks++
	}
}

// attempt reads a statement, and leaves the scope as it is if the statement succeeds. It returns the scope after a failure.
func (r *reader) attempt(s *syntax.Stmt, in *scope) (failed *scope) {
	list, isList := s.Cmd.(*syntax.BinaryCmd)
	isPlain := !s.Negated && !s.Background && len(s.Redirs) == 0
	if isList && list.Op == syntax.AndStmt && isPlain && r.steps < maxSteps {
		r.steps++
		failed = r.attempt(list.X, in)
		r.join(failed, r.attempt(list.Y, in))
		return failed
	}
	r.statement(s, in)
	failed = in.fork()
	if in.staysIn != "" && !s.Negated {
		failed.folder = in.staysIn
		in.isOver = true
	}
	in.staysIn = ""
	failed.staysIn = ""
	return failed
}

// test is attempt for the condition of an if or a loop, of which the last statement decides.
func (r *reader) test(condition []*syntax.Stmt, in *scope) (failed *scope) {
	if len(condition) == 0 {
		return in.fork()
	}
	last := len(condition) - 1
	r.statements(condition[:last], in)
	return r.attempt(condition[last], in)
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
func (r *reader) cases(items []*syntax.CaseItem, in *scope) {
	r.steps++
	if len(items) == 0 {
		return
	}
	first := items[0]
	r.Anything = r.Anything || first.Op != syntax.Break || r.steps > maxSteps // after ;& the next item runs too
	fitsAll := slices.ContainsFunc(first.Patterns, func(pattern *syntax.Word) bool { return pattern.Lit() == "*" })
	unfit := in.fork()
	unfit.isOver = unfit.isOver || fitsAll
	r.statements(first.Stmts, in)
	if r.steps <= maxSteps {
		r.cases(items[1:], unfit)
	}
	r.join(in, unfit)
}

// repeated reads statements that may run any number of times. The second reading knows only what the first has left alone.
func (r *reader) repeated(condition, body []*syntax.Stmt, in *scope) {
	for range 2 {
		failed := r.test(condition, in)
		r.statements(body, in)
		r.join(in, failed)
	}
}

// keepCommon forgets all in which another course of events would have left the shell otherwise.
func (s *scope) keepCommon(other *scope) {
	if s.folder != other.folder {
		s.folder = ""
		s.pushed = nil
	}
	s.staysIn = ""
	s.isLost = s.isLost || other.isLost
	s.isStrict = s.isStrict || other.isStrict
	s.refusesUnset = s.refusesUnset || other.refusesUnset
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s.variables)), slices.Collect(maps.Keys(other.variables))) {
		ours, isOurs := s.variables[name]
		theirs, isTheirs := other.variables[name]
		if ours != theirs || isOurs != isTheirs {
			s.variables[name] = unknown
		}
	}
}
