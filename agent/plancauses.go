package agent

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// causes put the YAML parser's complaints in terms of what to change.
var causes = map[string]string{
	"mapping values are not allowed in this context": `this line is indented too far, or has a value with ": " in it that needs quotes`,
	"could not find expected ':'":                    `a field needs ": " after its name`,
	"found character that cannot start any token":    "a value that starts with @, % or ` needs quotes",
	"found unexpected end of stream":                 "a quote is never closed",
	"did not find expected key":                      "this line does not line up with the fields above it, or goes on after a closing quote or bracket",
	"did not find expected '-' indicator":            "this line does not line up with the items above it",
	"did not find expected node content":             "a value is missing",
	"control characters are not allowed":             "it has a control character; save the plan as plain UTF-8 text",
}

// oddSpace matches a line up to a blank that only looks like the space which YAML needs there.
var oddSpace = regexp.MustCompile(`^(?: *(?:- +)*\t|[ -]*(?:"?\w+"?: *)?[\x{a0}\x{1680}\x{2000}-\x{200b}\x{202f}\x{205f}\x{3000}])`)

// blameOddSpace names the odd blank nearest to a mistake, if plain spaces in place of those would mend that.
func (r *planReader) blameOddSpace(source string) {
	lines := strings.Split(source, "\n")
	var nearest int
	var blank rune
	distance := func(line int) int { return max(line-r.line, r.line-line) }
	for i := range lines {
		for start := oddSpace.FindString(lines[i]); start != ""; start = oddSpace.FindString(lines[i]) {
			odd, size := utf8.DecodeLastRuneInString(start)
			if nearest == 0 || distance(i+1) < distance(nearest) {
				nearest = i + 1
				blank = odd
			}
			plain := " "
			if odd == '\t' {
				plain = "  "
			}
			lines[i] = start[:len(start)-size] + plain + lines[i][len(start):]
			if len(start) > longestIndent {
				break
			}
		}
	}
	if nearest == 0 {
		return
	}
	mended := &planReader{file: r.file}
	mended.read(strings.Join(lines, "\n"))
	if mended.err != nil && mended.err.Error() == r.err.Error() {
		return
	}
	r.err = nil
	if blank == '\t' {
		r.fail(nearest, "this line is indented with a tab; YAML takes only spaces")
	} else {
		r.fail(nearest, "this line has a no-break space or the like (%U), as text from a web page may; only a plain space will do there", blank)
	}
}

const longestIndent = 200
