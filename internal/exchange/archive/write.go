// Package archive turns trees into tar archives, and tar and zip archives into trees.
package archive

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// Write writes entries, which are in path order, as a tar archive. After an
// error the archive has no end marker, so it cannot pass for a whole one.
func Write(ctx context.Context, w io.Writer, entries []object.Pair, content object.Loader) error {
	out := tar.NewWriter(w)
	joiner := object.Joiner{Loader: content}
	firstNames := make(map[string]string) // of hard-link groups
	for _, p := range entries {
		e := p.New
		h := &tar.Header{
			Name: "./" + p.Path, Mode: int64(e.Perm), Uid: int(e.UID), Gid: int(e.GID),
			ModTime: time.Unix(0, e.Mtime), Format: tar.FormatPAX,
		}
		switch {
		case !e.Held():
			continue
		case p.Path == vfs.Root:
			h.Typeflag = tar.TypeDir
			h.Name = "./"
		case e.Type == object.Folder:
			h.Typeflag = tar.TypeDir
			h.Name += "/"
		case e.Type == object.Symlink:
			h.Typeflag = tar.TypeSymlink
			h.Linkname = e.Target
		case e.Group != "" && firstNames[e.Group] != "":
			h.Typeflag = tar.TypeLink
			h.Linkname = firstNames[e.Group]
		default:
			h.Typeflag = tar.TypeReg
			h.Size = e.Size
			firstNames[e.Group] = h.Name
		}
		err := out.WriteHeader(h)
		if err == nil && h.Typeflag == tar.TypeReg {
			err = joiner.Copy(ctx, out, e)
		}
		if err != nil {
			return fmt.Errorf("export %s: %w", text.Name(p.Path), err)
		}
	}
	return out.Close()
}
