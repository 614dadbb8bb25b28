package scope_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
)

// survey sorts a fixed set of paths into those in s, and those only looked at.
func survey(s *scope.Scope) [2]string {
	var in, onTheWay []string
	for path := range strings.FieldsSeq(". a a/b a/b/c a/x ab") {
		switch at := s.At(path); {
		case at.In():
			in = append(in, path)
		case !at.Out():
			onTheWay = append(onTheWay, path)
		}
	}
	return [2]string{strings.Join(in, " "), strings.Join(onTheWay, " ")}
}

func TestScopeIsTheNamedPathsLessThoseLeft(t *testing.T) {
	for _, c := range []struct{ only, leave, in, onTheWay string }{
		{in: ". a a/b a/b/c a/x ab"},
		{only: ".", in: ". a a/b a/b/c a/x ab"},
		{only: "a/b", in: "a/b a/b/c", onTheWay: ". a"},
		{only: "a/b a", in: "a a/b a/b/c a/x", onTheWay: "."},
		{only: "a a/b", in: "a a/b a/b/c a/x", onTheWay: "."},
		{leave: "a/b", in: ". a a/x ab"},
		{leave: "a a/b", in: ". ab"},
		{leave: "a/b a", in: ". ab"},
		{leave: "."},
		{only: "a", leave: "a/b", in: "a a/x", onTheWay: "."},
		{only: "a/b", leave: "a", onTheWay: "."},
	} {
		s := scope.New(strings.Fields(c.only), strings.Fields(c.leave))
		assert.Equal(t, [2]string{c.in, c.onTheWay}, survey(s), "only %q, leave %q", c.only, c.leave)
	}
}

func TestVisitLooksAtAPathButNotBelowIt(t *testing.T) {
	s := scope.Empty()
	require.Equal(t, [2]string{"", "."}, survey(s))
	s.Visit("a/b")
	require.Equal(t, [2]string{"", ". a a/b"}, survey(s))
	s.Include("a")
	s.Visit("a/x")
	require.Equal(t, [2]string{"a a/b a/b/c a/x", "."}, survey(s))
}
