package bench

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var ckptBinary = flag.String("ckpt", "", "the ckpt binary to measure")

// workspace is one tool's own copy of a tree, and its store beside it.
type workspace struct {
	b          *testing.B
	dir, store string
	env        []string
	peak       int64 // the most memory that a command has used, in bytes
}

func newWorkspace(b *testing.B, tree string) *workspace {
	home := b.TempDir()
	w := &workspace{b: b, dir: home, store: filepath.Join(home, "store"), env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}}
	w.run("cp", "-a", tree, "tree")
	w.dir = filepath.Join(home, "tree")
	w.peak = 0
	return w
}

// run runs a whole process in the tree, and returns what it printed.
func (w *workspace) run(name string, args ...string) string {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(w.b.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = w.dir, w.env, &stderr
	out, err := cmd.Output()
	require.NoError(w.b, err, "%s %v: %s%s", name, args, out, &stderr)
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	w.peak = max(w.peak, peak)
	return strings.TrimSpace(string(out))
}

// tool is a way to checkpoint a workspace and to roll it back.
type tool struct {
	name       string
	setUp      func(w *workspace) // an empty store; not timed
	checkpoint func(w *workspace) (id string)
	rollback   func(w *workspace, id string)
}

var ckpt = tool{
	name:       "ckpt",
	setUp:      func(w *workspace) { w.env = append(w.env, "CKPT_STORE="+w.store) },
	checkpoint: func(w *workspace) string { return w.run(*ckptBinary, "create") },
	rollback:   func(w *workspace, id string) { w.run(*ckptBinary, "rollback", id) },
}

// git is a hidden repository, as coding agents keep one.
var git = tool{
	name: "git",
	setUp: func(w *workspace) {
		w.env = append(w.env, "GIT_DIR="+w.store, "GIT_WORK_TREE="+w.dir, "GIT_CONFIG_NOSYSTEM=1")
		w.run("git", "init", "--quiet")
		w.run("git", "config", "core.untrackedCache", "true")
	},
	checkpoint: func(w *workspace) string {
		w.run("git", "add", "-A")
		return w.run("git", "write-tree")
	},
	rollback: func(w *workspace, id string) {
		w.run("git", "add", "-A")
		w.run("git", "read-tree", "--reset", "-u", id)
	},
}
