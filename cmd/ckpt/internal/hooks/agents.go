// Package hooks connects ckpt to coding agents: it edits their settings, and
// turns the events that they send into checkpoints.
package hooks

import (
	"slices"
)

// Moment is when an agent calls a hook.
type Moment string

// The moments that ckpt acts on.
const (
	Prompt     Moment = "prompt"
	BeforeTool Moment = "before-tool"
	AfterTool  Moment = "after-tool"
	EndOfTurn  Moment = "end-of-turn"
)

// Agent is one coding agent's way of calling hooks.
type Agent struct {
	Name string
	// ProjectFile and UserFile are its settings, below the project and the home directory.
	ProjectFile, UserFile string
	// Trust is what the user must still do after installing, if anything.
	Trust string

	rootVariable string
	tools        string   // a regular expression for those that can write
	editors      []string // those of them that change only the files that they name
	failure      string   // the event after a tool that has failed, if it has its own
	timeout      int      // 30 seconds, in its unit
	events       []event
}

type event struct {
	name   string
	moment Moment
}

// Agents are those that ckpt knows.
var Agents = []Agent{
	{
		Name: "claude", ProjectFile: ".claude/settings.local.json", UserFile: ".claude/settings.json",
		rootVariable: "CLAUDE_PROJECT_DIR", tools: "Bash|PowerShell|Edit|Write|NotebookEdit|mcp__.*", timeout: 30,
		editors: []string{"Edit", "MultiEdit", "Write", "NotebookEdit"}, failure: "PostToolUseFailure",
		events: []event{
			{"UserPromptSubmit", Prompt}, {"PreToolUse", BeforeTool},
			{"PostToolUse", AfterTool}, {"PostToolUseFailure", AfterTool}, {"Stop", EndOfTurn},
		},
	},
	{
		Name: "gemini", ProjectFile: ".gemini/settings.json", UserFile: ".gemini/settings.json",
		Trust:        "Gemini CLI will warn once that the hooks have changed",
		rootVariable: "GEMINI_PROJECT_DIR", tools: "run_shell_command|write_file|replace|mcp_.*", timeout: 30_000,
		editors: []string{"write_file", "replace"},
		events:  []event{{"BeforeAgent", Prompt}, {"BeforeTool", BeforeTool}, {"AfterTool", AfterTool}, {"AfterAgent", EndOfTurn}},
	},
	{
		Name: "codex", ProjectFile: ".codex/hooks.json", UserFile: ".codex/hooks.json",
		Trust: "Codex skips the hooks until you trust them in /hooks",
		tools: "Bash|apply_patch|mcp__.*", timeout: 30,
		editors: []string{"apply_patch"},
		events:  []event{{"UserPromptSubmit", Prompt}, {"PreToolUse", BeforeTool}, {"PostToolUse", AfterTool}, {"Stop", EndOfTurn}},
	},
}

// Find returns the agent with that name.
func Find(name string) (Agent, bool) {
	i := slices.IndexFunc(Agents, func(a Agent) bool { return a.Name == name })
	if i < 0 {
		return Agent{}, false
	}
	return Agents[i], true
}
