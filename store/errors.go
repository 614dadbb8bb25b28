package store

import (
	"fmt"

	"github.com/ckpt/ckpt/internal/base/errs"
)

// The errors of this package and of the handlers match these with [errors.Is].
var (
	// ErrNotFound means that a checkpoint, tag or path does not exist.
	ErrNotFound = errs.ErrNotFound
	// ErrAmbiguous means that a REF fits more than one checkpoint.
	ErrAmbiguous = errs.ErrAmbiguous
	// ErrExists means that a tag or a fork's directory is already there.
	ErrExists = errs.ErrExists
	// ErrInvalid means that an argument can never be right.
	ErrInvalid = errs.ErrInvalid
	// ErrInUse means that an unfinished operation needs the checkpoint.
	ErrInUse = errs.ErrInUse
	// ErrClosed means that [Store.Close] was called.
	ErrClosed = errs.ErrClosed
	// ErrDamaged means that something read from the store failed its check.
	ErrDamaged = errs.ErrDamaged
)

// OtherDirError says that a checkpoint exists, but in another directory's
// history. It matches [ErrNotFound].
type OtherDirError struct {
	Checkpoint Checkpoint
}

func (e *OtherDirError) Error() string {
	return fmt.Sprintf("checkpoint %s belongs to %s, not to this directory", e.Checkpoint.ShortID(), e.Checkpoint.Dir)
}

func (e *OtherDirError) Unwrap() error { return ErrNotFound }
