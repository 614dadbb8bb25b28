package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file has the state of a shell, and the rows of the commands that change it.

// scope is the state of one shell.
type scope struct {
	disk Disk
	// folder is the working folder. It is empty if that is not known.
	folder string
	// pushed are the folders that popd goes back to.
	pushed []string
	// staysIn is set after a cd that is sure to fail. It is the folder in which the next line runs.
	staysIn string
	// isOver says that the shell never gets here, as after an exit.
	isOver bool
	// surprises counts the unlikely sides of forks on the way here. isAssumed says that such a side, which was passed over, would have led to another state.
	surprises int
	isAssumed bool

	// variables are the ones that the command has set. A value may be unknown.
	variables map[string]string
	exported  []string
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
	forked.exported = slices.Clip(s.exported)
	forked.piped = nil
	return &forked
}

func (s *scope) forgetAll() {
	s.forgetVariables()
	*s = scope{disk: s.disk, variables: s.variables, isLost: true, isOver: s.isOver, surprises: s.surprises}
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
		if used, is := node.(*syntax.ParamExp); is && used.Param != nil && in.variables[used.Param.Value]+r.getenv(used.Param.Value) == "" {
			in.variables[used.Param.Value] = unknown
		}
		return true
	})
}

// changeFolder loses track at a folder that is not there. If nothing can have made that by now, the shell stays where it is.
func (c *invocation) changeFolder() {
	target := ""
	if len(c.operands) == 0 {
		c.operands = []string{c.valueOf("HOME", c.in)}
	}
	if len(c.operands) == 1 && c.operands[0] != "-" {
		target = c.in.logical(c.operands[0])
	}
	if target != "" && c.has("-P") {
		target = c.disk.Resolve(c.in.absolute(c.operands[0]))
	}
	if target != "" && !c.isFolder(target) {
		if !c.Anything && len(c.Trees)+len(c.Writes) == 0 && !c.in.isStrict {
			c.in.staysIn = c.in.folder
		}
		target = ""
	}
	c.in.folder = target
}

func (c *invocation) pushFolder() {
	c.in.pushed = append(c.in.pushed, c.in.folder)
	if len(c.operands) != 1 || strings.HasPrefix(c.operands[0], "+") {
		c.operands = []string{unknown}
	}
	c.changeFolder()
}

func (c *invocation) popFolder() {
	c.in.folder = ""
	if last := len(c.in.pushed) - 1; last >= 0 && len(c.operands) == 0 {
		c.in.folder = c.in.pushed[last]
		c.in.pushed = c.in.pushed[:last]
	}
}

func (c *invocation) read() {
	for _, name := range append(c.operands, "REPLY") {
		c.in.variables[name] = unknown
	}
}

func (c *invocation) setOptions() {
	for _, word := range c.operands {
		isShort := strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--")
		c.in.isStrict = c.in.isStrict || word == "errexit" || isShort && strings.Contains(word, "e")
		c.in.refusesUnset = c.in.refusesUnset || word == "nounset" || isShort && strings.Contains(word, "u")
	}
}

// source takes it that the file leaves the shell in its folder, as one that sets up an environment does.
func (c *invocation) source() {
	c.Anything = true
	c.in.forgetVariables()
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
	inner.isStrict = c.has("-e") || slices.Contains(c.values("-o"), "errexit")
	inner.refusesUnset = c.has("-u") || slices.Contains(c.values("-o"), "nounset")
	c.script(script, inner)
}

// otherShell is for one whose language differs from bash's here and there.
func (c *invocation) otherShell() {
	c.Anything = true
	c.shell()
}
