package fsdir_test

import (
	"encoding/binary"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

func withAttrs(t *testing.T) *fixture {
	f := onDisk(t)
	if err := unix.Setxattr(f.Path, "user.probe", nil, 0); err != nil {
		t.Skip("this disk has no extended attributes:", err)
	}
	require.NoError(t, unix.Removexattr(f.Path, "user.probe"))
	return f
}

func (f *fixture) setAttr(path, name, value string) {
	require.NoError(f.t, unix.Setxattr(f.At(path), name, []byte(value), 0))
}

// attrs has the mode and all attributes of every path.
func (f *fixture) attrs() map[string]string {
	all := make(map[string]string)
	buf := make([]byte, 4096)
	for path := range f.Tree() {
		all[path] = f.Stat(path).Mode().String()
		n, err := unix.Listxattr(f.At(path), buf)
		require.NoError(f.t, err)
		for name := range strings.FieldsFuncSeq(string(buf[:n]), func(r rune) bool { return r == 0 }) {
			n, err := unix.Getxattr(f.At(path), name, buf)
			require.NoError(f.t, err)
			all[path+" "+name] = string(buf[:n])
		}
	}
	return all
}

// acl lets one more user read, as the kernel codes that.
func acl(user uint32) string {
	const anyone = math.MaxUint32
	b := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][3]uint32{{0x01, 7, anyone}, {0x02, 4, user}, {0x04, 5, anyone}, {0x10, 5, anyone}, {0x20, 0, anyone}} {
		b = binary.LittleEndian.AppendUint32(b, e[0]|e[1]<<16)
		b = binary.LittleEndian.AppendUint32(b, e[2])
	}
	return string(b)
}

func TestAttributesAndACLsComeAndGo(t *testing.T) {
	if !testkit.Unprivileged(t) {
		return
	}
	for name, damage := range map[string]func(f *fixture){
		"with their paths": func(f *fixture) { f.Remove("sub") },
		"alone": func(f *fixture) {
			f.Chmod("sub/read-only", 0o644)
			f.setAttr("sub/read-only", "user.k", "bad")
			f.Chmod("sub/read-only", 0o444)
			f.setAttr("sub", "user.more", "")
			f.setAttr("sub/shared", "system.posix_acl_access", acl(2))
			require.NoError(t, unix.Removexattr(f.Path, "user.k"))
		},
		"under a default ACL": func(f *fixture) {
			f.setAttr(".", "system.posix_acl_default", acl(3))
			f.Remove("sub")
		},
	} {
		f := withAttrs(t)
		f.Write("sub/read-only", "content")
		f.Write("sub/shared", "content")
		f.Write("sub/plain/file", "content")
		for _, path := range []string{".", "sub", "sub/read-only"} {
			f.setAttr(path, "user.k", "binary \x00\xff of "+path)
		}
		f.Chmod("sub/read-only", 0o444)
		f.setAttr("sub/shared", "system.posix_acl_access", acl(1))
		f.setAttr("sub", "system.posix_acl_default", acl(1))
		letClockTick()
		before, cp := f.attrs(), f.save()
		require.True(t, f.unchanged())
		damage(f)
		damaged := f.attrs()
		require.False(t, f.unchanged(), name)

		f.back(cp)
		require.Equal(t, before, f.attrs(), name)
		f.undo()
		require.Equal(t, damaged, f.attrs(), name)
	}
}

func TestSystemsOwnLabelIsNoChangeAndStays(t *testing.T) {
	f := withAttrs(t)
	f.Write("sub/a", "content")
	cp := f.save()
	f.setAttr("sub/a", "user.overlay.origin", "label")
	f.setAttr("sub", "user.overlay.origin", "label")
	labelled := f.attrs()
	require.True(t, f.unchanged())
	require.Empty(t, f.back(cp).Changes)
	require.Equal(t, labelled, f.attrs())
}

// A filesystem behind afero shows no attributes, as format 1 did not.
func TestCheckpointThatKnowsNoAttributesKeepsThoseOnTheDisk(t *testing.T) {
	f := withAttrs(t)
	f.Write("sub/edited", "good")
	f.Write("sub/same", "good")
	blind := fsdir.New(f.st, fsdir.WithFs(struct{ afero.Fs }{afero.NewOsFs()}))
	cp, err := blind.Create(t.Context(), f.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	f.Write("sub/edited", "bad")
	for _, path := range []string{"sub", "sub/edited", "sub/same"} {
		f.setAttr(path, "user.k", "v")
	}
	want, later := f.attrs(), f.create(fsdir.CreateOptions{Rehash: true})
	edit := []fsdir.Change{{Path: "sub/edited", Status: fsdir.Modified, Type: store.TypeFile}}
	compared, err := f.h.Compare(t.Context(), f.Path, cp.ID, fsdir.CompareOptions{})
	require.NoError(t, err)
	require.Equal(t, edit, compared.Changes)

	require.Equal(t, edit, f.back(cp).Changes)
	require.Equal(t, want, f.attrs())
	f.undo()
	_, err = f.h.Merge(t.Context(), f.Path, []fsdir.Branch{{From: later.ID, To: cp.ID}}, fsdir.MergeOptions{})
	require.NoError(t, err)
	require.Equal(t, "good", f.Read("sub/edited"))
	require.Equal(t, want, f.attrs())

	res, err := blind.Fork(t.Context(), later.ID, f.At("../fork"))
	require.NoError(t, err)
	require.Equal(t, []string{"sub", "sub/edited", "sub/same"}, pathsOf(res.Left))
	require.Contains(t, res.Left[0].Reason, "its attribute user.k could not be set")
	require.Equal(t, "bad", f.Read("../fork/sub/edited"))
}

func TestAttributesPastTheirLimitAreNamed(t *testing.T) {
	f := withAttrs(t)
	path, err := os.MkdirTemp("/dev/shm", "ckpt-test-") //nolint:usetesting // ext4 holds only 4 KiB of them
	if err != nil {
		t.Skip("there is no tmpfs:", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(path) })
	f.Path = path
	f.Write("a", "content")
	for _, name := range []string{"user.a", "user.b", "user.c", "user.d", "user.e"} {
		if err := unix.Setxattr(f.At("a"), name, make([]byte, 60<<10), 0); err != nil {
			t.Skip("this tmpfs has no extended attributes:", err)
		}
	}
	require.Equal(t, []string{"these attributes of a are too large or unreadable, and are not saved: user.e"}, f.save().Warnings)
}
