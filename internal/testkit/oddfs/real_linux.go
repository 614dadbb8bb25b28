package oddfs

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/internal/testkit"
)

// Ext4 mounts a new image of a real ext4, of a size such as "8M", made with
// these further arguments to mkfs.ext4.
func Ext4(t testing.TB, size string, args ...string) testkit.Dir {
	t.Helper()
	NeedRoot(t)
	dir := testkit.TempDir(t)
	image := dir.At("../image")
	run(t, "mkfs.ext4", append(args, "-q", "-b", "4096", "-m", "0", image, size)...)
	run(t, "mount", "-t", "ext4", "-o", "loop", image, dir.Path)
	unmountAfter(t, dir)
	return dir
}

// Bind shows a folder at a second path, with a bind mount.
func Bind(t testing.TB, folder testkit.Dir) testkit.Dir {
	t.Helper()
	NeedRoot(t)
	dir := testkit.TempDir(t)
	require.NoError(t, unix.Mount(folder.Path, dir.Path, "", unix.MS_BIND, ""))
	unmountAfter(t, dir)
	return dir
}

// Overlay shows a folder at a second path, and with another device number, as the
// upper layer of an overlayfs.
func Overlay(t testing.TB, upper testkit.Dir) testkit.Dir {
	t.Helper()
	NeedRoot(t)
	dir := testkit.TempDir(t)
	dir.Mkdir("../lower")
	upper.Mkdir("../work")
	options := "lowerdir=" + dir.At("../lower") + ",upperdir=" + upper.Path + ",workdir=" + upper.At("../work")
	require.NoError(t, unix.Mount("overlay", dir.Path, "overlay", 0, options))
	unmountAfter(t, dir)
	return dir
}

func run(t testing.TB, name string, args ...string) {
	t.Helper()
	out, err := exec.Command(name, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// unmountAfter does not wait for a process that a parallel test is starting,
// which may have inherited a descriptor.
func unmountAfter(t testing.TB, dir testkit.Dir) {
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir.Path, unix.MNT_DETACH)) })
}
