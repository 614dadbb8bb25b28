package main

import (
	"bytes"
	"context"
	"io"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"
)

type catJSON struct {
	ID      ulid.ULID `json:"id"`
	Path    string    `json:"path"`
	Content []byte    `json:"content_base64"`
}

func (a *app) catCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cat REF PATH",
		Short:             "Print a file as it is in a checkpoint",
		Long:              "Print a file as it is in a checkpoint, or a symlink's target. On a terminal, control\ncharacters are spelt out.",
		Example:           "  ckpt cat @~1 go.mod",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeRefs(firstArg, cobra.ShellCompDirectiveDefault),
		RunE: a.onDir(func(ctx context.Context, args []string) error {
			cp, path, err := a.refAndPath(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.cat(ctx, catJSON{ID: cp.ID, Path: path})
		}),
	}
}

func (a *app) cat(ctx context.Context, file catJSON) error {
	defer a.takeOver()()
	if a.json {
		content := bytes.NewBuffer([]byte{})
		if err := a.store.Cat(ctx, file.ID, file.Path, content); err != nil {
			return err
		}
		file.Content = content.Bytes()
		return printJSON(a.console, file)
	}
	if !isTerminal(a.stdout) {
		return a.store.Cat(ctx, file.ID, file.Path, a.stdout)
	}
	r, w := io.Pipe()
	defer func() { _ = r.Close() }()
	go func() { w.CloseWithError(a.store.Cat(ctx, file.ID, file.Path, w)) }()
	return showText(a.stdout, r, func(line string) string { return line })
}
