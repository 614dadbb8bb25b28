// Package scope says which paths of a directory an operation is about.
package scope

import (
	"strings"

	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// Scope is a set of paths, seen from one of them. Nil is everything.
type Scope struct {
	in       bool // this path, and all below it that has no child of its own
	onTheWay bool // not in, but to be looked at
	children map[string]*Scope
}

var nothing = &Scope{}

// New returns the paths at or below any of only, less those at or below any of
// leave. If only is empty, it starts from everything.
func New(only, leave []string) *Scope {
	if len(only) == 0 && len(leave) == 0 {
		return nil
	}
	s := &Scope{in: len(only) == 0, onTheWay: true}
	for _, path := range only {
		s.Include(path)
	}
	for _, path := range leave {
		s.Exclude(path)
	}
	return s
}

// Empty returns a scope to build on with Include and Visit.
func Empty() *Scope { return &Scope{onTheWay: true} }

// Include adds path and all below it.
func (s *Scope) Include(path string) { *s.reach(path) = Scope{in: true} }

// Exclude takes out path and all below it.
func (s *Scope) Exclude(path string) { *s.reach(path) = Scope{} }

// Visit makes an operation look at path, but at nothing below it.
func (s *Scope) Visit(path string) { s.reach(path) }

func (s *Scope) reach(path string) *Scope {
	if path == vfs.Root {
		return s
	}
	for name := range strings.SplitSeq(path, "/") {
		if s.children == nil {
			s.children = make(map[string]*Scope)
		}
		if s.children[name] == nil {
			s.children[name] = &Scope{in: s.in, onTheWay: true}
		}
		s = s.children[name]
	}
	return s
}

// Child returns the scope as seen from one of this folder's entries.
func (s *Scope) Child(name string) *Scope {
	if s == nil {
		return nil
	}
	if child := s.children[name]; child != nil {
		return child
	}
	if s.in {
		return nil
	}
	return nothing
}

// At returns the scope as seen from a path.
func (s *Scope) At(path string) *Scope {
	for name := range strings.SplitSeq(path, "/") {
		if name != vfs.Root {
			s = s.Child(name)
		}
	}
	return s
}

// In reports whether this path itself is in the set.
func (s *Scope) In() bool { return s == nil || s.in }

// Out reports whether there is no reason even to look at this path.
func (s *Scope) Out() bool { return s != nil && !s.in && !s.onTheWay }
