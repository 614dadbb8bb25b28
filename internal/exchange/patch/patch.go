// Package patch writes changes as git does, so that "git apply" takes them.
package patch

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// MaxText is the size of the largest file whose lines are compared.
const MaxText = 8 << 20

// The modes that git knows. A Side with none does not exist.
const (
	Regular    = 0o100644
	Executable = 0o100755
	Symlink    = 0o120000
)

// Side is a file or symlink before or after its change.
type Side struct {
	Mode    uint32
	Content []byte
	// Large stands in for the content of a file of over MaxText bytes.
	Large bool
}

func (s Side) binary() bool {
	const sniffed = 8000 // as in git
	return s.Large || bytes.IndexByte(s.Content[:min(len(s.Content), sniffed)], 0) >= 0
}

// Count is what a change adds up to.
type Count struct {
	Added, Removed int
	Binary         bool
}

// Append adds one path's change to a patch. If the bytes are the same on both
// sides, neither needs to have its content.
func Append(b []byte, path string, before, after Side, sameBytes bool) ([]byte, Count) {
	if before.Mode != 0 && after.Mode != 0 && (before.Mode == Symlink) != (after.Mode == Symlink) {
		b, removal := Append(b, path, before, Side{}, false)
		b, addition := Append(b, path, Side{}, after, false)
		return b, Count{Added: addition.Added, Removed: removal.Removed, Binary: removal.Binary || addition.Binary}
	}
	from := quote("a/" + path)
	to := quote("b/" + path)
	b = fmt.Appendf(b, "diff --git %s %s\n", from, to)
	switch {
	case before.Mode == 0:
		b = fmt.Appendf(b, "new file mode %o\n", after.Mode)
		from = "/dev/null"
	case after.Mode == 0:
		b = fmt.Appendf(b, "deleted file mode %o\n", before.Mode)
		to = "/dev/null"
	case before.Mode != after.Mode:
		b = fmt.Appendf(b, "old mode %o\nnew mode %o\n", before.Mode, after.Mode)
	case after.Mode == Symlink:
		// Nothing else would tell git that this is no regular file.
		b = fmt.Appendf(b, "index 0000000..0000000 %o\n", after.Mode)
	}
	if sameBytes {
		return b, Count{}
	}
	if before.binary() || after.binary() {
		return fmt.Appendf(b, "Binary files %s and %s differ\n", from, to), Count{Binary: true}
	}
	unified := diff.Diff("a", before.Content, "b", after.Content)
	start := bytes.Index(unified, []byte("\n@@"))
	if start < 0 {
		return b, Count{} // an empty file came or went
	}
	hunks := unified[start:]
	b = fmt.Appendf(b, "--- %s\n+++ %s", delimited(from), delimited(to))
	return append(b, hunks...), Count{Added: bytes.Count(hunks, []byte("\n+")), Removed: bytes.Count(hunks, []byte("\n-"))}
}

// delimited shows where a name with a space in it ends.
func delimited(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quote spells a name with C's escapes if it has any byte that git would escape.
func quote(name string) string {
	const special, letters = "\a\b\t\n\v\f\r\"\\", `abtnvfr"\`
	var b []byte
	for _, c := range []byte(name) {
		if i := strings.IndexByte(special, c); i >= 0 {
			b = append(b, '\\', letters[i])
		} else if c < ' ' || c > '~' {
			b = fmt.Appendf(b, `\%03o`, c)
		} else {
			b = append(b, c)
		}
	}
	if len(b) == len(name) {
		return name
	}
	return `"` + string(b) + `"`
}
