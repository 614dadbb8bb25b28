package fsdir

import (
	"errors"
	"fmt"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

// These come on top of the errors of package store. None of them leaves a trace.
var (
	// ErrTooLarge refuses the root folder, the home directory, or a directory
	// past the limits of [WithLimits]. The Force options lift it.
	ErrTooLarge = scan.ErrTooLarge
	// ErrNothingToUndo means that no rollback of the directory is on record.
	ErrNothingToUndo = errors.New("there is no rollback to undo")
	// ErrOutsideFolder means that a rollback would have reached past its Within option.
	ErrOutsideFolder = errors.New("paths outside the allowed folder would change")
)

// ConflictError names the paths whose later changes an undo or a merge would
// overwrite, or that a merge's branches change differently. Nothing was changed.
type ConflictError struct {
	Paths []string
	// Branches says that the branches disagree with each other.
	Branches bool
	// Details has, after a merge by lines, the lines that conflict in each path, or else the reason.
	Details []Note
}

func (e *ConflictError) Error() string {
	named := text.Some(e.Paths)
	if e.Details != nil {
		named = text.SomeOf(e.Details, func(n Note) string { return fmt.Sprintf("%s (%s)", text.Name(n.Path), n.Reason) })
	}
	if e.Branches {
		return fmt.Sprintf("%s changed in different ways: %s", text.Count(len(e.Paths), "path"), named)
	}
	return fmt.Sprintf("%s changed since: %s", text.Count(len(e.Paths), "path"), named)
}
