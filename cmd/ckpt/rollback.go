package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/store"
)

func (a *app) rollbackCommand() *cobra.Command {
	var opts fsdir.RollbackOptions
	cmd := &cobra.Command{
		Use:   "rollback [REF] [--] [PATH...]",
		Short: "Put the directory, or some paths, back as they were",
		Long: `Put the directory, or only the named paths, back as they were at REF, which
defaults to @. What is replaced is saved first, so 'ckpt undo' takes it back.`,
		Example: `  ckpt rollback                   # back to the head
  ckpt rollback @prompt           # all that an agent did since your last prompt
  ckpt rollback 12 --dry-run      # what going back to 12 would change
  ckpt rollback @~1 src go.mod    # only these paths
  ckpt rollback -- notes.txt      # one file, from the head
  ckpt rollback --leave out       # neither save nor touch out/`,
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveDefault),
	}
	cmd.RunE = a.onDir(func(ctx context.Context, args []string) (err error) {
		var recovered []fsdir.RollbackResult
		if !opts.DryRun {
			if recovered, err = a.recoverFirst(ctx); err != nil {
				return err
			}
		}
		target, paths, err := a.refAndPaths(ctx, args, cmd.ArgsLenAtDash())
		if err != nil {
			return err
		}
		opts.Paths, opts.Leave, opts.Within = a.paths(paths), a.paths(opts.Leave), a.within()
		defer a.watchHooks()()
		res, err := a.handler.Rollback(ctx, a.Dir, target.ID, opts)
		a.reportRecovered(res.Recovered)
		if err != nil {
			return hintIf(err, fsdir.ErrTooLarge,
				"a rollback saves what it replaces; keep a folder out of that with --leave PATH or .ckptignore, or add --force")
		}
		res.Recovered = append(recovered, res.Recovered...)
		if len(res.Changes) == 0 {
			defer a.suggestPrompt(ctx, target, "rollback")
		}
		return a.reportChange(res, fmt.Sprintf("rollback to checkpoint %d", target.Number))
	})
	flags := cmd.Flags()
	flags.BoolVar(&opts.DryRun, "dry-run", false, "show what would change, and change nothing")
	flags.BoolVar(&opts.KeepTimes, "keep-times", false, "give every path its recorded modification time")
	flags.StringArrayVar(&opts.Leave, "leave", nil, "neither save nor touch `PATH`; may be repeated")
	flags.BoolVar(&opts.Force, "force", false, "go past the size limits")
	return cmd
}

// refAndPaths splits "[REF] [--] [PATH...]". dash is how many arguments precede
// the "--", or -1. Without one, the first argument is a REF unless it is only a
// path on the disk; one that is both is refused, not guessed.
func (a *app) refAndPaths(ctx context.Context, args []string, dash int) (cp store.Checkpoint, paths []string, err error) {
	switch {
	case dash > 1:
		return cp, nil, usagef("only one REF may come before '--'")
	case dash == 0 || len(args) == 0:
		cp, err = a.resolve(ctx, headRef)
		return cp, args, err
	}
	cp, err = a.resolve(ctx, args[0])
	if dash == 1 {
		return cp, args[1:], err
	}
	word := text.ShellWord(args[0])
	_, foreign := errors.AsType[*store.OtherDirError](err)
	unknown := errors.Is(err, store.ErrNotFound) && !foreign
	switch onDisk := a.onDisk(args[0]); {
	case onDisk && err == nil:
		return cp, nil, withHint(fmt.Errorf("%q is ambiguous: it names both a checkpoint and a path", args[0]),
			fmt.Sprintf("write '%s --' for the checkpoint, or '-- %s' for the path", word, word))
	case onDisk && unknown:
		return a.refAndPaths(ctx, args, 0)
	case unknown && !strings.HasPrefix(args[0], headRef):
		err = withHint(err, fmt.Sprintf("see 'ckpt list'; if it is a path, write '-- %s'", word))
	}
	return cp, args[1:], err
}

func (a *app) onDisk(arg string) bool {
	path := a.paths([]string{arg})[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(a.Dir, path)
	}
	_, err := os.Lstat(path)
	return arg != "" && err == nil
}
