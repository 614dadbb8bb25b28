package main

import (
	"context"
	"io"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/exchange/archive"
)

type exportJSON struct {
	ID   ulid.ULID `json:"id"`
	File string    `json:"file"`
}

func (a *app) exportCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "export REF",
		Short: "Write a checkpoint as a tar archive",
		Long: `Write a checkpoint as a tar archive, to standard output or to a file. The archive is
compressed with gzip if the file's name ends in .gz or .tgz, and with zstd if the name
ends in .zst or .tzst.`,
		Example: `  ckpt export @ -o state.tar.zst
  ckpt export 12 | tar -tv`,
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveNoFileComp),
		Args: func(cmd *cobra.Command, args []string) error {
			if file == "-" && len(args) == 1 && (a.json || isTerminal(a.stdout)) {
				return usagef("an archive cannot be printed as JSON or to a terminal; name a file with -o, or use a pipe")
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: a.onDir(func(ctx context.Context, args []string) error {
			cp, err := a.workspace.ResolveAnywhere(ctx, args[0])
			if err != nil {
				return err
			}
			if cp.Partial || cp.Counts.Skipped > 0 {
				a.warn("this checkpoint lacks some of its directory's paths; see 'ckpt show " + cp.ShortID() + "'")
			}
			if bare := bareRepositoriesIn(cp); len(bare) > 0 {
				a.warn("the archive lacks these git repositories, which 'ckpt fork --git' restores: " + text.Some(bare))
			}
			writeTar := func(w io.Writer) error { return a.store.Export(ctx, cp.ID, w) }
			if file == "-" {
				return archive.WriteAs(a.stdout, "", writeTar)
			}
			if err := archive.WriteFile(file, writeTar); err != nil {
				return err
			}
			a.say("wrote checkpoint %d to %s", cp.Number, text.Name(file))
			return result(a, exportJSON{cp.ID, file}, func() {})
		}),
	}
	cmd.Flags().StringVarP(&file, "output", "o", "-", "write to `FILE`")
	return cmd
}
