package shell

import (
	"maps"
	"slices"

	"github.com/ckpt/ckpt/internal/platform/slash"
)

// This file brings together the two sides of a fork, such as the branches of an if.
//
// If one side is the more likely, as when the disk answers the test, the reading goes on from that side alone. Otherwise the
// first reading keeps only what holds on both sides, so a variable or a folder that depends on the test is not known. The command
// is then read again for each course: one choice of a side at each such fork. What it changes on any course is saved first and
// guarded. That does not count as named, so it proves nothing about an author.

const (
	// maxForks is how many forks are tried in every combination. Further forks repeat the choices of the first ones.
	maxForks = 5
	// entriesInAStep is how many entries of a folder take about as long to list as one path takes to note.
	entriesInAStep = 20
)

// course has a bit for each fork, which says the side that is taken.
type course struct{ sides uint }

// readCourses adds what a command may change on each of its courses. All of those readings together get the steps of
// one, and each path counts as a step.
func (r *reader) readCourses(script func(*reader, *scope)) {
	steps := 0
	for sides := uint(0); r.forks > 0 && sides < 1<<min(r.forks, maxForks) && steps < maxSteps; sides++ {
		other := newReader(r.start, r.getenv, r.disk)
		other.steps = steps
		other.course = &course{sides}
		script(other, other.newScope())
		other.settleRuledOut()
		steps = other.steps + other.listed/entriesInAStep + len(other.Writes) + len(other.Trees) + len(other.Destroys)
		r.forks = max(r.forks, other.forks) // a course may come to forks that the first reading could not tell apart
		r.allowFor(&other.Effects)
	}
}

// settleRuledOut has what a branch would write count as named only if the whole command is understood. In any other
// command, a person has time to edit that file, as in "[ -f .env ] || cp .env.example .env; make".
func (r *reader) settleRuledOut() {
	if r.Anything {
		r.allowFor(&r.ruledOut)
		return
	}
	r.Writes = append(r.Writes, r.ruledOut.Writes...)
	r.Trees = append(r.Trees, r.ruledOut.Trees...)
}

// allowFor adds the effects of one course as what the command may do.
func (r *reader) allowFor(other *Effects) {
	files := slices.DeleteFunc(without(other.Writes, r.Writes), r.isFolder)
	for _, path := range without(other.Packages, r.Packages) {
		if info, err := r.disk.Stat(path); err == nil && !info.IsDir() { // a manifest or a lock file
			files = append(files, path)
		}
	}
	isRepository := func(path string) bool { return slash.Base(path) == ".git" } // whose state is saved without its objects
	trees := slices.DeleteFunc(without(other.Trees, r.Trees), isRepository)
	for _, path := range append(files, trees...) {
		r.Reaches = append(r.Reaches, r.disk.Resolve(path))
	}
	r.Reaches = slices.Concat(r.Reaches, other.Reaches, without(other.Removes, r.Removes))
	r.Destroys = append(r.Destroys, without(other.Destroys, r.Destroys)...)
	r.Checkouts = append(r.Checkouts, other.Checkouts...)
	r.Repositories = append(r.Repositories, other.Repositories...)
	r.Discards = append(r.Discards, other.Discards...)
	r.Cleans = append(r.Cleans, other.Cleans...)
}

func without(paths, known []string) []string {
	isKnown := make(map[string]bool)
	for _, path := range known {
		isKnown[path] = true
	}
	return slices.DeleteFunc(paths, func(path string) bool { return isKnown[path] })
}

// join leaves in a scope what is known once its side of a fork and some other sides have come together again.
func (r *reader) join(in *scope, others ...*scope) {
	for _, other := range others {
		differing := in.variablesUnlike(other)
		agrees := in.folder == other.folder && in.previous == other.previous && len(differing) == 0
		for _, name := range differing {
			r.forked[name] = true
		}
		switch {
		case in.isOver != other.isOver:
			in.takeIf(in.isOver, other)
		case in.surprises != other.surprises:
			isAssumed := in.isAssumed || other.isAssumed || !agrees
			in.takeIf(in.surprises > other.surprises, other)
			in.isAssumed = isAssumed
		case in.isOver, agrees:
			in.keepCommon(other)
		case r.course == nil:
			in.keepCommon(other)
			r.forks++
		default:
			in.takeIf(r.takesOtherSide(), other)
		}
	}
}

// takesOtherSide counts a fork, and reports whether this reading takes its second side.
func (r *reader) takesOtherSide() bool {
	takes := r.course != nil && r.course.sides>>(r.forks%maxForks)&1 == 1
	r.forks++
	return takes
}

func (s *scope) takeIf(takes bool, other *scope) {
	if takes {
		*s = *other
	}
}

// keepCommon forgets all in which another course of events would have left the shell otherwise.
func (s *scope) keepCommon(other *scope) {
	if s.folder != other.folder {
		s.folder = ""
		s.pushed = nil
	}
	if s.previous != other.previous {
		s.previous = ""
	}
	s.made = slices.DeleteFunc(slices.Clone(s.made), func(folder string) bool { return !slices.Contains(other.made, folder) })
	s.staysIn = ""
	s.isRuledOut = s.isRuledOut && other.isRuledOut
	s.isLost = s.isLost || other.isLost
	s.isAssumed = s.isAssumed || other.isAssumed
	s.isStrict = s.isStrict || other.isStrict
	s.refusesUnset = s.refusesUnset || other.refusesUnset
	for _, name := range s.variablesUnlike(other) {
		s.variables[name] = unknown
	}
}

// variablesUnlike returns the variables that two scopes have set otherwise. A name may come twice.
func (s *scope) variablesUnlike(other *scope) (names []string) {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s.variables)), slices.Collect(maps.Keys(other.variables))) {
		ours, isOurs := s.variables[name]
		theirs, isTheirs := other.variables[name]
		if ours != theirs || isOurs != isTheirs {
			names = append(names, name)
		}
	}
	return names
}
