package agent_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/store"
)

func load(t *testing.T, name, content string) (agent.Plan, error) {
	dir := t.TempDir()
	require.NoError(t, write(dir, name, content))
	return agent.LoadPlan(filepath.Join(dir, name))
}

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(data)
}

// describe spells out what a file can say of a plan.
func describe(plan agent.Plan) string {
	var steps []string
	for _, step := range plan.Steps {
		text := fmt.Sprintf("%s|%s|%v|%d", step.Name, step.Run, step.Timeout, step.Limit)
		for _, sub := range step.Parallel {
			text += " " + describe(sub)
		}
		steps = append(steps, text)
	}
	return plan.Name + "(" + strings.Join(steps, ", ") + ")"
}

// savings are the ways in which editors and tools save the same text.
var savings = map[string]func(string) string{
	"plain":            func(s string) string { return s },
	"BOM":              func(s string) string { return "\ufeff" + s },
	"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"UTF-16LE":         func(s string) string { return utf16(s, unicode.LittleEndian) },
	"UTF-16BE":         func(s string) string { return utf16(s, unicode.BigEndian) },
	"blank lines":      func(s string) string { return s + "\n\n  \n" },
	"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
}

func utf16(s string, order unicode.Endianness) string {
	s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
	return s
}

const tidy = "tidy(generate|go generate ./...|0s|0, polish||0s|0 format(|gofmt -w .|0s|0) docs(|make docs|5m0s|0))"

func TestAPlanReadsTheSameHoweverItIsSaved(t *testing.T) {
	json := sample(t, "tidy.json")
	for name, content := range map[string]string{
		"tidy.yaml":    sample(t, "tidy.yaml"),
		"markers.yaml": "# a comment\n---\n" + sample(t, "tidy.yaml") + "---\n",
		"tidy.json":    json,
		"tabs.json":    "\t" + strings.ReplaceAll(json, "  ", "\t"),
		"slashes.json": strings.ReplaceAll(json, "/", `\/`),
		"colons.json":  strings.ReplaceAll(json, `":`, "\"\n:"),
		"compact":      strings.NewReplacer("\n", "", "  ", "", `": `, `":`).Replace(json),
	} {
		for how, save := range savings {
			t.Run(name+" "+how, func(t *testing.T) {
				plan, err := load(t, name, save(content))
				require.NoError(t, err)
				require.Equal(t, tidy, describe(plan))
			})
		}
	}
}

func TestCommandsAreReadExactly(t *testing.T) {
	for content, want := range map[string]string{
		`{"steps": [{"run": "echo \ud83d\ude00 \u00e9"}]}`:     "echo 😀 é",
		"{\"steps\": [{\"run\": \"a \u0085 b\u2028 \x7f\"}]}":  "a \u0085 b\u2028 \x7f",
		`{"steps": [{"run": "! grep x"}]}`:                     "! grep x",
		`{steps: [{run: true}]}`:                               "true",
		`steps: [{run: "! grep x"}]`:                           "! grep x",
		"steps:\n- run: test ! -e 1.10\n":                      "test ! -e 1.10",
		"steps:\n- run: |\n    ! grep x\n    echo '#'\n":       "! grep x\necho '#'\n",
		"steps:\n- {name: a, run: &cmd make}\n- {run: *cmd}\n": "make",
	} {
		t.Run(want, func(t *testing.T) {
			plan, err := load(t, "plan", content)
			require.NoError(t, err)
			require.Equal(t, want, plan.Steps[len(plan.Steps)-1].Run)
		})
	}
}

func TestAPlanKnowsItsFileAndIsNamedAfterIt(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, write(dir, "nightly.json", `{"steps": [{"limit": 2, "parallel": [{"steps": [{"run": "true"}]}]}]}`))
	t.Chdir(dir)
	plan, err := agent.LoadPlan("nightly.json")
	require.NoError(t, err)
	require.Equal(t, "nightly(||0s|2 (|true|0s|0))", describe(plan))
	require.Equal(t, filepath.Join(dir, "nightly.json"), plan.File)
}

func TestAMistakeInTheFileIsReportedWithItsLine(t *testing.T) {
	const start = "name: x\nsteps:\n  - run: fine\n"
	const jsonStart = "{\n\t\"name\": \"a\\/b \\ud83d\\ude00\",\n\t\"steps\": [\n"
	for _, c := range []struct{ content, want string }{
		{"", "plan.yaml:1: it has no steps"},
		{"```yaml\n" + start + "```\n", "plan.yaml:1: this line is a Markdown fence"},
		{"~~~\n{\"steps\":[]}\n~~~\n", "plan.yaml:1: this line is a Markdown fence"},
		{"Here is the plan:\n\n~~~\n" + start + "~~~\n", "plan.yaml:3: this line is a Markdown fence"},
		{"\ufeff```json\n{\"steps\": [{\"run\": \"x\"}]}\n```", "plan.yaml:1: this line is a Markdown fence"},
		{"# nothing\nname: x\n", "plan.yaml:2: it has no steps"},
		{"- run: x\n", "plan.yaml:1: a plan is written as fields, of these: name, steps"},
		{"name: x\nsteps: []\n", "plan.yaml:2: a list of at least one item"},
		{"name: x\nsteps: make\n", "plan.yaml:2: a list of at least one item"},
		{start + "stepz: 1\n", `plan.yaml:4: a plan has no field "stepz"`},
		{start + "    rnu: x\n", `plan.yaml:4: a step has no field "rnu", only these: limit, name, parallel, run, timeout`},
		{start + "    run: again\n", `plan.yaml:4: "run" is given twice`},
		{start + "  - make\n", "plan.yaml:4: a step is written as fields"},
		{start + "  - name: idle\n", "plan.yaml:4: a step needs either"},
		{start + "  - {run: x, parallel: [{steps: [{run: y}]}]}\n", "plan.yaml:4: a step needs either"},
		{start + "  - {name: fine, run: x}\n", `plan.yaml:4: the name "fine" is used twice`},
		{start + "  - parallel:\n    - name: a\n", "plan.yaml:5: it has no steps"},
		{start + "    timeout: 30\n", `plan.yaml:4: the timeout "30" is not a time such as 30s`},
		{start + "    timeout: -1s\n", `plan.yaml:4: the timeout "-1s"`},
		{start + "    limit: 0\n", `plan.yaml:4: the limit "0" is not a number above zero`},
		{start + "    limit: 99999999999999999999\n", `plan.yaml:4: the limit "9`},
		{start + "  - run:\n", `plan.yaml:4: "run" has no value`},
		{start + "    timeout: # later\n  - run: y\n", `plan.yaml:4: "timeout" has no value`},
		{"steps:\n", `plan.yaml:1: "steps" has no value`},
		{"steps:\n\t- run: x\n\t- run: y\n", "plan.yaml:2: this line is indented with a tab"},
		{"steps:\n\u00a0\u00a0- run: x\n", "plan.yaml:2: this line has a no-break space or the like (U+00A0)"},
		{start + "  - name:\u00a0a\n    run: x\n", "plan.yaml:4: this line has a no-break space"},
		{start + "  -\u202frun: x\n", "plan.yaml:4: this line has a no-break space or the like (U+202F)"},
		{start + "  - run: |\n      cat <<-E\n      \tE\n  - rnu: x\n", `plan.yaml:7: a step has no field "rnu"`},
		{start + "  - run: @echo\n", "plan.yaml:4: a value that starts with @"},
		{start + "  - run: [ -f x ]\n", "plan.yaml:4: text belongs here; put it in quotes"},
		{start + "  - run: ! grep x\n", "plan.yaml:4: text belongs here; put it in quotes"},
		{start + "  - run: !grep x\n", "plan.yaml:4: text belongs here"},
		{start + "  - {name: 長い, run: ! grep x}\n", "plan.yaml:4: text belongs here"},
		{start + "  - run: &check ! grep x\n", "plan.yaml:4: text belongs here"},
		{start + "  - name: \"a\u2028b\"\n    run: ! grep x\n", "text belongs here"},
		{"steps: [{run: ! grep x}]\n", "plan.yaml:1: text belongs here"},
		{start + "---\n" + start, "plan.yaml:4: a file holds only one plan"},
		{start + "  - run: echo a: b\n  - run: y\n", "plan.yaml:4: this line is indented too far, or has a value with \": \" in it"},
		{start + "  - run: \"open\n  - run: y\n", "plan.yaml:4: a quote is never closed"},
		{start + "\t- run: x\n  - run: y\n", "plan.yaml:4: this line is indented with a tab"},
		{start + "  - run: y\n - run: x\n  - run: z\n", "plan.yaml:5: this line does not line up"},
		{start + "  - run: \"a\" && b\n  - run: y\n", "plan.yaml:4: "},
		{start + "  - run: *missing\n  - run: y\n", "plan.yaml:4: unknown anchor"},
		{start + "  - run: echo \x1b[0m\n  - run: y\n", "plan.yaml:4: it has a control character"},
		{jsonStart + "\t\t{\"rnu\": \"x\"}\n\t]\n}\n", `plan.json:4: a step has no field "rnu"`},
		{jsonStart + "\t\t{\"run\": \"x\",\n\"run\": \"y\"}\n\t]\n}\n", `plan.json:5: "run" is given twice`},
		{jsonStart + "\t\t{\"run\":\nnull}\n\t]\n}\n", `plan.json:4: "run" has no value`},
		{jsonStart + "\t\t{\"run\": \"x\"}\n\t\t{\"run\": \"y\"}\n\t]\n}\n", "plan.json:5: invalid character '{' after array element"},
	} {
		t.Run(c.want, func(t *testing.T) {
			name := "plan.yaml"
			if strings.HasPrefix(c.content, "{") {
				name = "plan.json"
			}
			for how, save := range savings {
				_, err := load(t, name, save(c.content))
				require.ErrorIs(t, err, store.ErrInvalid, how)
				require.ErrorContains(t, err, c.want, how)
			}
		})
	}
}

func TestTextThatIsNotUnicodeIsRefused(t *testing.T) {
	for name, content := range map[string]string{
		"plan.yaml": "steps:\n- run: rm caf\xe9 x\n- run: y\n",
		"plan.json": "{\"steps\":\n[{\"run\": \"rm caf\xe9 x\"}]\n}",
	} {
		_, err := load(t, name, content)
		require.ErrorContains(t, err, name+":2: invalid trailing UTF-8")
	}
}

func TestAPlanIsBoundedHoweverAliasesMultiplyIt(t *testing.T) {
	t.Parallel()
	exploding := "steps:\n- &s0 {run: x}\n"
	for i := range 7 {
		exploding += fmt.Sprintf("- &s%d {parallel: [{steps: [%s]}]}\n", i+1, strings.Repeat(fmt.Sprintf("*s%d,", i), 30))
	}
	for content, want := range map[string]string{
		"&plan {steps: [{parallel: [*plan]}]}": "at most 10000 steps",
		exploding:                              "at most 10000 steps",
		"steps: [&s {run: " + strings.Repeat("x", 100_000) + "}" + strings.Repeat(", *s", 200) + "]": "bytes of text",
		strings.Repeat("#", 1<<20+1): "at most 1048576 bytes",
	} {
		_, err := load(t, "plan.yaml", content)
		require.ErrorIs(t, err, store.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	plan, err := load(t, "plan.yaml", "steps: ["+strings.Repeat("{run: x},", 9_999)+"]")
	require.NoError(t, err)
	require.Len(t, plan.Steps, 9_999)
}

func TestAFileThatCannotBeReadIsReported(t *testing.T) {
	_, err := agent.LoadPlan("testdata/missing.yaml")
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = agent.LoadPlan("testdata")
	require.ErrorContains(t, err, "is a directory")
}

func FuzzLoadPlan(f *testing.F) {
	for _, save := range savings {
		f.Add(save(sample(f, "tidy.yaml")))
		f.Add(save(sample(f, "tidy.json")))
	}
	f.Add("steps:\n- &a {run: &b ! x}\n- *a\n")
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"plan.yaml", "plan.json"} {
			plan, err := load(t, name, content)
			if err != nil {
				require.ErrorIs(t, err, store.ErrInvalid)
				require.Regexp(t, name+`(:[1-9]\d*: |: a plan has at most)`, err.Error())
				continue
			}
			require.NotEmpty(t, plan.Steps)
			for _, step := range plan.Steps {
				require.NotEqual(t, strings.TrimSpace(step.Run) == "", len(step.Parallel) == 0)
			}
		}
	})
}

func TestACommentAtTheStartOfAJSONPlanIsNamedAsTheMistake(t *testing.T) {
	_, err := load(t, "plan.json", "// nightly\n{\"steps\":[{\"run\":\"true\"}]}\n")
	require.ErrorContains(t, err, "plan.json:1: invalid character '/'")
}
