package main

import (
	"github.com/spf13/cobra"
)

// The groups of the help page.
const (
	groupSave    = "save"
	groupHistory = "history"
	groupLook    = "look"
	groupRun     = "run"
	groupRemote  = "remote"
	groupAgents  = "agents"
	groupStore   = "store"
)

// run carries out one command line, and returns its exit code.
func run(args []string) int {
	a := newApp()
	ctx, handOver := a.interruptible()
	a.handOverSignals = handOver
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	a.json = a.json || !a.ran && asksForJSON(args)
	return a.finish(cmd, withSuggestion(cmd, err))
}

func (a *app) rootCommand() *cobra.Command {
	var version bool
	root := &cobra.Command{
		Use:   "ckpt",
		Short: "Undo for the directories that agents and scripts work in",
		Long: `Undo for the directories that agents and scripts work in.

  ckpt hook install   run once; records each turn of your coding agents
  ckpt doctor         proves that ckpt works on this machine
  ckpt revert         takes back the agent's last turn

revert    takes back one turn or step, and keeps all other work, such as your own.
rollback  puts every saved file back as it was at a checkpoint, whoever changed it.
undo      takes back the last revert or rollback. Both save what they replace.

A turn is everything that an agent did for one prompt. @turn is the last turn, and @t7 the
seventh. diff, show and revert accept those names.

A REF names a checkpoint. Use its number, its id, the id's last 8 characters, a tag, or:
  @                  the head: the checkpoint last saved, or last rolled back to
  @~N                N checkpoints before the head
  @{10m}, @{14:30}   the state ten minutes ago, or at 14:30
  @prompt            the state when you sent the last prompt (needs hooks)

A PATH may be a glob, such as '*.go'.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done but something needs your attention,
such as a path that was left as it was, 4 the store is damaged.`,
		Example: `  ckpt list --turns                   # see the agent's turns
  ckpt revert @t7                     # take back turn 7
  ckpt undo                           # take the revert back

  ckpt create -m "before the script"  # without hooks: save the directory
  ckpt rollback                       # go back to that checkpoint`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if version {
				return a.printVersion(cmd, args)
			}
			return cmd.Help()
		},
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true, // see withSuggestion
	}
	root.SetOut(writerFunc(a.write))
	root.Flags().BoolVar(&version, "version", false, "print the version")
	flags := root.PersistentFlags()
	flags.StringVar(&a.storeFlag, "store", "", "keep checkpoints in `DIR` (default $CKPT_STORE, or ~/.local/state/ckpt)")
	flags.StringVar(&a.dirFlag, "dir", "", "work on exactly `DIR` (default: the nearest folder at or above\nthis one that has had a checkpoint, else the repository's root,\nelse this folder)")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	flags.StringVar(&a.conversation, "conversation", "", "count @prompt and @turn only in the conversation whose id\nstarts with `ID`; an agent passes 'this' for its own conversation")
	_ = root.MarkPersistentFlagDirname("store")
	_ = root.MarkPersistentFlagDirname("dir")

	cobra.EnableCommandSorting = false
	addGroup(root, groupSave, "Save and go back:", a.revertCommand(), a.undoCommand(), a.createCommand(), a.rollbackCommand(), a.forkCommand(),
		a.mergeCommand(), a.watchCommand())
	addGroup(root, groupLook, "See what changed:", a.statusCommand(), a.diffCommand(), a.listCommand(), a.showCommand(),
		a.lsCommand(), a.catCommand(), a.blameCommand(), a.bisectCommand(), a.browseCommand())
	addGroup(root, groupRun, "Run work that can be taken back:", a.runCommand(), a.planCommand())
	addGroup(root, groupHistory, "Manage checkpoints:", a.tagCommand(), a.discardCommand(), a.purgeCommand(), a.exportCommand(), a.importCommand())
	addGroup(root, groupRemote, "Keep checkpoints on another machine:", a.pushCommand(), a.pullCommand())
	addGroup(root, groupAgents, "Work with other agents:", a.hookCommand(), a.serveCommand(), a.mcpCommand())
	addGroup(root, groupStore, "Look after the store:", a.statsCommand(), a.dirsCommand(), a.pruneCommand(), a.gcCommand(),
		a.doctorCommand(), a.verifyCommand(), a.recoverCommand(), a.repairCommand())
	root.AddCommand(a.versionCommand())
	refuseUnknownTopics(root)
	return root
}

type writerFunc func([]byte)

func (write writerFunc) Write(p []byte) (int, error) {
	write(p)
	return len(p), nil
}

// refuseUnknownTopics makes wrong usage of cobra's own commands an error too.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion":
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}
