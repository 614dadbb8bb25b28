// Package watch tells a scan which folders of a directory have changed, so that
// it need not enter the others.
//
// A watcher is only ever a shortcut. It answers on a socket in the store, after
// it has read every event that the kernel queued before the question. Whenever
// it may have missed something it says so, and if it says nothing at all, the
// scan is a full one.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/lock"
)

const (
	// No event tells of the directory itself being replaced, so it is looked at this often.
	checkEvery = time.Second
	retryEvery = time.Minute // at the limit of watches
)

// ErrWatched means that the directory has a watcher already.
var ErrWatched = errors.New("another 'ckpt watch' is running there")

// Watcher watches one directory, for the users of one store.
type Watcher struct {
	lockFile string
	release  lock.Release
	watchers sys.Dir
	listener *net.UnixListener // nil on a system without inotify
	stirs    chan struct{}
	workers  sync.WaitGroup

	mu      sync.Mutex
	tree    tree
	planted time.Time
	closed  bool
}

// Start returns a watcher of the directory at a canonical path, which the caller
// must close. It may be unable to watch: see State.
func Start(store layout.Store, dir string) (*Watcher, error) {
	storeInfo, err := os.Stat(string(store))
	if err != nil {
		return nil, err
	}
	w := &Watcher{lockFile: filepath.Join(store.Watchers(), name(dir)), stirs: make(chan struct{}, 1)}
	release, held, err := lock.Token(w.lockFile)
	if err != nil || !held {
		return nil, cmp.Or(err, ErrWatched)
	}
	w.release = release
	w.tree = tree{dir: dir, clock: 1, folders: make(map[string]*folder), watches: make(map[int]*folder)}
	w.tree.store = storeInfo
	w.tree.notifier, err = sys.NewNotifier()
	if err != nil {
		w.tree.failure = fmt.Errorf("inotify cannot be used: %w", err)
		return w, nil
	}
	w.plant()
	if err := w.listen(store); err != nil {
		w.tree.notifier.Close()
		release()
		return nil, err
	}
	w.workers.Go(w.follow)
	w.workers.Go(w.serve)
	return w, nil
}

func (w *Watcher) listen(store layout.Store) (err error) {
	w.watchers, err = sys.OpenDir(store.Watchers())
	if err != nil {
		return err
	}
	address := &net.UnixAddr{Net: "unix", Name: socket(w.watchers, w.tree.dir)}
	_ = os.Remove(address.Name) // a dead watcher's
	w.listener, err = net.ListenUnix("unix", address)
	if err != nil {
		w.watchers.Close()
		return fmt.Errorf("make a socket in %s: %w", store.Watchers(), vfs.Cause(err))
	}
	w.watchers.GiveSocket(filepath.Base(address.Name))
	return nil
}

// Close stops the watcher.
func (w *Watcher) Close() {
	if w.listener != nil {
		_ = w.listener.Close()
		w.mu.Lock()
		w.closed = true
		w.mu.Unlock()
		w.tree.notifier.Close()
		w.workers.Wait()
		w.watchers.Close()
	}
	w.release()
}

// State returns how many folders are watched, or else why none is.
func (w *Watcher) State() (folders int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.tree.watches), w.tree.failure
}

// update calls fn with the tree, unless the watcher is closed.
func (w *Watcher) update(fn func(*tree)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || w.listener == nil {
		return
	}
	fn(&w.tree)
	if w.tree.stirred {
		w.tree.stirred = false
		select {
		case w.stirs <- struct{}{}:
		default:
		}
	}
}

func (w *Watcher) plant() {
	w.planted = time.Now()
	w.tree.plant()
}

func (w *Watcher) follow() {
	for more := false; more || w.tree.notifier.Wait() == nil; {
		more = false
		w.update(func(t *tree) {
			t.catchUp()
			more = len(t.doubts.open) > 0
		})
	}
}

func (w *Watcher) serve() {
	for {
		conn, err := w.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, for now
			time.Sleep(patience)
			continue
		}
		w.answer(conn)
		_ = conn.Close()
	}
}

func (w *Watcher) answer(conn *net.UnixConn) {
	question := receive(conn)
	root := question.Text()
	since := question.Text()
	var report []byte
	w.update(func(t *tree) {
		w.checkRoot()
		t.catchUp()
		if root != "" && root == t.identity && question.Err() == nil {
			report = t.appendReport(nil, since)
		}
	})
	send(conn, report)
}

// checkRoot starts afresh if another directory has taken the path, or if it is
// time to try again.
func (w *Watcher) checkRoot() {
	t := &w.tree
	if errors.Is(t.failure, errLimit) && time.Since(w.planted) < retryEvery {
		return
	}
	if now := identify(afero.NewOsFs(), t.dir); now != t.identity {
		w.plant()
	}
}

// Options adjusts [Watcher.Run].
type Options struct {
	// OnQuiet is called, unless Quiet is zero, once changes have paused for that long.
	// If it fails, it is called again after as long, and no sooner than in a second.
	Quiet   time.Duration
	OnQuiet func() error
	// Unable is told each time that the watcher loses its sight, and why.
	Unable func(error)
}

// Run keeps the watcher up to date until ctx ends, or the store is removed.
func (w *Watcher) Run(ctx context.Context, opts Options) error {
	const longestBurst = 30 // times Quiet: a log that never rests must not put off a save for ever
	check := time.NewTicker(checkEvery)
	settled := time.NewTimer(0)
	defer check.Stop()
	defer settled.Stop()
	settled.Stop()
	var first time.Time // of the changes since OnQuiet
	_, unable := w.State()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-settled.C:
			first = (time.Time{})
			if opts.OnQuiet() != nil {
				settled.Reset(max(opts.Quiet, checkEvery))
			}
			continue
		case <-w.stirs:
		case <-check.C:
			if _, err := os.Stat(w.lockFile); vfs.Gone(err) {
				return fmt.Errorf("%s was removed", filepath.Dir(w.lockFile))
			}
			w.update(func(*tree) { w.checkRoot() })
			_, err := w.State()
			if err != nil && unable == nil {
				opts.Unable(err)
			}
			// While the directory cannot be watched, every tick counts as a change.
			unable = err
			if err == nil || !first.IsZero() {
				continue
			}
		}
		first = cmp.Or(first, time.Now())
		if opts.Quiet > 0 {
			settled.Reset(min(opts.Quiet, time.Until(first.Add(longestBurst*opts.Quiet))))
		}
	}
}
