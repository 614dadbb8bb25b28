// Package lines compares texts by their lines, and merges them three ways.
//
// A line includes its end, so CRLF and a missing last newline are differences like any
// other, and joining lines gives back the exact bytes.
package lines

import (
	"bytes"
	"slices"
)

// MaxText is the size of the largest file whose lines are compared.
const MaxText = 8 << 20

// IsText reports whether content has no zero byte where git looks for one.
func IsText(content []byte) bool {
	const sniffed = 8000
	return bytes.IndexByte(content[:min(len(content), sniffed)], 0) < 0
}

// Text is a file's content, cut into lines.
type Text struct {
	content []byte
	starts  []int32 // of each line, and then the end of the last
}

// Split cuts content of at most MaxText bytes into lines.
func Split(content []byte) Text {
	starts := make([]int32, 1, bytes.Count(content, []byte{'\n'})+2)
	for line := range bytes.Lines(content) {
		starts = append(starts, starts[len(starts)-1]+int32(len(line)))
	}
	return Text{content, starts}
}

// Len returns the number of lines.
func (t Text) Len() int { return len(t.starts) - 1 }

// Line returns one line, counted from 0.
func (t Text) Line(i int) []byte { return t.Bytes(Span{i, i + 1}) }

// Bytes returns some lines.
func (t Text) Bytes(s Span) []byte { return t.content[t.starts[s.From]:t.starts[s.To]] }

// Span is the lines from From up to, but without, To. They are counted from 0.
type Span struct{ From, To int }

// Len returns the number of lines.
func (s Span) Len() int { return s.To - s.From }

// Edit replaces some lines of an old text with some of a new one. Either may be none.
type Edit struct{ Old, New Span }

// Context is how many unchanged lines a hunk shows around its edits.
const Context = 3

// Hunks groups edits whose contexts would touch.
func Hunks(edits []Edit) [][]Edit {
	var hunks [][]Edit
	first := 0
	for i := range edits {
		if i+1 == len(edits) || edits[i+1].Old.From-edits[i].Old.To > 2*Context {
			hunks = append(hunks, edits[first:i+1])
			first = i + 1
		}
	}
	return hunks
}

// Reverse returns after with some of the hunks that led to it taken back. They are counted from 0.
func Reverse(before, after Text, chosen []int) []byte {
	var out []byte
	done := 0
	for i, hunk := range Hunks(Diff(before, after)) {
		if !slices.Contains(chosen, i) {
			continue
		}
		for _, e := range hunk {
			out = append(out, after.Bytes(Span{done, e.New.From})...)
			out = append(out, before.Bytes(e.Old)...)
			done = e.New.To
		}
	}
	return append(out, after.Bytes(Span{done, after.Len()})...)
}
