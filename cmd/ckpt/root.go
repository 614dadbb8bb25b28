package main

import (
	"context"

	"github.com/spf13/cobra"
)

// The groups of the help page.
const (
	groupSave    = "save"
	groupHistory = "history"
)

// run carries out one command line, and returns its exit code.
func run(ctx context.Context, args []string) int {
	a := newApp()
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return a.finish(cmd, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ckpt",
		Short: "Undo for the directories that agents and scripts work in",
		Long: `Undo for the directories that agents and scripts work in.

A REF names a checkpoint: its number, its id or the id's last 8 characters,
a tag, @ for the head, or @~N for the head's N-th ancestor.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done but some paths were left,
4 the store is damaged.`,
		Example: `  ckpt create -m "before the agent"   save the directory
  ckpt rollback                       go back to that
  ckpt undo                           take the rollback back`,
		Version:       currentVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.storeFlag, "store", "", "keep checkpoints in `DIR` (default $CKPT_STORE, or ~/.local/state/ckpt)")
	flags.StringVar(&a.dirFlag, "dir", "", "work on exactly `DIR` (default: the nearest known one, or the repository)")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	_ = root.MarkPersistentFlagDirname("store")
	_ = root.MarkPersistentFlagDirname("dir")

	cobra.EnableCommandSorting = false
	addGroup(root, groupSave, "Save and go back:", a.createCommand(), a.rollbackCommand(), a.undoCommand(), a.forkCommand())
	addGroup(root, groupHistory, "Manage checkpoints:", a.listCommand(), a.tagCommand(), a.discardCommand())
	root.AddCommand(a.versionCommand())
	return root
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}
