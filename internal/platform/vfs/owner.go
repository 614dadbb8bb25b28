package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/platform/sys"
)

// OwnerFs is the real disk, on which all that root makes belongs to the owner of
// the folder that it is made in. Everything in a store is made through it, so
// that one run under sudo does not lock the store's owner out.
type OwnerFs struct{ afero.OsFs }

// ForOwner returns an OwnerFs in place of the real disk, and any other
// filesystem as it is.
func ForOwner(fsys afero.Fs) afero.Fs {
	switch fsys.(type) {
	case *afero.OsFs, afero.OsFs:
		return OwnerFs{}
	}
	return fsys
}

// OpenFile implements afero.Fs.
func (OwnerFs) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	f, err := sys.OpenForOwner(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Create implements afero.Fs.
func (o OwnerFs) Create(name string) (afero.File, error) {
	return o.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// Mkdir implements afero.Fs.
func (OwnerFs) Mkdir(name string, perm fs.FileMode) error { return sys.MkdirForOwner(name, perm) }

// MkdirAll implements afero.Fs. Unlike the function MkdirAll, it syncs nothing.
func (o OwnerFs) MkdirAll(path string, perm fs.FileMode) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := o.MkdirAll(filepath.Dir(path), perm); err != nil {
		return err
	}
	if err := o.Mkdir(path, perm); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
