package hooks

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace/agents"
)

// Each line that ckpt installs begins with one of these. The first two mean nothing to their shells.
const (
	posixMark      = ": ckpt-hook; "
	powerShellMark = "<# ckpt-hook #> "
	encodedStart   = "powershell -NoProfile -NonInteractive -EncodedCommand "
)

var (
	onWindows = runtime.GOOS == "windows"
	utf16     = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
)

// Program is the ckpt that hooks run, and its store. Both paths are absolute.
type Program struct{ Binary, Store string }

// shellOf returns the shell in which an agent runs its hooks on this system.
func shellOf(a agents.Agent) agents.Shell {
	if onWindows {
		return a.Windows.Hooks
	}
	return agents.POSIX
}

// command is the line for an agent to run on this system.
func (p Program) command(a agents.Agent) string { return p.line(a, shellOf(a)) }

// line runs the hook in a shell. Whatever becomes of the binary, it exits 0 and prints JSON, since any other code can block the agent.
func (p Program) line(a agents.Agent, shell agents.Shell) string {
	name := cmp.Or(a.InstalledAs, a.Name)
	warning := fmt.Sprintf("ckpt: %s: %s could not run. 'ckpt doctor' prints the remedy.", noCheckpoint, text.Line(p.Binary))
	switch shell {
	case agents.PowerShell:
		// The call comes first, since Cursor pipes the event into the line. It has no double quote, which would have to survive a command line.
		return fmt.Sprintf("%s& %s hook %s --store %s; if (-not $?) { @{systemMessage=%s} | ConvertTo-Json -Compress }; exit 0",
			powerShellMark, powerShellWord(p.Binary), name, powerShellWord(p.Store), powerShellWord(warning))
	case agents.AnyShell:
		return encoded(p.line(a, agents.PowerShell))
	}
	reply, _ := json.Marshal(Reply{Message: warning})
	// The braces are for Cursor, which appends the event as a here-document.
	return fmt.Sprintf(`%s{ %s hook %s --store %s 2>/dev/null || { cat >/dev/null; printf '%%s\n' %s; }; }`,
		posixMark, text.ShellWord(p.Binary), name, text.ShellWord(p.Store), text.ShellWord(string(reply)))
}

// singleQuotes are all that PowerShell takes for one.
const singleQuotes = `['\x{2018}-\x{201b}]`

func powerShellWord(s string) string {
	return "'" + regexp.MustCompile(singleQuotes).ReplaceAllString(s, "$0$0") + "'"
}

// encoded returns a line for any shell that has PowerShell run a script.
func encoded(script string) string {
	wide, _ := utf16.NewEncoder().String(script)
	return encodedStart + base64.StdEncoding.EncodeToString([]byte(wide))
}

// decoded returns the script in an encoded line, and any other line as it is.
func decoded(line string) string {
	code, isEncoded := strings.CutPrefix(line, encodedStart)
	if !isEncoded {
		return line
	}
	raw, _ := base64.StdEncoding.DecodeString(code) // a line that is not ours comes to no script of ours
	script, _ := utf16.NewDecoder().String(string(raw))
	return script
}

func isOurs(line string) bool {
	return strings.HasPrefix(line, posixMark) || strings.HasPrefix(decoded(line), powerShellMark)
}

// programOf is the inverse of Program.line. An older line has no braces.
func programOf(line string) Program {
	start, word := posixMark+`(?:\{ )?`, `((?:'[^']*'|\\'|[^ '])+)`
	unquote := strings.NewReplacer(`'\''`, "'", "'", "").Replace
	if !strings.HasPrefix(line, posixMark) {
		start, word = powerShellMark+"& ", `'((?:[^']|'')*)'`
		unquote = func(s string) string { return regexp.MustCompile("("+singleQuotes+").").ReplaceAllString(s, "$1") }
	}
	found := regexp.MustCompile("^" + start + word + ` hook \w+ --store ` + word).FindStringSubmatch(decoded(line))
	if found == nil {
		return Program{}
	}
	return Program{Binary: unquote(found[1]), Store: unquote(found[2])}
}
