package turn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
)

// Kind says what has happened.
type Kind string

// The kinds of event.
const (
	// Prompted begins a turn.
	Prompted Kind = "prompt"
	// Calling comes before a call is made, and Done after it.
	Calling Kind = "call"
	Done    Kind = "done"
	// Ended ends the turn.
	Ended Kind = "end"
)

// Event is one moment in a conversation. "ckpt hook event" reads it as JSON.
type Event struct {
	Kind Kind `json:"event"`
	// Agent is the name that lists show. Only a prompt needs it.
	Agent string `json:"agent,omitempty"`
	// Conversation is the program's own ID for a chat, of at most 256 bytes.
	Conversation string `json:"conversation"`
	// Turn, if set, is the name of the turn that a call or an end is meant for. The event is refused if another turn is open.
	Turn string `json:"turn,omitempty"`
	// Text is the prompt. Its first 120 characters are kept.
	Text string `json:"text,omitempty"`
	// Aside marks a prompt that is not the user's, such as the news of a background task. It begins no turn.
	Aside bool `json:"aside,omitempty"`
	// Helper names the sub-agent that the event comes from. Its prompts and ends do not begin or end the turn.
	Helper string `json:"helper,omitempty"`

	// Call describes the call that begins. At its end, the ID is enough.
	Call
	// Failed says that the call which is done has reported an error.
	Failed bool `json:"failed,omitempty"`
	// Milliseconds is how long that call really ran, if it had to wait before, as for approval. What changed in the wait is not its work.
	Milliseconds int64 `json:"duration_ms,omitempty"`
}

// Call is one use of a tool. It says what it knows: the more it says, the fewer of a turn's changes are unsure.
type Call struct {
	// ID pairs the beginning of a call with its end, within one conversation.
	ID string `json:"call,omitempty"`
	// Title is what lists show. It is the command or the files by default. Its first 120 characters are kept.
	Title string `json:"title,omitempty"`
	// Tool becomes the label "tool" of the checkpoint after the call.
	Tool string `json:"tool,omitempty"`
	// Command is the POSIX shell command that the call runs. It is read for the paths that it writes and removes, and
	// those outside the directory are saved first too.
	Command string `json:"command,omitempty"`
	// PowerShell says that Command is for PowerShell or cmd instead. It may then write anything, and is read only for the paths that it removes by name.
	PowerShell bool `json:"powershell,omitempty"`
	// Env has the variables of the shell that runs it. If it is nil, they are this process's.
	Env map[string]string `json:"env,omitzero"`
	// Files and Edits are all that the call writes or removes. A folder counts with all that is in it.
	// A file outside the directory is saved first too.
	Files []string `json:"files,omitempty"`
	Edits []Edit   `json:"edits,omitempty"`
	// More says that the call may write other files as well.
	More bool `json:"more,omitempty"`
	// Background says that the call goes on after it is done, until the turn ends.
	Background bool `json:"background,omitempty"`
	// Folder is where relative paths start. It is the directory by default.
	Folder string `json:"cwd,omitempty"`
	// Alone says that the agent makes its edits one at a time. So an earlier call with Files or Edits that has not ended by now has failed.
	Alone bool `json:"alone,omitempty"`
}

// Edit is some lines that a call writes.
type Edit struct {
	File string `json:"file"`
	// New takes the place of Old. If Old is empty, New is the whole file.
	Old string `json:"old,omitempty"`
	New string `json:"new"`
	// All says that it does so wherever Old occurs, and not only at the first place.
	All bool `json:"all,omitempty"`
}

// Outcome is the answer to an event.
type Outcome struct {
	// Turn is the name of the turn that the event belongs to, such as "@t7".
	Turn string `json:"turn,omitempty"`
	// Stop says why the call that begins must not be made: it would destroy what cannot be saved. Tell the model that in place
	// of the call's result, unless the user allows the call. End the call in either case.
	Stop string `json:"stop,omitempty"`
	// Notice is what the model should be told, such as which files the user has taken back.
	Notice string `json:"notice,omitempty"`
	// Warnings are what the user should be told, such as which files could not be saved.
	Warnings []string `json:"warnings,omitempty"`
	// Changes are what changed while a call ran that is now done.
	Changes []fsdir.Change `json:"changes,omitzero"`
	// WantsWatcher says that [fsdir.Handler.Watch] would have made the checkpoint much quicker.
	WantsWatcher bool `json:"-"`
}

// BeginsTurn reports whether the event is a prompt of the user's.
func (e *Event) BeginsTurn() bool { return e.Kind == Prompted && e.Helper == "" && !e.Aside }

// EndsTurn reports whether the agent itself, and no sub-agent, has ended its work.
func (e *Event) EndsTurn() bool { return e.Kind == Ended && e.Helper == "" }

func (e *Event) isAboutCall() bool { return e.Kind == Calling || e.Kind == Done }

// label returns the value of the label "event" on the event's checkpoint.
func (e *Event) label() string {
	return map[Kind]string{Prompted: "prompt", Calling: "before-tool", Done: "after-tool", Ended: "end-of-turn"}[e.Kind]
}

// check refuses an event from which no true record can be made.
func (e *Event) check() error {
	const longestName = 256
	_, namesCaller := workspace.ToolOfCaller(e.Conversation)
	describesCall := e.ID+e.Title+e.Command != "" || len(e.files()) > 0
	switch {
	case e.label() == "":
		return errs.New(errs.ErrInvalid, `the event %.40q is none of "prompt", "call", "done" and "end"`, e.Kind)
	case e.Conversation == "":
		return errs.New(errs.ErrInvalid, "the event names no conversation")
	case max(len(e.Conversation), len(e.Agent), len(e.ID), len(e.Helper), len(e.Tool)) > longestName:
		return errs.New(errs.ErrInvalid, "the ID of a conversation or a call, and the name of an agent or a tool, have at most %d bytes", longestName)
	case e.Conversation == workspace.This || namesCaller:
		return errs.New(errs.ErrInvalid, "no conversation may be named %q, which stands for the conversation that runs a command", e.Conversation)
	case e.isAboutCall() && e.ID == "":
		return errs.New(errs.ErrInvalid, `the event %q needs the ID of its call, in "call"`, e.Kind)
	case e.Milliseconds < 0 || e.Milliseconds > 1<<40:
		return errs.New(errs.ErrInvalid, "%d ms is not a valid duration for a call", e.Milliseconds)
	case !e.isAboutCall() && describesCall:
		return errs.New(errs.ErrInvalid, "the event %q describes no call", e.Kind)
	case slices.ContainsFunc(e.files(), func(file string) bool { return file == "" || strings.Contains(file, "\x00") }):
		return errs.New(errs.ErrInvalid, "a file's path is empty, or has a NUL in it")
	}
	return nil
}

// files returns the files that the call names, as it was given them.
func (c *Call) files() []string {
	files := slices.Clone(c.Files)
	for _, edit := range c.Edits {
		if !slices.Contains(files, edit.File) {
			files = append(files, edit.File)
		}
	}
	return files
}

// subject returns the words that are kept of the call.
func (c *Call) subject() string {
	return text.Gist(cmp.Or(c.Title, c.Command, strings.Join(c.files(), ", "), c.Tool))
}
