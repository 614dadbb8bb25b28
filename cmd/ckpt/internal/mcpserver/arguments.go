package mcpserver

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/workspace"
)

// arguments are a call's, with each value as it came.
type arguments map[string]json.RawMessage

func (args arguments) encoded() json.RawMessage {
	encoded, _ := json.Marshal(args) // each value is valid, as it was read
	return encoded
}

// text returns an argument that is a string, or nothing.
func (args arguments) text(name string) (value string) {
	_ = json.Unmarshal(args[name], &value) // the operation reports another type
	return value
}

// quoteRefs makes a string of each REF that is a number.
func (args arguments) quoteRefs() {
	for _, name := range refParams {
		var list []json.RawMessage
		if json.Unmarshal(args[name], &list) == nil && list != nil {
			for i := range list {
				list[i] = quoteNumber(list[i])
			}
			args[name], _ = json.Marshal(list) // each is valid, as it was read
		} else if value, given := args[name]; given {
			args[name] = quoteNumber(value)
		}
	}
}

func quoteNumber(value json.RawMessage) json.RawMessage {
	if len(bytes.Trim(value, "0123456789")) > 0 {
		return value
	}
	return slices.Concat([]byte(`"`), value, []byte(`"`))
}

// countWithinCaller has "the latest turn" and "the latest prompt" count within the caller's own conversation.
func (args arguments) countWithinCaller(operation string) {
	refs := args.text("ref") + args.text("from") + args.text("to")
	meansLatest := refs == "" && (operation == "checkpoint.revert" || operation == undoOperation)
	countsBack := strings.Contains(refs, workspace.PromptRef) || strings.Contains(refs, workspace.TurnRef)
	if given := args.text("conversation"); given == workspace.This || given == "" && (meansLatest || countsBack) {
		args["conversation"], _ = json.Marshal(workspace.CallerOf(toolName(operation)))
	}
}

func (args arguments) listName() string {
	if string(args["turns"]) == "true" {
		return listNames[1]
	}
	return listNames[0]
}
