// Package notes keeps the small files in which hooks and turns remember things between two calls. The
// files lie outside the database, so that they can tell of its failure. They are never synced: losing
// one loses no checkpoint.
package notes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/lock"
)

// Book is the folder of a store's notes.
type Book string

// Of returns the book of the store at a path.
func Of(store string) Book { return Book(layout.Store(store).Hooks()) }

// Path returns the file for one kind of note about an owner, which is a directory or a conversation.
func (b Book) Path(owner, kind string) string { return b.Shared(Digest(owner) + "." + kind) }

// Shared returns the file for a note about the whole store.
func (b Book) Shared(name string) string { return slash.Join(string(b), name) }

// Digest returns a short name for some texts, from which they cannot be read.
func Digest(parts ...string) string { return object.Sum([]byte(strings.Join(parts, "\x00"))).String() }

// Read returns the zero value for a note that is missing or torn.
func Read[V any](path string) (v V) {
	data, _ := vfs.Owner.ReadFile(path)
	_ = json.Unmarshal(data, &v)
	return v
}

// Write replaces a note whole, or leaves it as it was.
func Write[V any](path string, v V) {
	data, _ := json.Marshal(v)
	temp := path + "." + rand.Text()
	_ = vfs.Owner.MkdirAll(slash.Dir(path), 0o700)
	if afero.WriteFile(vfs.Owner, temp, data, 0o600) != nil || vfs.Owner.Rename(temp, path) != nil {
		Remove(temp)
	}
}

// Remove forgets a note.
func Remove(path string) { _ = vfs.Owner.Remove(path) }

// Age returns how long ago a note was last written or touched.
func Age(path string) (age time.Duration, exists bool) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, false
	}
	return time.Since(info.ModTime()).Abs(), true
}

// Queue puts the events of one directory in a row, so that each knows the others.
func (b Book) Queue(ctx context.Context, dir string) (lock.Release, error) {
	if err := vfs.Owner.MkdirAll(string(b), 0o700); err != nil {
		return nil, err
	}
	path := b.Path(dir, "lock")
	release, err := lock.Acquire(ctx, path, lock.Exclusive)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	_ = vfs.Owner.Chtimes(path, now, now)
	return release, nil
}

// Holding returns for how long an event has been at the head of a directory's queue, if any is.
func (b Book) Holding(dir string) (held time.Duration, busy bool) {
	path := b.Path(dir, "lock")
	if !lock.Busy(path) {
		return 0, false
	}
	return Age(path)
}

// State is the kind of note that has a directory's open calls, by which a revert knows that one of them has removed the directory.
const State = "state"

// Totals is the kind of note that has what each of a directory's turns has changed, in numbers.
const Totals = "totals"

// Unrecorded is the kind of note that has the time of a directory's last event of which not even a gap could be put on record.
const Unrecorded = "unrecorded"

// Tidy removes the notes of the directories that are gone, and of every owner of whom nothing has been noted for a month.
// The State of a directory that is gone stays for a week.
func (b Book) Tidy(gone []string) {
	const week, month = 7 * 24 * time.Hour, 30 * 24 * time.Hour
	isGone := make(map[string]bool)
	for _, dir := range gone {
		isGone[Digest(dir)] = true
	}
	files, _ := vfs.Owner.ReadDir(string(b))
	isRecent := make(map[string]bool)
	for _, file := range files {
		owner, _, hasOwner := strings.Cut(file.Name(), ".")
		age, _ := Age(b.Shared(file.Name()))
		isRecent[owner] = isRecent[owner] || age < month || !hasOwner
	}
	for _, file := range files {
		path := b.Shared(file.Name())
		owner, kind, _ := strings.Cut(file.Name(), ".")
		age, _ := Age(path)
		if !isRecent[owner] || isGone[owner] && (kind != State || age > week) {
			Remove(path)
		}
	}
}
