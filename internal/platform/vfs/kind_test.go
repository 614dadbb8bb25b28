package vfs_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRemoveRefusesAFolder(t *testing.T) {
	onEach(t, func(t *testing.T, s subject) {
		s.Mkdir("empty")
		require.Error(t, s.root.Remove("sub"))
		require.Error(t, s.root.Remove("empty"))
		require.Equal(t, "inner", s.Read("sub/inner"))
	})
}

func TestChmodDoesNotReachThroughASymlink(t *testing.T) {
	onEach(t, func(t *testing.T, s subject) {
		if !s.symlinks {
			t.Skip("no symlinks")
		}
		s.Symlink("file", "link")
		before := s.Tree()
		_ = s.root.Chmod("link", 0o777) // refusing is as good as skipping
		require.Equal(t, before, s.Tree())
	})
}
