package git_test

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/worktree/git"
)

func TestIndexIsReadAsGitListsIt(t *testing.T) {
	for _, setUp := range [][]string{{"--index-version", "2"}, {"--index-version", "4"}, {"--split-index"}} {
		dir := testkit.TempDir(t)
		dir.Git("init")
		// Long names make version 4 drop over 127 bytes, and many make a bitmap have runs.
		for i := range 200 {
			dir.Write(fmt.Sprintf("%s/%d", strings.Repeat("abc"[i%3:][:1], 150), i), fmt.Sprint(i))
		}
		dir.Git("add", ".")
		dir.Git("config", "splitIndex.maxPercentChange", "100")
		dir.Git(append([]string{"update-index"}, setUp...)...)
		dir.Git("rm", "-rq", "--cached", strings.Repeat("a", 150), strings.Repeat("b", 150))
		dir.Write(strings.Repeat("c", 150)+"/2", "edited")
		dir.Write("new", "")
		dir.Git("add", strings.Repeat("c", 150), "new")
		tree := strings.TrimSpace(dir.Git("write-tree"))

		data := []byte(dir.Read(".git/index"))
		shared := func(name string) ([]byte, error) { return os.ReadFile(dir.At(".git/" + name)) }
		index, err := git.ReadIndex(data, 20, shared)
		require.NoError(t, err)
		var listed string
		for _, e := range index.Entries {
			listed += fmt.Sprintf("%o %x 0\t%s\n", e.Mode, e.Object, e.Path)
		}
		require.Equal(t, dir.Git("ls-files", "--stage"), listed)
		require.Equal(t, tree, hex.EncodeToString([]byte(index.Trees[0])))

		for cut := 0; cut < len(data); cut += 37 {
			if short, err := git.ReadIndex(data[:cut], 20, shared); err == nil {
				require.NotEqual(t, index, short)
			}
		}
		for _, lost := range []error{nil, fs.ErrNotExist} {
			_, err = git.ReadIndex(data, 20, func(string) ([]byte, error) { return nil, lost })
			require.Equal(t, len(setUp) == 1, err != nil)
		}
	}
}
