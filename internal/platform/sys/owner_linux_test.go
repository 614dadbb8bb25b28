package sys_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/testkit"
)

func TestOnlyASocketWithOneNameIsGivenAway(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	d := testkit.TempDir(t)
	require.NoError(t, os.Chown(d.Path, testkit.Nobody, testkit.Nobody))
	for _, path := range []string{"socket", "../pointed to", "../linked"} {
		require.NoError(t, syscall.Mknod(d.At(path), syscall.S_IFSOCK|0o600, 0))
	}
	d.Write("file", "")
	d.Symlink("../pointed to", "symlink")
	require.NoError(t, os.Link(d.At("../linked"), d.At("hard link")))
	folder, err := sys.OpenDir(d.Path)
	require.NoError(t, err)
	defer folder.Close()

	folder.GiveSocket("missing")
	for name, want := range map[string]uint32{"socket": testkit.Nobody, "file": 0, "symlink": 0, "hard link": 0} {
		folder.GiveSocket(name)
		var st syscall.Stat_t
		require.NoError(t, syscall.Stat(d.At(name), &st))
		require.Equal(t, want, st.Uid, name)
	}
}
