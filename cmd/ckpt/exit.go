package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/text"
	"github.com/ckpt/ckpt/migrations"
	"github.com/ckpt/ckpt/store"
)

const (
	exitDone = iota
	exitFailed
	exitUsage
	exitPartial
	exitDamaged
)

// usageError is a command line that cobra accepts and the command does not.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// hintedError carries what to do next, where the error's kind does not tell.
type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error { return e.error }

func withHint(err error, hint string) error {
	if err == nil {
		return nil
	}
	return hintedError{err, hint}
}

// hintIf adds a hint to errors of one kind.
func hintIf(err, kind error, hint string) error {
	if errors.Is(err, kind) {
		return withHint(err, hint)
	}
	return err
}

// finish tells the user how the command ended, and returns its exit code.
func (a *app) finish(cmd *cobra.Command, err error) int {
	if writeErr := a.close(); err == nil && writeErr != nil {
		a.say("ckpt: the command is done, but its result could not be written: %v", writeErr)
		return exitFailed
	}
	_, usage := errors.AsType[usageError](err)
	switch {
	case err == nil && a.partial:
		return exitPartial
	case err == nil:
		return cmp.Or(a.exit, exitDone)
	case usage || !a.ran:
		// cobra's suggestions come on lines of their own.
		a.say("ckpt: %s", strings.Join(strings.Fields(err.Error()), " "))
		a.say("hint: see '%s --help'", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, context.Canceled):
		a.say("ckpt: interrupted; nothing was changed")
		return exitFailed
	}
	a.say("ckpt: %v", err)
	if hint := a.hintFor(err); hint != "" {
		a.say("hint: %s", hint)
	}
	if errors.Is(err, store.ErrDamaged) {
		return exitDamaged
	}
	return exitFailed
}

func (a *app) hintFor(err error) string {
	if other, ok := errors.AsType[*store.OtherDirError](err); ok {
		return fmt.Sprintf("copy it out with: ckpt fork %s NEW_DIR", other.Checkpoint.ShortID())
	}
	if _, ok := errors.AsType[*migrations.NewerError](err); ok {
		return "install a newer ckpt; the store was not touched"
	}
	if hinted, ok := errors.AsType[hintedError](err); ok {
		return hinted.hint
	}
	switch {
	case errors.Is(err, store.ErrDamaged):
		return "'ckpt verify --data' shows what is hurt, and 'ckpt repair' saves what it can"
	case errors.Is(err, store.ErrAmbiguous):
		return "give the whole id"
	case errors.Is(err, store.ErrInUse):
		return "wait for it to end; if it was cut off, run 'ckpt recover'"
	case errors.Is(err, fsdir.ErrOutsideFolder):
		return fmt.Sprintf("to allow that, add: --dir %s", text.ShellWord(a.Dir))
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return "free some space, perhaps with 'ckpt prune', then run the command again"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok && a.store != nil && strings.HasPrefix(pathErr.Path, a.store.Path()) {
			return hintOtherStore
		}
	}
	return ""
}
