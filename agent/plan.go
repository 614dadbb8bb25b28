package agent

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
	"time"

	"github.com/ckpt/ckpt/internal/base/errs"
)

const (
	maxNesting  = 8
	maxStepName = 60 // when it is taken from a command
)

// Plan is steps to be run in order.
type Plan struct {
	Name  string
	Steps []Step
	// File is where [LoadPlan] read it, so that it can be read again to resume.
	File string
	// Memory is rolled back with a step that fails. A sub-plan's is not used.
	Memory *Memory

	line int // in File
}

// Step is one of Run, Func and Parallel.
type Step struct {
	// Name tells a resumed plan which steps are finished, so it must be unique
	// among its siblings. It defaults to its commands, or else the step's number.
	Name string
	// Run is a command for "sh -c". It gets no input. Whatever it leaves running
	// is stopped when it ends.
	Run string
	// Func works in dir, which in a sub-plan is a fork. out is safe for concurrent use.
	Func func(ctx context.Context, dir string, out io.Writer) error
	// Parallel are sub-plans, each run in a fork of the directory, which lacks
	// what checkpoints leave out. Their changes are merged by path. If one
	// fails, or two change a path differently, none is applied.
	Parallel []Plan
	// Limit is how many sub-plans run at once. The default is 5.
	Limit int
	// Timeout fails the step if it takes longer. Zero is none.
	Timeout time.Duration

	line int
}

// node is a step or a sub-plan with its final name.
type node struct {
	Step              // zero for a sub-plan
	path     []string // of names, from the top
	children []*node
}

func (n *node) name() string { return n.path[len(n.path)-1] }

// outline checks a plan and names its parts.
func (p *Plan) outline() ([]*node, error) { return p.outlineAt(nil, p.File) }

func mistake(file string, line int, path []string, format string, args ...any) error {
	where := "the plan"
	if line > 0 {
		where = fmt.Sprintf("%s:%d", file, line)
	} else if len(path) > 0 {
		where = fmt.Sprintf("step %q", strings.Join(path, "/"))
	}
	return errs.New(errs.ErrInvalid, "%s: %s", where, fmt.Sprintf(format, args...))
}

func (p *Plan) outlineAt(path []string, file string) ([]*node, error) {
	if len(p.Steps) == 0 {
		return nil, mistake(file, p.line, path, "it has no steps")
	}
	if len(path) > 2*maxNesting {
		return nil, mistake(file, p.line, path, "sub-plans nest at most %d deep", maxNesting)
	}
	var nodes []*node
	names := make(namer)
	for i, step := range p.Steps {
		name, unique := names.pick(step.Name, step.summary(0), i)
		n := &node{Step: step, path: append(path[:len(path):len(path)], name)}
		if problem := step.problem(name, unique); problem != "" {
			return nil, mistake(file, step.line, n.path, "%s", problem)
		}
		if err := n.outlineBranches(file); err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (n *node) outlineBranches(file string) (err error) {
	names := make(namer)
	for i, sub := range n.Parallel {
		name, unique := names.pick(sub.Name, "", i)
		branch := &node{path: append(n.path[:len(n.path):len(n.path)], name)}
		if !unique {
			return mistake(file, sub.line, branch.path, "the name %q is used twice", name)
		}
		branch.children, err = sub.outlineAt(branch.path, file)
		if err != nil {
			return err
		}
		n.children = append(n.children, branch)
	}
	return nil
}

// summary says what a step runs, so that its default name does not depend on its
// place. Of a function there is nothing to say.
func (s *Step) summary(depth int) string {
	if len(s.Parallel) == 0 || depth > maxNesting {
		return s.Run
	}
	var branches []string
	for _, sub := range s.Parallel {
		var steps []string
		for _, step := range sub.Steps {
			steps = append(steps, cmp.Or(step.Name, step.summary(depth+1)))
		}
		branches = append(branches, cmp.Or(sub.Name, strings.Trim(strings.Join(steps, "; "), "; ")))
	}
	return strings.Trim(strings.Join(branches, " & "), "& ")
}

func (s *Step) problem(name string, unique bool) string {
	kinds := 0
	for _, set := range []bool{strings.TrimSpace(s.Run) != "", s.Func != nil, len(s.Parallel) > 0} {
		if set {
			kinds++
		}
	}
	switch {
	case !unique:
		return fmt.Sprintf("the name %q is used twice", name)
	case kinds != 1:
		return "a step needs either a command to run or parallel sub-plans, and not both"
	case strings.Contains(s.Run, "\x00"):
		return "a command cannot hold a NUL byte"
	case s.Timeout < 0 || s.Limit < 0:
		return "a timeout or limit cannot be negative"
	case s.Limit > 0 && len(s.Parallel) == 0:
		return "only a parallel step has a limit"
	}
	return ""
}

// namer keeps the names of siblings apart. It counts how often each was wanted.
type namer map[string]int

func (taken namer) pick(given, command string, i int) (name string, unique bool) {
	name = given
	if given == "" {
		base := cmp.Or(strings.Join(strings.Fields(command), " "), fmt.Sprint("#", i+1))
		if len([]rune(base)) > maxStepName {
			// The hash keeps a long command's name its own when others come and go.
			base = fmt.Sprintf("%.*s... %08x", maxStepName-12, base, crc32.ChecksumIEEE([]byte(command)))
		}
		for name = base; taken[name] > 0; name = fmt.Sprintf("%s (%d)", base, taken[base]) {
			taken[base]++
		}
	}
	taken[name]++
	return name, taken[name] == 1
}
