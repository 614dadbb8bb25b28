package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/local"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/lock"
)

// The kinds of visit, each of which begins with the watcher's card, and then its kind as a message.
const (
	askChanges = "changes"
	askState   = "state"
	askToEnd   = "end"
)

// Trust is how far a scan believes a watcher.
type Trust uint8

const (
	// IfChosen believes only one that somebody has chosen to start, and only if it has no doubts.
	IfChosen Trust = iota
	// Never only fetches a token for the next scan.
	Never
	// ForAStep believes any, and takes it that no file has changed through a name that is gone
	// again, or through one that is still open with no event. It is for a scan that a full one will soon follow.
	ForAStep
)

// lockFile is held by a watcher that was chosen.
func lockFile(store layout.Store, dir string) string {
	return slash.Join(store.Watchers(), object.Sum([]byte(dir)).String())
}

// visit begins a visit. A program that is no watcher of this store is told nothing, and gives a strangerError.
func visit(store layout.Store, dir, kind string) (*local.Conn, error) {
	info, err := os.Stat(string(store))
	if err != nil {
		return nil, err
	}
	name := local.NameOf(info, dir)
	conn, err := local.Dial(name)
	if err != nil {
		return nil, err
	}
	if !conn.Greet(local.CardPath(store.Watchers(), name)) {
		conn.Close()
		return nil, strangerError{conn.Peer}
	}
	_ = conn.Send([]byte(kind)) // or else no answer comes
	return conn, nil
}

// strangerError names the process that listens in a watcher's place.
type strangerError struct{ pid int }

func (strangerError) Error() string {
	return "it has the watcher's socket, but has not shown that it is a watcher"
}

// Ask returns what has changed in dir since a token, which may be empty. It returns nil if dir has no watcher.
// One that does not answer in time for that very directory has an empty report.
func Ask(store layout.Store, fsys afero.Fs, dir, since string, trust Trust) *Report {
	// Some writes, such as native AIO, make no event until their file is closed. A file
	// is either on this list, or was closed in time for the answer to tell of that.
	var open []string
	if trust == IfChosen && vfs.Exists(afero.NewOsFs(), lockFile(store, dir)) {
		open = openIn(fsys, dir)
	} else if trust == IfChosen {
		trust = Never
	}
	conn, err := visit(store, dir, askChanges)
	if _, taken := errors.AsType[strangerError](err); taken {
		return new(Report) // a watcher that was started now could not have the name
	}
	if err != nil {
		return nil
	}
	defer conn.Close()
	// A mount makes no event, so a token holds only for the mounts that it was given under.
	mounts, err := sys.MountsAround(dir)
	if err != nil {
		return new(Report)
	}
	view := object.Sum(mounts).String()
	since, ok := strings.CutPrefix(since, view)
	if !ok {
		since = ""
	}
	_ = conn.Send(wire.AppendString(wire.AppendString([]byte{byte(trust)}, identify(fsys, dir)), since))
	answer, err := conn.Receive()
	report := readReport(new(wire.NewReader(string(answer))))
	if err != nil || report == nil {
		return new(Report)
	}
	report.Token = view + report.Token
	for _, path := range open {
		report.suspect(path)
	}
	return report
}

// State is what a watcher says of itself.
type State struct {
	PID int `json:"pid"`
	// Automatic says that a hook has started it.
	Automatic bool `json:"automatic"`
	// Folders counts those that it watches.
	Folders int `json:"folders"`
	// Trouble is why it watches none.
	Trouble string `json:"trouble,omitempty"`
}

// Find returns the state of a directory's watcher, or nil if it has none.
func Find(store layout.Store, dir string) *State {
	conn, err := visit(store, dir, askState)
	if stranger, taken := errors.AsType[strangerError](err); taken {
		return &State{PID: stranger.pid, Trouble: stranger.Error()}
	}
	if err != nil {
		return nil
	}
	defer conn.Close()
	var state State
	if answer, err := conn.Receive(); err != nil || json.Unmarshal(answer, &state) != nil {
		state.Trouble = "it does not answer"
		state.Automatic = !lock.Held(lockFile(store, dir))
	}
	state.PID = conn.Peer
	return &state
}

// Wake has a directory's watcher go on if it is stopped, and reports whether it was.
func Wake(store layout.Store, dir string) bool {
	conn, err := visit(store, dir, askState)
	if err != nil {
		return false
	}
	defer conn.Close()
	return conn.Wake()
}

// WakeAllUntil has each of the store's watchers go on whenever it is stopped, from a moment after this call until ctx ends. One
// that is stopped in a transaction would hold up the hooks of every directory.
func WakeAllUntil(ctx context.Context, store layout.Store) {
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		cards, _ := vfs.Owner.ReadDir(store.Watchers())
		for _, card := range cards {
			if card.Type().IsRegular() {
				local.WakeOwnerOf(slash.Join(store.Watchers(), card.Name()))
			}
		}
	}
}

// openIn returns the files of dir that are open for writing, by whichever way.
func openIn(fsys afero.Fs, dir string) (paths []string) {
	var root sys.Stat
	if info, err := fsys.Stat(dir); err == nil {
		root = vfs.StatOf(dir, info)
	}
	for _, file := range sys.OpenForWriting() {
		path, inside := vfs.Within(dir, file.Path)
		if !inside && file.Dev == root.Dev { // any other may lie on a mount that hangs
			path, inside = vfs.Inside(fsys, dir, file.Path)
		}
		if inside {
			paths = append(paths, path)
		}
	}
	return paths
}

// identify tells a folder from any other that has had its path. It is empty for
// one that cannot be watched.
func identify(fsys afero.Fs, dir string) string {
	root, err := vfs.Open(fsys, dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	return identity(root)
}

func identity(root vfs.Dir) string {
	st, err := root.Lstat(vfs.Root)
	if err != nil || !root.LocalClock() {
		return ""
	}
	return fmt.Sprint(st.Dev, st.Ino, " ", root.Identity())
}

// CanWatch reports whether dir is on a local disk.
func CanWatch(fsys afero.Fs, dir string) bool { return identify(fsys, dir) != "" }

// AreOff reports whether the user has asked that hooks neither start a watcher, nor believe one that a hook has started.
func AreOff() bool { return os.Getenv("CKPT_WATCH") == "0" }

// End has a directory's watcher end if a hook has started it, and reports whether there was such a one.
func End(store layout.Store, dir string) bool {
	if state := Find(store, dir); state == nil || !state.Automatic {
		return false
	}
	conn, err := visit(store, dir, askToEnd)
	if err == nil {
		conn.Wake()
		conn.Close()
	}
	return err == nil
}
