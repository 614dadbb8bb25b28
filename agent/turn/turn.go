// Package turn records what an agent does in a directory, and takes that back.
//
// A turn is an agent's work for one prompt. A program begins the turn, says when each of the agent's calls
// begins and ends, and ends the turn. Each of those events saves the directory if it has changed. The turn
// can then be listed, shown as a patch, and reverted, while all other work stays.
//
// The ckpt command, its hooks for coding agents, and its servers all go through this package. So they
// see a program's turns, and the program sees theirs.
//
// Errors match the errors of packages store and fsdir.
package turn

import (
	"context"

	"github.com/ckpt/ckpt/internal/storage/notes"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// Log is the turns of one directory. It keeps no state of its own, and is safe for concurrent use.
type Log struct {
	store *store.Store
	notes notes.Book
	dir   string
	found workspace.Workspace
}

// Open returns the log of a directory. handlers may be nil if the directory has no handler of the program's own.
func Open(ctx context.Context, st *store.Store, handlers *resolver.Resolver, dir string) (*Log, error) {
	if handlers == nil {
		handlers = resolver.New(st)
	}
	w, err := workspace.Finder{Store: st, Handlers: handlers}.Exactly(ctx, dir)
	if err != nil {
		return nil, err
	}
	return logOf(w), nil
}

func logOf(w *workspace.Workspace) *Log {
	return &Log{store: w.Store(), notes: notes.Of(w.Store().Path()), dir: w.Dir, found: *w}
}

// Within returns the log of one conversation, by its whole ID. "@turn" and "@prompt" then count only its turns.
func (l *Log) Within(conversation string) *Log {
	w := l.workspace()
	w.Follow(conversation)
	return logOf(w)
}

// workspace returns a copy for one call, since a workspace serves one goroutine.
func (l *Log) workspace() *workspace.Workspace { return new(l.found) }
