package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

func (a *app) rollbackCommand() *cobra.Command {
	var opts fsdir.RollbackOptions
	cmd := &cobra.Command{
		Use:   "rollback [REF] [--] [PATH...]",
		Short: "Put the directory, or some paths, back as they were",
		Long: `Put the directory, or only the named paths, back as they were at the checkpoint REF.
The default is @, the head. Files are saved before they are replaced, so 'ckpt undo' takes
the rollback back.

A deleted .git is restored. No git branch moves unless you add --git.`,
		Example: `  ckpt rollback                   # back to the head
  ckpt rollback @prompt           # to when you sent your last prompt
  ckpt rollback @prompt --git     # the same, with commits, branches and stashes
  ckpt rollback 12 --dry-run      # what going back to 12 would change
  ckpt rollback @~1 src go.mod    # only these paths
  ckpt rollback -- notes.txt      # one file, from the head
  ckpt rollback '@{10m}' '*.go'   # Go files, as they were ten minutes ago
  ckpt rollback --leave out       # neither save nor touch out/`,
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveDefault),
	}
	cmd.RunE = a.onDir(func(ctx context.Context, args []string) (err error) {
		dash := cmd.ArgsLenAtDash()
		ref, paths, err := a.refAndPaths(ctx, args, dash)
		if err != nil {
			return err
		}
		opts.Paths = a.paths(paths)
		opts.Leave = a.paths(opts.Leave)
		opts.Within = a.within()
		defer a.watchHooks()()
		target, res, err := a.turns().Rollback(ctx, ref, opts)
		a.reportRecovered(res.Recovered)
		if dash < 0 && namesNothing(err) && !strings.HasPrefix(ref, workspace.Head) {
			return withHint(err, fmt.Sprintf("see 'ckpt list'; if it is a path, write: -- %s", text.ShellWord(ref)))
		}
		if err != nil {
			return hintIf(err, fsdir.ErrTooLarge,
				"a rollback first saves what it replaces; skip a folder with --leave PATH or .ckptignore, or add --force")
		}
		if len(res.Changes)+len(res.Git) == 0 {
			defer a.suggestPrompt(ctx, target, "rollback")
		}
		return a.reportChange(ctx, res, fmt.Sprintf("rollback to checkpoint %d", target.Number), opts.Paths...)
	})
	flags := cmd.Flags()
	flags.BoolVar(&opts.DryRun, "dry-run", false, "show what would change, and change nothing")
	flags.BoolVar(&opts.Git, "git", false, "put git's state back too: branches, tags, stash, index, config and hooks")
	flags.BoolVar(&opts.Outside, "outside", false, outsideUsage)
	flags.BoolVar(&opts.KeepTimes, "keep-times", false, "give every path its recorded modification time")
	flags.StringArrayVar(&opts.Leave, "leave", nil, "neither change `PATH` nor save it in the checkpoint that is made first; may be repeated")
	flags.BoolVar(&opts.Force, "force", false, "ignore the size limits, and replace files that are open for writing")
	a.addExcludeFlag(cmd)
	a.addFullFlag(cmd)
	return cmd
}

// refAndPaths splits "[REF] [--] [PATH...]". dash is how many arguments precede
// the "--", or -1. Without one, the first argument is a REF unless it is only a
// path on the disk; one that is both is refused, not guessed.
func (a *app) refAndPaths(ctx context.Context, args []string, dash int) (ref string, paths []string, err error) {
	switch {
	case dash > 1:
		return "", nil, usagef("only one REF may come before '--'")
	case dash == 0 || len(args) == 0:
		return workspace.Head, args, nil
	case dash == 1 || !a.onDisk(args[0]):
		return args[0], args[1:], nil
	}
	_, err = a.workspace.Resolve(ctx, args[0])
	if namesNothing(err) {
		return workspace.Head, args, nil
	}
	if err != nil {
		return "", nil, err
	}
	word := text.ShellWord(args[0])
	return "", nil, withHint(errs.New(errs.ErrAmbiguous, "%q is ambiguous: it names both a checkpoint and a path", args[0]),
		fmt.Sprintf("write '%s --' for the checkpoint, or '-- %s' for the path", word, word))
}

// namesNothing reports whether err is about a REF which fits no checkpoint of any directory.
func namesNothing(err error) bool {
	_, isRef := errors.AsType[*workspace.RefError](err)
	_, foreign := errors.AsType[*store.OtherDirError](err)
	return isRef && !foreign && errors.Is(err, store.ErrNotFound)
}

func (a *app) onDisk(arg string) bool {
	path := a.paths([]string{arg})[0]
	if !slash.IsAbs(path) {
		path = slash.Join(a.Dir, path)
	}
	_, err := os.Lstat(path)
	return arg != "" && err == nil
}
