package faultfs

import (
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// file is an open file. It has the methods that ckpt and afero's helpers call;
// any other panics.
type file struct {
	afero.File
	fs     *Fs
	path   string
	node   *inode
	offset int64
}

func (h *file) Name() string { return h.path }

func (h *file) Close() error {
	return h.fs.do("close", h.path, false, func() error { return nil })
}

func (h *file) Stat() (info fs.FileInfo, err error) {
	err = h.fs.do("fstat", h.path, false, func() error {
		info = h.node.info(h.path)
		return nil
	})
	return info, err
}

func (h *file) ReadAt(p []byte, off int64) (n int, err error) {
	err = h.fs.do("read", h.path, false, func() error {
		data := h.node.now.data
		n = copy(p, data[min(off, int64(len(data))):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (h *file) Read(p []byte) (int, error) {
	n, err := h.ReadAt(p, h.offset)
	h.offset += int64(n)
	return n, err
}

func (h *file) WriteAt(p []byte, off int64) (int, error) {
	err := h.fs.do("write", h.path, true, func() error {
		// In two halves, so that a crash can tear it.
		half := len(p) / 2
		h.fs.write(h.node, p[:half], off)
		h.fs.write(h.node, p[half:], off+int64(half))
		return nil
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (h *file) Write(p []byte) (int, error) {
	n, err := h.WriteAt(p, h.offset)
	h.offset += int64(n)
	return n, err
}

func (h *file) WriteString(s string) (int, error) { return h.Write([]byte(s)) }

func (h *file) Truncate(size int64) error {
	return h.fs.do("truncate", h.path, true, func() error {
		h.fs.truncate(h.node, size)
		return nil
	})
}

func (h *file) Sync() error {
	return h.fs.do("sync", h.path, true, func() error {
		if !h.fs.DropSyncs {
			h.fs.sync(h.node)
		}
		return nil
	})
}

func (h *file) Readdir(int) (infos []fs.FileInfo, err error) {
	err = h.fs.do("readdir", h.path, false, func() error {
		for _, name := range slices.Sorted(maps.Keys(h.node.now.entries)) {
			infos = append(infos, h.node.now.entries[name].info(name))
		}
		return nil
	})
	return infos, err
}

func (h *file) Readdirnames(n int) (names []string, err error) {
	infos, err := h.Readdir(n)
	for _, info := range infos {
		names = append(names, info.Name())
	}
	return names, err
}

type info struct {
	name string
	stat sys.Stat
}

func (n *inode) info(path string) fs.FileInfo {
	st := n.now.stat
	st.Size = int64(len(n.now.data))
	st.Allocated = int64(len(n.now.data))
	st.Links = n.links
	return info{filepath.Base(path), st}
}

var typeBits = map[sys.Kind]fs.FileMode{sys.Folder: fs.ModeDir, sys.Symlink: fs.ModeSymlink}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.stat.Size }
func (i info) Mode() fs.FileMode  { return vfs.ModeOf(i.stat.Perm) | typeBits[i.stat.Kind] }
func (i info) ModTime() time.Time { return time.Unix(0, i.stat.Mtime) }
func (i info) IsDir() bool        { return i.stat.Kind == sys.Folder }
func (i info) Sys() any           { return i.stat }
