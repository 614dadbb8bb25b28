package a2a

import (
	"context"
	"errors"
	"fmt"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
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

var errForbidden = errors.New("forbidden")

var codes = []struct {
	kind error
	code Code
}{
	{agent.ErrPanic, Panicked},
	{agent.ErrNotRolledBack, Failed},
	{errForbidden, Forbidden},
	{store.ErrDamaged, Damaged},
	{context.Canceled, Cancelled},
	{store.ErrNotFound, NotFound},
	{fsdir.ErrNothingToUndo, NotFound},
	{store.ErrInvalid, InvalidParams},
	{store.ErrAmbiguous, InvalidParams},
	{store.ErrExists, Conflict},
	{store.ErrInUse, Conflict},
	{fsdir.ErrTooLarge, TooLarge},
}

func classify(operation string, err error) *Error {
	e := &Error{Operation: operation, Code: Failed, Err: err}
	if _, ok := errors.AsType[*fsdir.ConflictError](err); ok {
		e.Code = Conflict
	}
	for _, known := range codes {
		if errors.Is(err, known.kind) {
			e.Code = known.code
			break
		}
	}
	return e
}
