package main

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
	"github.com/ckpt/ckpt/store/remote"
)

func (a *app) pushCommand() *cobra.Command {
	var f remoteFlags
	var all bool
	var opts remote.PushOptions
	cmd := &cobra.Command{
		Use:   "push REMOTE [REF...]",
		Short: "Copy checkpoints to an S3 bucket or a folder",
		Long: `Copy checkpoints (default @) and their tags to a remote, and print their ids. Only
content that the remote lacks is sent. If a push is interrupted, run it again.

` + remoteHelp,
		Example: `  ckpt push s3://backups/api
  ckpt push /mnt/share/api --all --recipient team.txt`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("name the remote: s3://BUCKET/PREFIX, or a folder")
			}
			if all && len(args) > 1 {
				return usagef("give REFs or --all, not both")
			}
			return nil
		},
		ValidArgsFunction: a.completeRefs(func(position int) bool { return position > 0 }, cobra.ShellCompDirectiveFilterDirs),
		RunE: a.onDir(func(ctx context.Context, args []string) error {
			return remoteHint(args[0], a.push(ctx, &f, args[0], args[1:], all, opts), "encrypt this push too: --recipient KEY")
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "push all of the directory's checkpoints")
	cmd.Flags().BoolVar(&opts.Git, "git", false, "send git's state too: its whole history, config and hooks")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "let a tag move back to a checkpoint it named earlier on the remote")
	cmd.Flags().StringArrayVar(&f.recipients, "recipient", nil, "encrypt to `KEY`, an age public key or a file of such keys;\nmay be repeated")
	f.addTo(cmd, "without --recipient, encrypt to the age secret keys in `FILE`")
	return cmd
}

func (a *app) push(ctx context.Context, f *remoteFlags, location string, refs []string, all bool, opts remote.PushOptions) error {
	if _, err := os.Stat(location); err != nil {
		if _, err := a.store.Resolve(ctx, a.Dir, location); err == nil {
			return usagef("%q is a checkpoint, and the remote comes first; for a new folder of that name write ./%s", location, location)
		}
	}
	r, err := f.open(location)
	if err != nil {
		return err
	}
	defer r.Close()
	if len(refs) == 0 && !all {
		refs = []string{workspace.Head}
	}
	opts.IDs, err = a.workspace.IDs(ctx, refs...)
	if err != nil {
		return err
	}
	if len(opts.IDs) == 0 {
		return withHint(errs.New(errs.ErrNotFound, "%s has no checkpoints", a.Dir), "make one with 'ckpt create'")
	}
	res, err := r.Push(ctx, a.store, opts)
	if err != nil {
		return err
	}
	a.warn(res.Warnings...)
	if bare := bareRepositoriesIn(res.Checkpoints...); len(bare) > 0 && !opts.Git {
		a.warn("without --git, this push has not sent these git repositories: " + text.Some(bare))
	}
	if !res.Encrypted {
		a.warn("this push is not encrypted: whoever can read the remote can read every file; see --recipient")
	}
	if path, _ := vfs.Canonical(afero.NewOsFs(), location); !strings.Contains(location, "://") {
		if _, inside := vfs.Inside(afero.NewOsFs(), a.Dir, path); inside {
			a.warn("the remote lies inside the directory, so checkpoints will hold it and a rollback may remove it")
		}
	}
	a.say("pushed %s, %d new: %s sent", text.Count(len(res.Checkpoints), "checkpoint"), res.Added, text.Bytes(res.Sent))
	return result(a, res, func() { a.printIDs(res.Checkpoints) })
}

func (a *app) printIDs(checkpoints []store.Checkpoint) {
	for _, cp := range checkpoints {
		a.print("%s", cp.ID)
	}
}
