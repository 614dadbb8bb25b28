package watch

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
)

const (
	// protocol seals both messages, so that another version's never pass.
	protocol = "ckpt watch 2"
	// patience is how long a watcher may take before a full scan is the better bet.
	patience = 250 * time.Millisecond
)

// name returns the file name of a directory's lock, and the stem of its socket's.
func name(dir string) string { return object.Sum([]byte(dir)).String() }

// socket returns the address of a directory's watcher. It goes through an open folder,
// so that it fits the limit on addresses however long the store's path is.
func socket(watchers sys.Dir, dir string) string { return watchers.Path() + "/" + name(dir) + ".sock" }

// Ask returns what has changed in dir since a token, which may be empty. It
// returns nil unless a watcher of that very directory answers in time.
func Ask(ctx context.Context, store layout.Store, fsys afero.Fs, dir, since string) *Report {
	watchers, err := sys.OpenDir(store.Watchers())
	if err != nil {
		return nil
	}
	defer watchers.Close()
	if _, err := os.Lstat(socket(watchers, dir)); err != nil {
		return nil
	}
	// Some writes, such as native AIO, make no event until their file is closed. A file
	// is either on this list, or was closed in time for the answer to tell of that.
	open := openIn(fsys, dir)
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket(watchers, dir))
	if err != nil {
		return nil
	}
	defer conn.Close()
	// A mount makes no event, so a token holds only for the mounts that it was given under.
	mounts, err := sys.Mounts()
	if err != nil {
		return nil
	}
	view := object.Sum(mounts).String()
	since, ok := strings.CutPrefix(since, view)
	if !ok {
		since = ""
	}
	send(conn.(*net.UnixConn), wire.AppendString(wire.AppendString(nil, identify(fsys, dir)), since))
	report := readReport(receive(conn))
	if report == nil {
		return nil
	}
	report.Token = view + report.Token
	for _, path := range open {
		report.suspect(path)
	}
	return report
}

// openIn returns the files of dir that are open for writing, by whichever way.
func openIn(fsys afero.Fs, dir string) (paths []string) {
	var root sys.Stat
	if info, err := fsys.Stat(dir); err == nil {
		sys.Enrich(&root, info)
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

// send reports no failure: the other side then receives nothing.
func send(conn *net.UnixConn, message []byte) {
	_ = conn.SetWriteDeadline(time.Now().Add(patience))
	_, _ = conn.Write(wire.Seal([]byte(protocol), message))
	_ = conn.CloseWrite()
}

// receive returns an empty reader for a message that is late, torn or foreign.
func receive(conn net.Conn) *wire.Reader {
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	sealed, _ := io.ReadAll(conn)
	message, _ := wire.Unseal([]byte(protocol), sealed)
	return new(wire.NewReader(string(message)))
}
