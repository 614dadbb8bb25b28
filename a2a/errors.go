package a2a

import (
	"fmt"

	"github.com/ckpt/ckpt/internal/codes"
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

func classify(operation string, err error) *Error {
	return &Error{Operation: operation, Code: Code(codes.Of(err)), Err: err}
}
