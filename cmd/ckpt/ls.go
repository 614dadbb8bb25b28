package main

import (
	"context"
	"fmt"
	"io/fs"
	"path"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

func (a *app) lsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ls REF [PATH]",
		Short: "List a folder as it is in a checkpoint",
		Example: `  ckpt ls @
  ckpt ls 12 src
  ckpt ls 12 '*.go'`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveDefault),
		RunE: a.onDir(func(ctx context.Context, args []string) error {
			cp, paths, err := a.refAndPath(ctx, args[0], append(args, ".")[1])
			if err != nil {
				return err
			}
			files, err := a.workspace.Files(ctx, cp, paths)
			if err != nil {
				return err
			}
			return result(a, files, func() {
				for _, file := range files {
					a.printFile(file, pick(paths.Matched, file.Path, path.Base(file.Path)))
				}
			})
		}),
	}
	a.addExcludeFlag(cmd)
	return cmd
}

// refAndPath takes a path in another directory's checkpoint as relative to that one's top.
func (a *app) refAndPath(ctx context.Context, ref, arg string) (store.Checkpoint, workspace.Paths, error) {
	a.warnIfUnfinished()
	cp, err := a.workspace.ResolveAnywhere(ctx, ref)
	if err != nil {
		return cp, workspace.Paths{}, err
	}
	if cp.Dir != a.Dir {
		a.Dir = cp.Dir
		a.working = ""
		a.workspace.TakeGlobs(a.exclude)
	}
	given, err := a.relative(arg)
	if err != nil {
		return cp, workspace.Paths{}, err
	}
	paths, err := a.workspace.PathsIn(ctx, cp, given[0])
	a.warn(paths.Warnings...)
	return cp, paths, err
}

func (a *app) printFile(file store.File, name string) {
	mode := vfs.ModeOf(file.Perm)
	size := "-"
	name = text.Name(name)
	switch file.Type {
	case "folder":
		mode |= fs.ModeDir
		name += "/"
	case "symlink":
		mode |= fs.ModeSymlink
		name = name + " -> " + text.Name(file.Target)
	default:
		size = fmt.Sprint(file.Size)
	}
	a.print("%-11s %10s  %s  %s", mode, size, file.Modified.Local().Format("2006-01-02 15:04"), name)
}
