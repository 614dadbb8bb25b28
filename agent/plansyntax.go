package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/ckpt/ckpt/internal/platform/slash"
)

// parse returns the top of a file's one document, or nil after a mistake.
func (r *planReader) parse(source string) *yaml.Node {
	// The YAML parser refuses some JSON, such as "\/" and surrogate pairs.
	jsonErr := json.Unmarshal([]byte(source), new(json.RawMessage))
	if jsonErr == nil && utf8.ValidString(source) {
		return parseJSON(source)
	}

	first, second, err := parseYAML(source)
	syntax, brokenJSON := errors.AsType[*json.SyntaxError](jsonErr)
	isPlainText := len(first.Content) > 0 && first.Content[0].Kind == yaml.ScalarNode
	switch fence := markdownFence.FindStringIndex(source); {
	case fence != nil && (err != nil || isPlainText):
		r.fail(1+strings.Count(source[:fence[0]], "\n"), "this line is a Markdown fence; keep only the plan that lies between the fences")
	case (err != nil || isPlainText) && brokenJSON && strings.EqualFold(slash.Ext(r.file), ".json"):
		r.fail(1+strings.Count(source[:max(syntax.Offset-1, 0)], "\n"), "%s", syntax)
	case err != nil:
		complaint := yamlPrefix.ReplaceAllString(err.Error(), "")
		r.fail(lineOf(err, source), "%s", cmp.Or(causes[complaint], complaint))
	case len(first.Content) == 0:
		r.fail(1, "it has no steps")
	case len(second.Content) > 0 && second.Content[0].Tag != "!!null":
		r.fail(second.Line, "a file holds only one plan")
	default:
		r.tags = findTags(source)
		return first.Content[0]
	}
	return nil
}

func parseYAML(source string) (first, second yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	err = decoder.Decode(&first)
	if err == nil {
		err = decoder.Decode(&second)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return first, second, err
}

var (
	yamlPrefix    = regexp.MustCompile(`^yaml: (line \d+: )?`)
	markdownFence = regexp.MustCompile("(?m)^\ufeff?(```|~~~)")
)

// lineOf finds the fewest lines that give a syntax error. The parser itself names
// no line for some, and for others one near the start of what holds the mistake.
func lineOf(mistake error, source string) int {
	lines := slices.Collect(strings.Lines(source))
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, _, err := parseYAML(strings.Join(lines[:i+1], ""))
		return err != nil && err.Error() == mistake.Error()
	})
}

// parseJSON turns valid JSON into the nodes that YAML would give, with their lines.
func parseJSON(source string) *yaml.Node {
	decoder := json.NewDecoder(strings.NewReader(source))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, read := 1, int64(0); ; read = decoder.InputOffset() {
		token, err := decoder.Token()
		if err != nil {
			return open[0].Content[0]
		}
		line += strings.Count(source[read:decoder.InputOffset()], "\n")
		n := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		parent := open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			n.Kind = yaml.MappingNode
			open = append(open, n)
		case json.Delim('['):
			n.Kind = yaml.SequenceNode
			open = append(open, n)
		case nil:
			n.Tag = "!!null"
		default:
			n.Value = fmt.Sprint(token)
		}
		parent.Content = append(parent.Content, n)
	}
}

// position counts lines and characters from one, as the YAML parser does.
type position struct{ line, column int }

// tagWindow is how far a tag is sought after an anchor.
const tagWindow = 256

// yamlTag matches the start of a value with a tag, which may follow an anchor.
var yamlTag = regexp.MustCompile(`^(&[\w-]+\s+(#.*\n\s*)?)?!`)

// findTags returns where a value would have a tag. It looks at the source, because
// the parser takes the "!" of "! grep x" for one and drops it without a trace.
func findTags(source string) map[position]bool {
	tags := make(map[position]bool)
	at := position{1, 1}
	source = strings.TrimPrefix(source, "\ufeff")
	for i, c := range source {
		if (c == '!' || c == '&') && yamlTag.MatchString(source[i:min(len(source), i+tagWindow)]) {
			tags[at] = true
		}
		at.column++
		if strings.ContainsRune("\n\u0085\u2028\u2029", c) {
			at = position{at.line + 1, 1}
		}
	}
	return tags
}
