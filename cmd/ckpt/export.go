package main

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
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
		Long: `Write a checkpoint as a tar archive, to standard output or to a file. A name that
ends in .gz or .tgz is compressed with gzip, and one in .zst or .tzst with zstd.`,
		Example: `  ckpt export @ -o state.tar.zst
  ckpt export 12 | tar -tv`,
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveNoFileComp),
		Args: func(cmd *cobra.Command, args []string) error {
			if file == "-" && len(args) == 1 && (a.json || isTerminal(a.stdout)) {
				return usagef("an archive is neither JSON nor for a terminal; name a file with -o, or use a pipe")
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
			if file == "-" {
				return a.export(ctx, cp.ID, a.stdout, "")
			}
			if err := a.exportToFile(ctx, cp.ID, file); err != nil {
				return err
			}
			a.say("wrote checkpoint %d to %s", cp.Number, text.Name(file))
			return result(a, exportJSON{cp.ID, file}, func() {})
		}),
	}
	cmd.Flags().StringVarP(&file, "output", "o", "-", "write to `FILE`")
	return cmd
}

// exportToFile replaces a regular file only with a whole archive. That is private,
// as the store is.
func (a *app) exportToFile(ctx context.Context, id ulid.ULID, name string) error {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(a.export(ctx, id, f, name), f.Close())
	}
	disk := afero.NewOsFs()
	path, err := vfs.Canonical(disk, name)
	if err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".ckpt-export-*")
	if err != nil {
		return &os.PathError{Op: "write", Path: name, Err: vfs.Cause(err)}
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := errors.Join(a.export(ctx, id, f, name), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return vfs.Sync(disk, filepath.Dir(path))
}

func (a *app) export(ctx context.Context, id ulid.ULID, to io.Writer, name string) error {
	buffered := bufio.NewWriterSize(to, 256<<10)
	var w io.Writer = buffered
	finish := func() error { return nil }
	switch strings.ToLower(filepath.Ext(name)) {
	case ".gz", ".tgz":
		z := gzip.NewWriter(buffered)
		w = z
		finish = z.Close
	case ".zst", ".tzst":
		z, _ := zstd.NewWriter(buffered) // it fails only on bad options
		w = z
		finish = z.Close
	case ".xz", ".bz2", ".zip":
		return errors.New("an archive is a plain tar, or is compressed with gzip (.tar.gz) or zstd (.tar.zst)")
	}
	if err := errors.Join(a.store.Export(ctx, id, w), finish()); err != nil {
		return err
	}
	return buffered.Flush()
}
