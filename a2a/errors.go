package a2a

import (
	"context"
	"errors"
	"fmt"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// Code is the kind of an [Error], in a form that can cross a network.
type Code string

// The codes of a facade's errors.
const (
	UnknownOperation Code = "unknown_operation"
	InvalidParams    Code = "invalid_params"
	Forbidden        Code = "forbidden" // outside the roots
	NotFound         Code = "not_found"
	Conflict         Code = "conflict" // with later changes, a tag, or other work
	TooLarge         Code = "too_large"
	Damaged          Code = "damaged"
	Cancelled        Code = "cancelled"
	Panicked         Code = "panicked"
	Failed           Code = "failed" // any error that has no other code
)

// Error is the failure of a dispatch.
type Error struct {
	Operation string
	Code      Code
	Err       error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Operation, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

var codes = []struct {
	kind error
	code Code
}{
	{agent.ErrPanic, Panicked},
	{agent.ErrNotRolledBack, Failed},
	{errs.ErrForbidden, Forbidden},
	{store.ErrDamaged, Damaged},
	{context.Canceled, Cancelled},
	{store.ErrNotFound, NotFound},
	{fsdir.ErrNothingToUndo, NotFound},
	{store.ErrInvalid, InvalidParams},
	{store.ErrAmbiguous, InvalidParams},
	{workspace.ErrNoState, InvalidParams},
	{workspace.ErrBackwards, InvalidParams},
	{store.ErrExists, Conflict},
	{store.ErrInUse, Conflict},
	{fsdir.ErrTooLarge, TooLarge},
}

// CodeOf returns the code for an error from any of ckpt's packages.
func CodeOf(err error) Code {
	for _, known := range codes {
		if errors.Is(err, known.kind) {
			return known.code
		}
	}
	if _, ok := errors.AsType[*fsdir.ConflictError](err); ok {
		return Conflict
	}
	return Failed
}

func classify(operation string, err error) *Error {
	return &Error{Operation: operation, Code: CodeOf(err), Err: err}
}
