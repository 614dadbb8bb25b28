// Package agents is the table of the coding agents that ckpt knows. It holds only facts about them.
//
// It imports nothing, since a hook looks into it before any other package is ready.
package agents

// Moment is when an agent calls a hook.
type Moment string

// The moments that ckpt acts on.
const (
	Prompt     Moment = "prompt"
	BeforeTool Moment = "before-tool"
	AfterTool  Moment = "after-tool"
	EndOfTurn  Moment = "end-of-turn"
)

// Event is an agent's name for a moment.
type Event struct {
	Name   string
	Moment Moment
	// Failure marks the one after a tool that has failed.
	Failure bool
}

// Layout is the form of the file that has an agent's hooks.
type Layout uint8

const (
	// Grouped settings have, for each event, groups of hooks with a matcher.
	Grouped Layout = iota
	// Bare settings are the events of Grouped ones, with nothing around them.
	Bare
	// Flat settings have a version, and for each event the hooks themselves.
	Flat
	// FlatBash is Flat with Copilot's names for the fields.
	FlatBash
	// Plugin is a script of ckpt's own, which sends the events that Claude Code does.
	Plugin
)

// Context is where in a hook's reply an agent looks for words to its model.
type Context uint8

// The places are hookSpecificOutput.additionalContext, additionalContext and additional_context.
const (
	InEventOutput Context = iota
	AtTop
	AtTopInSnakeCase
)

// Stop is the form in which a hook's reply stops a call.
type Stop uint8

// Each form is named for its answer, and for where in the reply that stands.
const (
	// DenyInEventOutput and AskInEventOutput set hookSpecificOutput.permissionDecision.
	DenyInEventOutput Stop = iota
	AskInEventOutput
	// AskAtTop sets permissionDecision.
	AskAtTop
	// DenyByDecision sets decision, and DenyByPermission sets permission.
	DenyByDecision
	DenyByPermission
)

// Shell is what runs a line of text.
type Shell uint8

// On Windows, POSIX is Git Bash. AnyShell may be that, PowerShell or cmd.
const (
	POSIX Shell = iota
	PowerShell
	AnyShell
)

// Windows is what an agent does otherwise on Windows.
type Windows struct {
	// Hooks runs its hooks, and Tools the commands of its Shells.
	Hooks, Tools Shell
	// Field is one that a hook needs there.
	Field string
}

// Folder is where an agent keeps the user's settings.
type Folder struct {
	// Default is below the home directory.
	Default string
	// Variable may name another place, and Below is then the rest of the way.
	Variable, Below string
}

// Setting is a file of settings, by the end of its path, and some of its top-level names. With none, it is all of the file.
type Setting struct {
	File  string
	Names []string
}

// Agent is one coding agent's way of calling hooks.
type Agent struct {
	Name, Title string
	// Programs are the names that it is started by.
	Programs []string
	Folder   Folder
	// ProjectFile has its hooks below a project, and UserFile below Folder.
	ProjectFile, UserFile string
	Layout                Layout
	// Timeout is 30 seconds, in its unit.
	Timeout int
	// StrictJSON says that it is known to load nothing from settings that have a comment or a trailing comma.
	StrictJSON bool
	// OwnSkills says that it looks for skills in Folder, and not in ~/.agents.
	OwnSkills bool
	// Permissions are the settings that say what it may do.
	Permissions []Setting

	Events []Event
	// Readers are the tools that change no file themselves, separated by spaces. One that starts a sub-agent is among them if the
	// sub-agent's calls have hooks of their own. Every other tool is recorded, and may write anything unless it is named below.
	Readers string
	// Editors are the tools that change only the files that they name.
	Editors []string
	// Shells are the tools that run a shell's commands. Monitors are those that do so in the background.
	Shells, Monitors []string
	// SerialEdits says that it begins no call while one of Editors runs. So one that has no end by then has failed.
	SerialEdits bool
	// EmptyPrompts says that it reports an empty prompt each time that it goes on after a tool.
	EmptyPrompts bool
	// RootVariable tells a hook where the agent was started.
	RootVariable string
	// Borrows are the agents whose hooks it runs too. A hook then recognises it by its RootVariable, or else by its Variable.
	Borrows  []string
	Variable string
	// InstalledAs is the agent whose hooks serve it, if it needs none of its own.
	InstalledAs string
	// Orphans says that a sub-agent has a conversation of its own, and names no parent. Delegator, if set, is
	// the tool that starts one, and is known to have hooks.
	Orphans   bool
	Delegator string
	Context   Context
	// Stop asks the user only if the agent was seen never to answer that question by itself.
	Stop Stop

	Windows Windows

	// Trust is what the user must still do after installing, if anything.
	Trust string
	// ProjectLimits says where a project's hooks do not fire.
	ProjectLimits string
	// Untried marks one that the tests cannot run.
	Untried bool
}

// Find returns the agent with that name.
func Find(name string) (Agent, bool) {
	for _, a := range All {
		if a.Name == name {
			return a, true
		}
	}
	return Agent{}, false
}

// OnlyReads reports whether a tool is one of the agent's Readers.
func (a *Agent) OnlyReads(tool string) bool {
	start := 0
	for end, c := range a.Readers + " " {
		if c > ' ' {
			continue
		}
		if tool != "" && a.Readers[start:end] == tool {
			return true
		}
		start = end + 1
	}
	return false
}
