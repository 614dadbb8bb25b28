package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

type showJSON struct {
	store.Checkpoint
	// Changes are from its parent, and null if that was discarded.
	Changes []fsdir.Change    `json:"changes"`
	Git     []fsdir.GitChange `json:"git,omitempty"`
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show [REF]",
		Short: "Show what a checkpoint is, what it changed, and what it left out",
		Example: `  ckpt show
  ckpt show 12 --json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveNoFileComp),
		RunE: a.onDir(func(ctx context.Context, args []string) error {
			cp, err := a.workspace.ResolveAnywhere(ctx, append(args, workspace.Head)[0])
			if err != nil {
				return err
			}
			parent, found, err := a.workspace.CompareWithParent(ctx, cp)
			res := showJSON{Checkpoint: cp, Changes: found.Changes, Git: found.Git}
			res.LeftOut = found.LeftOut
			a.warn(found.Warnings...)
			return errors.Join(err, result(a, res, func() { a.printShown(res, parent) }))
		}),
	}
}

func (a *app) printShown(cp showJSON, parent store.Checkpoint) {
	field := func(name, value string) {
		if value != "" {
			a.print("%-10s %s", name, value)
		}
	}
	marks := pick(cp.Head, ", the head", "") + pick(cp.Partial, ", of some paths only", "") + pick(cp.Damaged, ", damaged", "")
	field("checkpoint", fmt.Sprintf("%d (%s), %s%s", cp.Number, cp.ID, cp.Kind, marks))
	field("directory", text.Name(cp.Dir))
	field("made", fmt.Sprintf("%s, %s ago, by %s", cp.Created.Local().Format(time.DateTime), text.Age(time.Since(cp.Created)), cp.Handler))
	if !cp.Parent.IsZero() {
		field("parent", pick(parent.ID.IsZero(), "discarded or never pulled, so its changes are not known", fmt.Sprint(parent.Number)))
	}
	field("tags", strings.Join(cp.Tags, " "))
	field("git", strings.TrimSpace(cp.Branch+" "+cp.Commit))
	for _, change := range cp.Git {
		field("git state", gitLine(change))
	}
	for _, key := range slices.Sorted(maps.Keys(cp.Labels)) {
		field("label", key+"="+cp.Labels[key])
	}
	n := cp.Counts
	field("holds", fmt.Sprintf("%s, %s, %s", text.Count(n.Files+n.Symlinks, "file"), text.Count(n.Folders, "folder"), text.Bytes(n.Bytes)))
	for line := range strings.Lines(cp.Message) {
		field("message", strings.TrimRight(line, "\r\n"))
	}
	if len(cp.Changes)+len(cp.LeftOut) > 0 {
		a.print("")
	}
	printChanges(cp.Changes, a.printChange)
	for _, o := range cp.LeftOut {
		a.print("%s", leftOutLineOf(cp.Checkpoint, o))
	}
}
