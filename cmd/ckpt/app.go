package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// app is what the commands share: global flags, the store, and the terminal.
type app struct {
	*console
	storeFlag, dirFlag string
	json               bool
	// Only some commands have these flags.
	conversation string
	exclude      []string
	search       string
	full         bool

	command *cobra.Command
	ran     bool // the command line was understood
	exit    int  // of the command that ckpt ran
	inAgent bool // an agent's tool runs it, and has said so
	partial bool // a path was unreadable or left

	handOverSignals func()

	store          *store.Store
	handlers       *resolver.Resolver
	plain          *fsdir.Handler                // for the work that is the same whatever a directory's handler
	program        func() (hooks.Program, error) // for hooks to run
	workspace      *workspace.Workspace
	fsdir.Location        // of the workspace
	working        string // the working folder, if it lies in Dir
}

func newApp() *app { return &app{console: newConsole(os.Stdout, os.Stderr)} }

type action func(ctx context.Context, args []string) error

// onStore adapts a command that needs the store.
func (a *app) onStore(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.begin(cmd); err != nil {
			return err
		}
		if err := checkConversation(cmd, args); err != nil {
			return err
		}
		if err := a.open(); err != nil {
			return err
		}
		defer a.store.Close()
		if err := hooks.UpgradeCopy(a.store.Path()); err != nil {
			a.warn(fmt.Sprintf("hooks still run an older ckpt: %v", err))
		}
		return do(a.showProgress(cmd.Context()), args)
	}
}

// begin notes that the command line was understood, and checks the flags that all commands have.
func (a *app) begin(cmd *cobra.Command) error {
	a.ran = true
	a.command = cmd
	for _, name := range []string{"store", "dir", "conversation"} {
		// An empty value most likely comes from a shell variable that was never set.
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}

// onDir adapts a command that needs the directory too.
func (a *app) onDir(do action) func(*cobra.Command, []string) error {
	return a.onStore(func(ctx context.Context, args []string) error {
		if err := a.locate(ctx); err != nil {
			return err
		}
		a.nameDir()
		return do(ctx, args)
	})
}

func (a *app) storePath() (string, error) {
	path := cmp.Or(a.storeFlag, layout.Usual())
	if path == "" {
		return "", withHint(errors.New("there is no place for the store: $HOME is not set"), hintOtherStore)
	}
	return path, nil
}

const hintOtherStore = "choose a folder that you can write with --store DIR or CKPT_STORE"

func (a *app) open() error {
	path, err := a.storePath()
	if err != nil {
		return err
	}
	a.store, err = store.Open(path)
	if err != nil {
		return withHint(err, hintOtherStore)
	}
	a.handlers = resolver.New(a.store)
	a.plain = fsdir.New(a.store)
	a.program = sync.OnceValues(func() (hooks.Program, error) { return hooks.Lasting(a.store.Path()) })
	return nil
}

func (a *app) workspaces() workspace.Finder {
	return workspace.Finder{Store: a.store, Handlers: a.handlers}
}

func (a *app) runner() *agent.Runner { return agent.NewRunner(a.store, a.handlers) }

func (a *app) locate(ctx context.Context) error { return a.locateBy(ctx, a.workspaces().Nearest) }

// locateBy asks find for the working folder's directory, unless --dir names one.
func (a *app) locateBy(ctx context.Context, find func(context.Context, string) (*workspace.Workspace, error)) (err error) {
	if a.dirFlag != "" {
		a.workspace, err = a.workspaces().Exactly(ctx, a.dirFlag)
	} else {
		a.workspace, err = find(ctx, workingFolder())
	}
	if err != nil {
		return err
	}
	a.Location = a.workspace.Location
	disk := afero.NewOsFs()
	if cwd, err := vfs.Canonical(disk, workingFolder()); err == nil {
		if rel, inside := vfs.Inside(disk, a.Dir, cwd); inside {
			a.working = slash.Join(a.Dir, rel)
		}
	}
	a.workspace.TakeGlobs(a.paths(a.exclude))
	if a.conversation == "" {
		return nil
	}
	a.inAgent = a.conversation == workspace.This
	a.conversation, err = turn.In(a.workspace).FindConversation(ctx, a.conversation)
	if err != nil && a.inAgent && a.needsNoConversation(err) {
		return nil
	}
	if err != nil && a.inAgent {
		return withHint(err, "find the turn in 'ckpt list --turns', and name it, as in 'ckpt revert @t7'; see also 'ckpt hook status'")
	}
	a.workspace.Follow(a.conversation)
	return hintIf(err, store.ErrNotFound, "see 'ckpt list --turns'")
}

// needsNoConversation reports whether the command may go on though its conversation was not found, so that it also works in the user's own terminal.
func (a *app) needsNoConversation(cause error) bool {
	_, namesTurn := workspace.TurnNumber(a.command.Flags().Arg(0))
	return namesTurn || a.command.CommandPath() == "ckpt undo" && !errors.Is(cause, store.ErrAmbiguous)
}

// workingFolder returns the path that the shell still has for its working folder if that has been removed, and else ".".
func workingFolder() string {
	if _, err := os.Getwd(); errors.Is(err, fs.ErrNotExist) && slash.IsAbs(os.Getenv("PWD")) {
		return os.Getenv("PWD")
	}
	return "."
}

// turns returns the log of the directory, or of the conversation that --conversation names.
func (a *app) turns() *turn.Log { return turn.In(a.workspace).Log }

func (a *app) nameDir() {
	if a.working != a.Dir {
		a.say("directory: %s", text.Name(a.Dir))
	}
}

// within returns the folder that a rollback must not reach beyond: a directory
// that was only guessed may be far larger than the user has in mind.
func (a *app) within() string {
	if a.dirFlag != "" || a.Repository || a.inAgent {
		return ""
	}
	return a.working
}

func (a *app) warnIfUnfinished() {
	if a.Unfinished {
		a.warn("a rollback here is still running or was cut off; the next create or rollback, or 'ckpt recover', will finish it")
	}
}

// result prints a command's result: v with --json, and else what plain prints.
func result[V any](a *app, v V, plain func()) error {
	if a.json {
		return printJSON(a.console, v)
	}
	plain()
	return nil
}
