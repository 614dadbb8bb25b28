package shell

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/platform/slash"
)

// This file reads text for PowerShell or cmd. Such text may always write anything. The reader finds
// only what it removes by name, so that those paths can be saved first. Agents do not tell which of the two shells
// runs a command, so one reading serves both.

// ReadWindows is Read for a command of PowerShell or cmd.
func ReadWindows(command, folder string, getenv func(name string) string, disk Disk) Effects {
	return gather(folder, getenv, disk, func(r *reader, in *scope) { r.windowsScript(command, in) })
}

var (
	// windowsToken matches a comment, the end of a statement, a redirection with its file, a list, or a word.
	windowsToken = regexp.MustCompile(`#.*|<#(?s:.*?)#>|` + windowsList + `|[;&|\n(){}]|\d?>+(?:&\d|\s*` + windowsWord + `)|` + windowsWord)
	listItem     = regexp.MustCompile(windowsItem)
	windowsPart  = regexp.MustCompile(`'(?:[^']|'')*'|"[^"]*"|[^'"]+`)
	// windowsVariable has in one of its groups the name of an environment variable, or the name of PowerShell's own variable with its $.
	// With no group it matches what only running would tell.
	windowsVariable = regexp.MustCompile(`(?i)\$\(\$env:(\w+)\)|\$env:(\w+)|\$\{env:([^}]+)\}|%(\w+)%|(\$\w+)|(\$\{\w+)\}|\$[({]|%%?\w\b`)
	cmdSwitch       = regexp.MustCompile(`^(/+[a-zA-Z](:-?\w*)?)+$`)
	// joinedOperand matches a program of cmd's with no space after it, as in "rd/s/q" and "cd..".
	joinedOperand = regexp.MustCompile(`(?i)^(@?(?:rd|rmdir|del|erase|cd|cmd))((?:[/\\]|\.\.).*)`)
	// windowsAssignment has a variable, how it is set, and the rest. It also matches the head of a foreach.
	windowsAssignment = regexp.MustCompile(`(?is)^(?:\[[\w.]+\] ?)?(\$[\w:]+) ?([-+*/]?=|in\b)@?(.*)`)
	// joinedCommand matches cmd's switch with no space before its command.
	joinedCommand = regexp.MustCompile(`(?i)^/[ck](")`)
)

const (
	windowsQuoted = `(?:'(?:[^']|'')*'|"[^"]*")`
	hereString    = `@'\r?\n(?s:.*?)\n'@|@"\r?\n(?s:.*?)\n"@`
	windowsItem   = `(?:` + hereString + `|` + windowsQuoted + `|\$\{[^}]*\}|\$\(|[^\s;&|(){},>'"])+`
	// windowsWord is one item, or several with commas between them.
	windowsWord = windowsItem + `(?:\s*,\s*` + windowsItem + `)*`
	// windowsList is some strings or variables in brackets, such as @('a', $b).
	windowsList = `@?\((?:[\s,]*(?:` + windowsQuoted + `|\$[\w:]+))+\s*\)`
	// In a variable's value, a list has listEdge at both ends, and listComma between its items. No name on Windows has either.
	listEdge, listComma = "\x01", "\x02"
)

var (
	removers      = strings.Fields("remove-item ri rm del erase rd rmdir")
	listers       = strings.Fields("get-childitem gci ls dir")
	folderMovers  = strings.Fields("set-location sl cd chdir push-location pushd")
	windowsShells = strings.Fields("cmd powershell pwsh")
	// takeOtherValues are the parameters whose value is no path.
	takeOtherValues = strings.Fields("-erroraction -ea -errorvariable -ev -warningaction -wa -filter -include -exclude -stream -credential -executionpolicy")
)

func (r *reader) windowsScript(text string, in *scope) {
	r.Anything = true
	r.depth++
	defer func() { r.depth-- }()
	if len(text) > maxCommand || r.depth > maxDepth {
		return
	}
	text = strings.NewReplacer("`\r\n", " ", "`\n", " ", "^\r\n", " ", "^\n", " ").Replace(text)
	var words []string
	var piped selection
	var open blocks
	tokens := append(windowsToken.FindAllString(text, maxSteps), ";")
	for i, token := range tokens {
		switch {
		case token == "\n" && len(words) == 0: // a pipe goes on in the next line
		case len(token) == 1 && strings.ContainsAny(token, ";&|\n(){}"):
			r.windowsStatement(words, piped, in)
			piped = selection{}
			switch token {
			case "|":
				piped = r.outputOf(words, in)
			case "{":
				open.enter(words, in)
			case "}":
				open.leave(r, tokens[i+1:], in)
			}
			words = nil
		case strings.HasPrefix(strings.TrimPrefix(token, "@"), "("):
			words = append(words, strings.Join(listItem.FindAllString(token[1:], -1), ","))
		case token[0] == '#', strings.HasPrefix(token, "<#"), strings.HasPrefix(strings.TrimLeft(token, "0123456789"), ">"):
		default:
			words = append(words, token)
		}
	}
}

// isValue reports whether a word is a string, a variable or a list that starts with one, and so is no command.
func isValue(word string) bool { return strings.IndexAny(word, `'"$`) == 0 }

// windowsStatement reads one command, and the paths that are piped into it.
func (r *reader) windowsStatement(words []string, piped selection, in *scope) {
	c := &invocation{reader: r, in: in, given: make(map[string][]string)}
	words = c.assignIn(words)
	if len(words) == 0 {
		return
	}
	if joined := joinedOperand.FindStringSubmatch(words[0]); joined != nil {
		words = slices.Concat(joined[1:], words[1:])
	}
	switch name := windowsName(words[0]); {
	case (name == "bash" || name == "sh") && len(words) > 2 && strings.HasSuffix(words[1], "c"):
		for _, script := range c.valuesIn(words[2]) {
			r.script(script, in.fork())
		}
	case name == "rm" && isPOSIX(words):
		r.script(strings.Join(words, " "), in)
		fallthrough
	case slices.Contains(removers, name):
		c.readParameters(words[1:])
		c.removeItems(piped, name == "rd" || name == "rmdir")
	case slices.Contains(folderMovers, name):
		c.readParameters(words[1:])
		if strings.HasPrefix(name, "push") {
			in.pushed = append(in.pushed, in.folder)
		}
		if len(c.operands) > 0 {
			in.folder = c.windowsPath(c.operands[0])
		}
	case name == "exit" || name == "throw":
		in.isOver = true
	case name == "popd" || name == "pop-location":
		c.operands = words[1:]
		c.popFolder()
	case slices.Contains(windowsShells, name):
		c.operands = words[1:]
		c.windowsShell()
	case name == "if": // cmd's "if exist PATH COMMAND"
		if exist := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, "exist") }); exist > 0 {
			r.windowsStatement(words[min(exist+2, len(words)):], selection{}, in)
		}
	}
}

// assignIn notes the value of a variable that a statement sets, and returns the command that is left.
func (c *invocation) assignIn(words []string) (command []string) {
	found := windowsAssignment.FindStringSubmatch(strings.Join(words, " "))
	if found == nil {
		return words
	}
	name, operator, value := found[1], found[2], found[3]
	command = windowsToken.FindAllString(value, maxSteps)
	value = unknown
	if len(command) == 1 && isValue(command[0]) && (operator == "=" || strings.EqualFold(operator, "in")) {
		value = listEdge + strings.Join(c.valuesIn(command[0]), listComma) + listEdge
	}
	c.in.variables[strings.ToUpper(name)] = value
	return command
}

// isPOSIX reports whether a call of rm has a flag that PowerShell refuses, or a path as Git Bash writes it.
func isPOSIX(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return word == "-rf" || word == "-fr" || word[0] == '/' })
}

// windowsName returns a program's name without its folder, its extension and its capitals.
func windowsName(word string) string {
	word = strings.ToLower(strings.Trim(word, `@'"`))
	return strings.TrimSuffix(word[strings.LastIndexAny(word, `/\`)+1:], ".exe")
}

// windowsShell reads the command that cmd or PowerShell is given, which is all after their own flags.
func (c *invocation) windowsShell() {
	words := c.operands
	for len(words) > 0 && (strings.HasPrefix(words[0], "-") || cmdSwitch.MatchString(words[0])) {
		if slices.Contains(takeOtherValues, strings.ToLower(words[0])) && len(words) > 1 {
			words = words[1:]
		}
		words = words[1:]
	}
	text := joinedCommand.ReplaceAllString(strings.Join(words, " "), "$1")
	if quoted := len(text) > 1 && strings.IndexAny(text, `'"`) == 0 && text[len(text)-1] == text[0]; quoted {
		text = strings.NewReplacer("`\"", `"`, `\"`, `"`).Replace(text[1 : len(text)-1])
	}
	c.windowsScript(text, c.in.fork())
}

// runWindowsShell is the row of those shells in a POSIX command, whose own shell has taken the quotes off each word.
func (c *invocation) runWindowsShell() {
	for i, word := range c.operands {
		if isLast := i == len(c.operands)-1; strings.Contains(word, " ") && (!isLast || slash.IsAbs(word)) {
			c.operands[i] = `"` + word + `"`
		}
	}
	c.windowsShell()
}
