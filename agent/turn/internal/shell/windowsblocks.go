package shell

import (
	"slices"
	"strings"
)

// blocks are PowerShell's blocks in braces that are open. Each may or may not run, unless the word before it says more.
type blocks struct {
	open []block
	// branches are the states after the earlier branches of the if whose next branch is about to open.
	branches []*scope
}

type block struct {
	// skipped is the state if the block does not run, and branches are as in blocks.
	skipped  *scope
	branches []*scope
}

// enter opens the block that follows some words.
func (b *blocks) enter(words []string, in *scope) {
	skipped := in.fork()
	switch strings.ToLower(strings.Join(words[:min(len(words), 1)], "")) {
	case "else", "try", "finally":
		skipped.isOver = true
	case "catch":
		in.surprises++
	}
	b.open = append(b.open, block{skipped, b.branches})
	b.branches = nil
}

// leave closes the innermost block, given the tokens after it.
func (b *blocks) leave(r *reader, rest []string, in *scope) {
	if len(b.open) == 0 {
		return
	}
	closed := b.open[len(b.open)-1]
	b.open = b.open[:len(b.open)-1]
	next := rest[slices.IndexFunc(rest, func(token string) bool { return token != "\n" })]
	if strings.EqualFold(next, "else") || strings.EqualFold(next, "elseif") {
		b.branches = closed.branches
		b.branches = append(b.branches, in.swap(closed.skipped))
		return
	}
	r.join(in, append(closed.branches, closed.skipped)...)
}
