package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

var syncCall = regexp.MustCompile(`(?m)^\d+ +(\w+)\(`)

// BenchmarkSyncs counts the calls that wait for the disk.
func BenchmarkSyncs(b *testing.B) {
	if _, err := exec.LookPath("strace"); err != nil {
		b.Skip("install strace")
	}
	w := newWorkspace(b, goTree(b))
	ckpt.setUp(w)
	files, log := filesOf(b, w.dir), filepath.Join(b.TempDir(), "log")
	t := newTable(b, "syncs", "of a file or folder", "of the filesystem")
	count := func(name string, args ...string) {
		w.run("strace", append([]string{"-f", "--seccomp-bpf", "-o", log, "-e", "trace=fsync,fdatasync,syncfs", *ckptBinary}, args...)...)
		trace, err := os.ReadFile(log)
		require.NoError(b, err)
		calls := make(map[string]int)
		for _, call := range syncCall.FindAllStringSubmatch(string(trace), -1) {
			calls[call[1]]++
		}
		t.print(name, strconv.Itoa(calls["fsync"]+calls["fdatasync"]), strconv.Itoa(calls["syncfs"]))
	}
	count("making the store", "list")
	count("first checkpoint", "create")
	count("create --if-changed, unchanged", "create", "--if-changed")
	w.edit(files, 0)
	count("status", "status")
	count("checkpoint, 10 files edited", "create")
	w.edit(files, 1)
	count("rollback of 10 edited files", "rollback")
	count("undo", "undo")
	w.run("sh", "-c", "rm -rf -- *")
	count("rollback after rm -rf *", "rollback")
}
