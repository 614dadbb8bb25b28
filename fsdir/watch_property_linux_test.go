package fsdir_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ckpt/ckpt/fsdir"
)

// churn does random things. Any of them may fail, as for a careless script.
type churn struct {
	*watched
	edits int
}

var (
	churnName = rapid.SampledFrom([]string{"a", "b", "c", "skip"})
	churnPath = rapid.Map(rapid.SliceOfN(churnName, 1, 4), func(names []string) string { return path.Join(names...) })
)

// existing picks an entry below the top folder.
func (c *churn) existing(t *rapid.T) string {
	all := []string{"a"}
	require.NoError(t, fs.WalkDir(os.DirFS(c.Path), ".", func(p string, _ fs.DirEntry, err error) error {
		if p != "." {
			all = append(all, p)
		}
		return err
	}))
	return c.At(rapid.SampledFrom(all).Draw(t, "existing"))
}

func (c *churn) fresh(t *rapid.T) string {
	p := c.At(churnPath.Draw(t, "path"))
	_ = os.MkdirAll(filepath.Dir(p), 0o755)
	return p
}

func (c *churn) write(p string) {
	c.edits++
	_ = os.WriteFile(p, fmt.Appendf(nil, "%06d", c.edits), 0o644)
}

func (c *churn) step(t *rapid.T) {
	switch rapid.IntRange(0, 15).Draw(t, "kind") {
	case 0, 1, 2:
		c.write(c.fresh(t))
	case 3, 4:
		c.write(c.existing(t))
	case 5:
		_ = os.RemoveAll(c.existing(t))
	case 6, 7:
		_ = syscall.Rename(c.existing(t), c.fresh(t))
	case 8:
		_ = unix.Renameat2(unix.AT_FDCWD, c.existing(t), unix.AT_FDCWD, c.existing(t), unix.RENAME_EXCHANGE)
	case 9:
		_ = os.Chmod(c.existing(t), rapid.SampledFrom([]fs.FileMode{0o700, 0o755}).Draw(t, "mode"))
	case 10:
		_ = os.Symlink("nowhere/at/all", c.fresh(t))
	case 11:
		_ = os.Chtimes(c.existing(t), time.Time{}, time.Unix(int64(c.edits), 1))
	case 12:
		rules := rapid.SampledFrom([]string{"", "skip\n", "c/\n", "[bad\n"}).Draw(t, "rules")
		_ = os.WriteFile(filepath.Join(filepath.Dir(c.existing(t)), ".ckptignore"), []byte(rules), 0o644)
	case 13:
		_ = os.WriteFile(filepath.Join(c.existing(t), "CACHEDIR.TAG"), []byte(cacheTag), 0o644)
	case 14:
		// Out of the directory, changed there, and back.
		if away := c.At(fmt.Sprint("../away", c.edits)); !c.linked(t) && syscall.Rename(c.existing(t), away) == nil {
			c.write(away)
			c.write(filepath.Join(away, "a"))
			_ = syscall.Rename(away, c.fresh(t))
		}
	case 15:
		// Only at the top: a link where no watch is yet is one of the stated limits.
		to := c.At(fmt.Sprint("link", c.edits))
		if os.Link(c.existing(t), to) == nil {
			c.write(to)
		}
	}
}

// linked reports whether any file has several names.
func (c *churn) linked(t *rapid.T) (found bool) {
	require.NoError(t, filepath.Walk(c.Path, func(_ string, info fs.FileInfo, err error) error {
		found = found || err == nil && !info.IsDir() && info.Sys().(*syscall.Stat_t).Nlink > 1
		return err
	}))
	return found
}

func TestWatchedCheckpointHasTheTreeOfAFullScan(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		w := newWatched(t)
		defer w.stop()
		c := &churn{watched: w}
		for range 8 {
			for range rapid.SampledFrom([]int{1, 1, 3, 40}).Draw(r, "burst") {
				c.step(r)
			}
			switch rapid.IntRange(0, 7).Draw(r, "then") {
			case 0:
				w.status()
			case 1:
				w.rollback(fsdir.CreateResult{Checkpoint: w.head()}, fsdir.RollbackOptions{})
			case 2:
				w.agrees(r)
			default:
				age()
				w.agrees(r)
			}
		}
	})
}
