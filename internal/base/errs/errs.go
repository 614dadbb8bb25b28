// Package errs holds the sentinel errors that every layer shares. Package
// store gives them their public names.
package errs

import (
	"errors"
	"fmt"
)

// The kinds of failure that a caller can act on.
var (
	ErrNotFound  = errors.New("not found")
	ErrAmbiguous = errors.New("ambiguous")
	ErrExists    = errors.New("already exists")
	ErrInvalid   = errors.New("invalid")
	ErrInUse     = errors.New("in use")
	ErrForbidden = errors.New("forbidden")
	ErrClosed    = errors.New("the store is closed")
	ErrDamaged   = errors.New("the store is damaged")
)

// New returns an error that matches kind but reads as its own message alone.
func New(kind error, format string, args ...any) error {
	return &kinded{kind: kind, err: fmt.Errorf(format, args...)}
}

// Damaged returns an error that matches ErrDamaged and names the damage.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...))
}

type kinded struct{ kind, err error }

func (e *kinded) Error() string   { return e.err.Error() }
func (e *kinded) Unwrap() []error { return []error{e.kind, e.err} }
