package layout

import (
	"errors"
	"fmt"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/storage/lock"
)

// Prepare makes sure that the store can be written, and makes its lock folders
// if they are gone: they hold nothing of value. The error is sys.Denied for a
// read-only store. A store of which only a part can be written counts as one.
func (s Store) Prepare() error {
	for _, path := range []string{string(s), s.Database(), s.Packs(), s.Locks()} {
		if err := sys.MayWrite(path); err != nil {
			return readOnly(err)
		}
	}
	err := lock.Prepare(s.DirLocks())
	if sys.Denied(err) {
		return readOnly(err)
	}
	return err
}

// ErrReadOnly matches the error of a store that cannot be written.
var ErrReadOnly = errors.New("the store cannot be written")

func readOnly(cause error) error { return fmt.Errorf("%w: %w", ErrReadOnly, cause) }
