package text

import (
	"regexp"
	"strings"
	"sync"
)

// escapeCodes matches control sequences, titles and links, and short escapes.
var escapeCodes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\a\x1b]*(\a|\x1b\\)|[ -/]*[0-~])`)
})

// Output is Line for a line that a program meant for a terminal: its colours and
// cursor movements are dropped, not spelt out.
func Output(line string) string {
	if strings.Contains(line, "\x1b") {
		line = escapeCodes().ReplaceAllString(line, "")
	}
	return Line(strings.ReplaceAll(line, "\t", "    "))
}
