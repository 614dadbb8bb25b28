// Package sqlite knows a SQLite database by its header, the files that belong to it, and
// its locks. It follows sqlite.org/fileformat.html, lockingv3.html and walformat.html,
// and writes nothing.
package sqlite

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// The files beside a database have its name and one of these.
const (
	WAL     = "-wal"
	Index   = "-shm"
	Journal = "-journal"
)

// Header starts every database.
const Header = "SQLite format 3\x00"

// Members returns a database's path, and then those of the files that may lie beside it.
func Members(database string) []string {
	return []string{database, database + Journal, database + Index, database + WAL}
}

// Owner returns the database that a path would belong to, going by its name alone.
func Owner(path string) (database string, beside bool) {
	for _, suffix := range [...]string{WAL, Index, Journal} {
		database, beside = strings.CutSuffix(path, suffix)
		if beside && database != "" && !strings.HasSuffix(database, "/") {
			return database, true
		}
	}
	return "", false
}

// MayBe reports whether a file of that size is a whole number of pages. Few others are,
// so few headers have to be read.
func MayBe(size int64) bool {
	const smallestPage = 512
	return size > 0 && size%smallestPage == 0
}

// Is reports whether an open file of that size is a database.
func Is(file io.ReaderAt, size int64) bool {
	if !MayBe(size) {
		return false
	}
	var start [len(Header)]byte
	_, _ = file.ReadAt(start[:], 0)
	return string(start[:]) == Header
}

// IsAt reports whether an entry of a folder is a database.
func IsAt(d vfs.Dir, name string) bool {
	st, err := d.Lstat(name)
	if err != nil || st.Kind != sys.Regular || !MayBe(st.Size) {
		return false
	}
	file, err := d.Open(name)
	if err != nil {
		return false
	}
	is := Is(file, st.Size)
	vfs.CloseRead(file, is || file.Writers() == sys.SomeWriters)
	return is
}

// IsSaved reports whether a tree has a database at path. What is damaged there is none.
func IsSaved(ctx context.Context, forest *object.Forest, loader object.Loader, root *object.Entry, path string) (bool, error) {
	e, err := forest.Find(ctx, root, path)
	if err != nil || e.Type != object.File || !MayBe(e.Size) {
		return false, unlessDamaged(err)
	}
	found := false
	enough := errors.New("the start has been read")
	joiner := object.Joiner{Loader: loader}
	err = joiner.Join(ctx, e, false, func(start []byte, _ int64) error {
		found = bytes.HasPrefix(start, []byte(Header))
		return enough
	})
	if errors.Is(err, enough) {
		return found, nil
	}
	return false, unlessDamaged(err)
}

func unlessDamaged(err error) error {
	if errors.Is(err, errs.ErrDamaged) {
		return nil
	}
	return err
}

// Complete adds to paths all files of each database that one of them belongs to.
func Complete(paths []string, isDatabase func(path string) (bool, error)) ([]string, error) {
	all := slices.Clone(paths)
	for _, path := range paths {
		candidates := []string{path}
		if owner, beside := Owner(path); beside {
			candidates = append(candidates, owner)
		}
		for _, database := range candidates {
			is, err := isDatabase(database)
			if err != nil {
				return nil, err
			}
			if is {
				all = append(all, Members(database)...)
			}
		}
	}
	return all, nil
}
