//go:build !linux

package sys

import (
	"errors"

	"github.com/ckpt/ckpt/internal/base/errs"
)

// Notifier can be had only on Linux.
type Notifier struct{}

// NewNotifier returns errors.ErrUnsupported.
func NewNotifier() (*Notifier, error) {
	return nil, errs.New(errors.ErrUnsupported, "macOS and Windows do not have it")
}

// Close is as on Linux.
func (*Notifier) Close() {}

// Add is as on Linux.
func (*Notifier) Add(Dir) (watch int, err error) { return 0, errors.ErrUnsupported }

// Remove is as on Linux.
func (*Notifier) Remove(int) {}

// Wait is as on Linux.
func (*Notifier) Wait() error { return errors.ErrUnsupported }

// Drain is as on Linux.
func (*Notifier) Drain(func(Event)) {}

// MaxWatches is 0.
func MaxWatches() int { return 0 }

// MountsAround returns errors.ErrUnsupported.
func MountsAround(string) ([]byte, error) { return nil, errors.ErrUnsupported }

// OpenForWriting finds nothing.
func OpenForWriting() []OpenFile { return nil }

// OnlyAppendedTo cannot tell.
func OnlyAppendedTo(*Stat) bool { return false }
