package main

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnATerminalContentIsSpeltOutAndAPatchIsColouredAndPaged(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("a", "old\t\x1b[2J\n")
	h.create()
	h.dir.Write("a", "new\n")
	const coloured, plain = "\x1b[32m+new\x1b[0m\n", "\n+new\n"
	for name, c := range map[string]struct {
		env, args []string
		code      int
		want      string
	}{
		"no pager":      {[]string{"PAGER="}, []string{"diff"}, 0, coloured},
		"no colour":     {[]string{"PAGER=", "NO_COLOR=1"}, []string{"diff"}, 0, plain},
		"pager":         {[]string{"PAGER=sed s/^/paged:/"}, []string{"diff"}, 0, "paged:" + coloured},
		"missing pager": {[]string{"PAGER=./missing"}, []string{"diff"}, 0, coloured},
		"dumb":          {[]string{"PAGER=sed s/^/paged:/", "TERM=dumb"}, []string{"diff"}, 0, plain},
		"cat":           {nil, []string{"cat", "@", "a"}, 0, "old\t"},
		"export":        {nil, []string{"export", "@"}, 2, "name a file with -o"},
	} {
		t.Run(name, func(t *testing.T) {
			h, term := h.within(t), newTerminal(t, 80)
			h.env = slices.Concat(h.env, []string{"PATH=" + os.Getenv("PATH")}, c.env)
			p := term.start(h, c.args...)
			shown := term.readAll()
			require.Equal(t, c.code, p.wait().code, shown)
			require.Contains(t, shown, c.want)
			require.NotContains(t, shown, "\x1b[2J")
		})
	}
}
