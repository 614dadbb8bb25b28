package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/fsdir/gitcheckout"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/store"
)

func (a *app) createCommand() *cobra.Command {
	var opts fsdir.CreateOptions
	var labels []string
	var handler string
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Save the directory as a new checkpoint",
		Long: `Save the directory as a new checkpoint, and print its id.

Files that git ignores are saved too. Left out are the paths listed in a .ckptignore file,
folders marked by CACHEDIR.TAG, other mounts, and .hg, .jj and .svn; 'ckpt show' names
them. Git's state is saved separately from the files.`,
		Example: `  ckpt create -m "before the refactor"
  id=$(ckpt create --tag green --label job=nightly)
  ckpt create --if-changed
  ckpt create --handler git-checkout`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				return usagef("create takes no arguments; give a message with -m, and a directory with --dir")
			}
			opts.Labels, err = parseLabels(labels)
			return err
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onDir(func(ctx context.Context, _ []string) error {
			a.workspace.Choose(handler)
			res, err := a.workspace.Create(ctx, opts)
			a.reportRecovered(res.Recovered)
			a.warn(res.Warnings...)
			if err != nil {
				err = hintIf(err, fsdir.ErrTooLarge, hintTooLarge)
				return hintIf(err, store.ErrExists, "no checkpoint was made; choose another tag, or move it with --force")
			}
			a.reportCreated(res)
			return result(a, res, func() { a.print("%s", res.ID) })
		}),
	}
	flags := cmd.Flags()
	flags.StringVarP(&opts.Message, "message", "m", "", "describe the checkpoint with `MSG`")
	flags.StringArrayVar(&opts.Tags, "tag", nil, "tag the checkpoint with `NAME`; may be repeated")
	flags.StringArrayVar(&labels, "label", nil, "attach the label `K=V`; may be repeated")
	flags.BoolVar(&opts.IfChanged, "if-changed", false, "if nothing has changed, make no checkpoint and print the head's id")
	flags.BoolVar(&opts.Rehash, "rehash", false, "reread every file and its stored copy, even if it seems unchanged")
	flags.BoolVar(&opts.Force, "force", false, "ignore the size limits, and move a tag that is already in use")
	flags.StringVar(&handler, "handler", "", "save with the handler `NAME` from now on: fs-directory saves all\nfiles, and git-checkout saves only the files that git sees")
	_ = cmd.RegisterFlagCompletionFunc("handler", cobra.FixedCompletions([]string{fsdir.Name, gitcheckout.Name}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func parseLabels(args []string) (map[string]string, error) {
	labels := make(map[string]string)
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, usagef("--label %q is not of the form K=V", arg)
		}
		if earlier, twice := labels[key]; twice && earlier != value {
			return nil, usagef("--label %q is given twice", key)
		}
		labels[key] = value
	}
	return labels, nil
}

// reportCreated always names what was skipped. What is excluded it names on a
// directory's first checkpoint, and when the user stands in it.
func (a *app) reportCreated(res fsdir.CreateResult) {
	first := res.Parent.IsZero() && !res.Unchanged
	named := 0
	for _, o := range res.LeftOut {
		_, standsIn := vfs.Within(slash.Join(a.Dir, o.Path), a.working)
		switch {
		case o.Skipped:
			a.partial = true
			a.say("skipped %s: %s", text.Name(o.Path), o.Detail)
		case standsIn:
			named++
			a.warn(fmt.Sprintf("the working folder is not saved: %s is left out (%s)", text.Name(o.Path), o.Detail))
		case first:
			named++
			a.say("%s", leftOutLineOf(res.Checkpoint, o))
		}
	}
	if more := res.Counts.Excluded - named; first && more > 0 {
		a.say("left out %d more", more)
	}
	if res.Unchanged {
		a.say("nothing has changed since checkpoint %d", res.Number)
		return
	}
	n := res.Counts
	a.say("checkpoint %d: %s, %s, %d changed", res.Number, text.Count(n.Files+n.Symlinks, "file"), text.Bytes(n.Bytes), n.Changed)
}
