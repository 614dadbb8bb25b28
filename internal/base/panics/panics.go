// Package panics keeps a caller's function from taking its runner down with it.
package panics

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrPanic matches the error of a function that did not return.
var ErrPanic = errors.New("panic")

// Error is a panic.
type Error struct {
	cause error
	stack []byte
}

func (e *Error) Error() string   { return "panic: " + e.cause.Error() }
func (e *Error) Unwrap() []error { return []error{ErrPanic, e.cause} }

// Stack returns where it happened.
func (e *Error) Stack() []byte { return e.stack }

// Catch returns the error of fn, or an *Error if it panics or ends its
// goroutine. To survive the latter, fn gets a goroutine of its own.
func Catch(fn func() error) error {
	outcome := make(chan error)
	go func() {
		var err error
		returned := false
		defer func() {
			if value := recover(); !returned {
				err = &Error{cause: causeOf(value), stack: debug.Stack()}
			}
			outcome <- err
		}()
		err = fn()
		returned = true
	}()
	return <-outcome
}

func causeOf(value any) error {
	if err, ok := value.(error); ok {
		return err
	}
	if value == nil {
		return errors.New("runtime.Goexit was called")
	}
	return fmt.Errorf("%v", value)
}
