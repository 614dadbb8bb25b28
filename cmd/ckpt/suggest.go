package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// otherNames are what other tools call ckpt's commands.
var otherNames = map[string]string{
	"save": "create", "commit": "create", "snapshot": "create", "checkpoint": "create", "backup": "create", "add": "create", "init": "create", "stash": "create",
	"restore": "rollback", "reset": "rollback", "checkout": "rollback", "rewind": "rollback",
	"log": "list", "history": "list", "snapshots": "list",
	"rm": "discard", "remove": "discard", "delete": "discard", "forget": "discard", "drop": "discard",
	"clone": "fork", "branch": "fork", "copy": "fork",
	"redo": "undo", "fsck": "verify", "check": "verify", "fetch": "pull", "install": "hook install", "uninstall": "hook uninstall",
}

// withSuggestion adds to the error for an unknown command the one that was most likely meant.
func withSuggestion(cmd *cobra.Command, err error) error {
	var name string
	if _, notIt := fmt.Sscanf(fmt.Sprint(err), "unknown command %q", &name); notIt != nil || !cmd.HasSubCommands() {
		return err
	}
	cmd.SuggestionsMinimumDistance = min(2, max(1, len(name)-3)) // any two short words are near each other
	meant := cmd.SuggestionsFor(name)
	if other, known := otherNames[strings.ToLower(name)]; known && !cmd.HasParent() {
		meant = []string{other}
	}
	if len(meant) == 0 {
		return err
	}
	return usagef("%w; did you mean '%s %s'?", err, cmd.CommandPath(), strings.Join(meant, "' or '"+cmd.CommandPath()+" "))
}
