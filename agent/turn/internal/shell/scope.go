package shell

import (
	"maps"
	"slices"
	"strings"
)

// This file has the state of a shell, and the rows of the commands that set its options or start another.

// scope is the state of one shell.
type scope struct {
	disk Disk
	// folder is the working folder, and previous the one that "cd -" goes back to. Each is empty if it is not known.
	folder, previous string
	// made are the folders that the command has made on every way here.
	made []string
	// pushed are the folders that popd goes back to.
	pushed []string
	// staysIn is set after a cd that is sure to fail. It is the folder in which the next line runs.
	staysIn string
	// isOver says that the shell never gets here, as after an exit.
	isOver bool
	// surprises counts the unlikely sides of forks on the way here. isAssumed says that such a side, which was passed over, would have led to another state.
	surprises int
	isAssumed bool
	// isRuledOut says that the answer to a test keeps the shell from getting here, unless the disk changes first.
	isRuledOut bool

	// variables are the ones that the command has set. A value may be unknown, or a list.
	variables map[string]string
	exported  []string
	// locals are the variables that the present function has declared its own.
	locals []string
	// isLost says that any variable may have been set to anything.
	isLost bool
	// isStrict says that the shell may stop at an error, and refusesUnset that it stops at a variable that is not set.
	isStrict, refusesUnset bool

	// piped is the search whose paths are on their way through a pipe.
	piped *search
}

func (s *scope) fork() *scope {
	forked := *s
	forked.variables = maps.Clone(s.variables)
	forked.pushed = slices.Clip(s.pushed)
	forked.made = slices.Clip(s.made)
	forked.locals = slices.Clip(s.locals)
	forked.exported = slices.Clip(s.exported)
	forked.piped = nil
	return &forked
}

func (s *scope) forgetAll() {
	s.forgetVariables()
	*s = scope{disk: s.disk, variables: s.variables, isLost: true, isOver: s.isOver, surprises: s.surprises}
}

func (c *invocation) setOptions() {
	for i, word := range c.operands {
		isOption := word != "--" && strings.IndexAny(word, "-+") == 0 || i > 0 && strings.HasSuffix(c.operands[i-1], "o")
		if !isOption {
			c.in.variables[arguments] = listOf(slices.DeleteFunc(slices.Clone(c.operands[i:]), func(word string) bool { return word == "--" }))
			return
		}
		isShort := strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--")
		c.in.isStrict = c.in.isStrict || word == "errexit" || isShort && strings.Contains(word, "e")
		c.in.refusesUnset = c.in.refusesUnset || word == "nounset" || isShort && strings.Contains(word, "u")
	}
}

// source takes it that the file leaves the shell in its folder, as one that sets up an environment does.
func (c *invocation) source() { c.doubtVariables(c.in) }

func (c *invocation) trap() {
	c.Anything = true
	if len(c.operands) > 1 && (slices.Contains(c.operands[1:], "EXIT") || slices.Contains(c.operands[1:], "0")) {
		c.exitTrap = c.operands[0]
	}
}

func (c *invocation) eval() {
	if slices.Contains(c.operands, unknown) {
		c.source()
		return
	}
	c.script(strings.Join(c.operands, " "), c.in)
}

func (c *invocation) env() {
	c.in = c.in.fork()
	for len(c.operands) > 0 && strings.Contains(c.operands[0], "=") {
		name, value, _ := strings.Cut(c.operands[0], "=")
		c.Anything = c.Anything || !isHarmless(name)
		c.in.variables[name] = value
		c.in.exported = append(c.in.exported, name)
		c.operands = c.operands[1:]
	}
	runOperands(c)
}

// shell knows no variable that the outer shell has set and not exported, since that may have been exported before.
func (c *invocation) shell() {
	script := unknown
	switch {
	case c.has("-c") && len(c.operands) > 0:
		script = c.operands[0]
	case len(c.operands) == 0 && c.input != "":
		script = c.input
	}
	if script == unknown {
		c.Anything = true
		return
	}
	inner := c.in.fork()
	for name := range inner.variables {
		if !slices.Contains(inner.exported, name) {
			inner.variables[name] = unknown
		}
	}
	inner.variables[arguments] = listOf(c.operands[min(2, len(c.operands)):])
	inner.isStrict = c.has("-e") || slices.Contains(c.values("-o"), "errexit")
	inner.refusesUnset = c.has("-u") || slices.Contains(c.values("-o"), "nounset")
	c.script(script, inner)
}

// otherShell is for one whose language differs from bash's here and there.
func (c *invocation) otherShell() {
	c.Anything = true
	c.shell()
}
