package display

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rivo/uniseg"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ckpt/ckpt/internal/base/text"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// recorder is a terminal that keeps each write with the size it had then. It has
// no lock, so the race detector sees a second goroutine that draws.
type recorder struct {
	sizes   []Screen // one for each frame, in a circle
	writes  []string
	onWrite func()
}

func (r *recorder) sizeAt(write int) Screen { return r.sizes[write%len(r.sizes)] }

func (r *recorder) live(colour bool) Live {
	return Live{Out: r, Colour: colour, Size: func() Screen { return r.sizeAt(len(r.writes)) }}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.writes = append(r.writes, string(p))
	if r.onWrite != nil {
		r.onWrite()
	}
	return len(p), nil
}

// picture is the plain text of one write.
type picture struct{ notes, rows []string }

var (
	wholeFrame = regexp.MustCompile(`(?s)^` + regexp.QuoteMeta(eraseBelow) + `(.*)\x1b\[\?7l(.*)\x1b\[\?7h(.*)$`)
	coloured   = regexp.MustCompile(`(?m)^\x1b\[\d+m([a-z]+)\x1b\[0m`)
)

// pictures checks that every write is a whole frame that fits its screen, resets
// what it sets, and leaves the cursor where the next output belongs.
func (r *recorder) pictures(t *testing.T) (all []picture) {
	t.Helper()
	for i, write := range r.writes {
		parts := wholeFrame.FindStringSubmatch(write)
		require.NotNil(t, parts, "%q", write)
		p := picture{plainLines(t, parts[1]), plainLines(t, coloured.ReplaceAllString(parts[2], "$1"))}
		for _, row := range p.rows {
			require.Less(t, uniseg.StringWidth(row), max(r.sizeAt(i).Width, 2), row)
		}
		back := ""
		if i < len(r.writes)-1 && len(p.rows) > 0 {
			require.Less(t, len(p.rows), r.sizeAt(i).Height)
			back = fmt.Sprintf("\x1b[%dA", len(p.rows))
		}
		require.Equal(t, back, parts[3])
		all = append(all, p)
	}
	return all
}

func plainLines(t *testing.T, s string) (lines []string) {
	t.Helper()
	for line := range strings.Lines(s) {
		line, whole := strings.CutSuffix(line, "\n")
		require.True(t, whole, "%q", line)
		require.Equal(t, text.Line(line), line)
		lines = append(lines, line)
	}
	return lines
}
