package workspace

import (
	"strings"
	"time"
)

// This stands for the conversation whose call is running a command with "--conversation this" in it.
const This = "this"

const callerPrefix = "the caller of "

// CallerOf stands for the conversation that is calling one of ckpt's MCP tools, such as "checkpoint_revert". If no hook
// has seen that call, it stands for the directory's only conversation, and is ambiguous if there have been several.
func CallerOf(tool string) string { return callerPrefix + tool }

// ToolOfCaller returns the tool that [CallerOf] was given.
func ToolOfCaller(conversation string) (tool string, isCaller bool) {
	return strings.CutPrefix(conversation, callerPrefix)
}

// Delivery says how an event of a conversation has reached the process that records it.
type Delivery struct {
	// Key, if set, identifies the event. An event that comes again with a key that has been seen is not recorded twice.
	Key string
	// Tentative leaves no trace of an event that fails, so that another process can relay it again.
	Tentative bool
	// Heard is when the event came. Unawaited, if set, reports whether the agent has gone on without the answer.
	Heard     time.Time
	Unawaited func() bool
}
