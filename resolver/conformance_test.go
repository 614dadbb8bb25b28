package resolver_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// subject is a handler, and a git checkout with one checkpoint.
type subject struct {
	testkit.Dir
	resolver.Handler
	ref   string
	st    *store.Store
	saved testkit.Tree
	cp    fsdir.CreateResult
}

// conformance is what every handler must do.
var conformance = map[string]func(t *testing.T, s subject){
	"rollback is exact, and undo takes it back": func(t *testing.T, s subject) {
		s.Write("tracked", "edit")
		s.Chmod("untracked", 0o600)
		s.Remove("sub")
		s.Write("new/junk", "junk")
		damaged := s.Tree()
		res, err := s.Rollback(t.Context(), s.Path, s.cp.ID, fsdir.RollbackOptions{})
		require.NoError(t, err)
		require.Empty(t, res.Left)
		require.Equal(t, s.saved, s.Tree())
		_, err = s.Undo(t.Context(), s.Path, fsdir.UndoOptions{})
		require.NoError(t, err)
		require.Equal(t, damaged, s.Tree())
	},
	"a rollback of paths keeps the others": func(t *testing.T, s subject) {
		s.Write("tracked", "edit")
		s.Write("untracked", "edit")
		_, err := s.Rollback(t.Context(), s.Path, s.cp.ID, fsdir.RollbackOptions{Paths: []string{"tracked"}})
		require.NoError(t, err)
		require.Equal(t, "good edit", s.Read("tracked")+" "+s.Read("untracked"))
	},
	"a removed directory is made again": func(t *testing.T, s subject) {
		s.Remove(".")
		_, err := s.Rollback(t.Context(), s.Path, s.cp.ID, fsdir.RollbackOptions{Paths: []string{"tracked"}})
		require.NoError(t, err)
		require.Equal(t, "good", s.Read("tracked"))
	},
	"a change is seen, and no change is not": func(t *testing.T, s subject) {
		again, err := s.Create(t.Context(), s.Path, fsdir.CreateOptions{IfChanged: true})
		require.NoError(t, err)
		require.True(t, again.Unchanged)
		s.Write("new", "1")
		found, err := s.Compare(t.Context(), s.Path, s.cp.ID, fsdir.CompareOptions{})
		require.NoError(t, err)
		require.Equal(t, []fsdir.Change{{Path: "new", Status: fsdir.Added, Type: store.TypeFile}}, found.Changes)
	},
	"work in a fork can be merged": func(t *testing.T, s subject) {
		fork := s.Sub("../fork")
		_, err := s.Fork(t.Context(), s.cp.ID, fork.Path)
		require.NoError(t, err)
		fork.Write("tracked", fork.Read("tracked")+" work")
		result, err := fsdir.New(s.st).Create(t.Context(), fork.Path, fsdir.CreateOptions{})
		require.NoError(t, err)
		_, err = s.Merge(t.Context(), s.Path, []fsdir.Branch{{From: s.cp.ID, To: result.ID}}, fsdir.MergeOptions{})
		require.NoError(t, err)
		require.Equal(t, "good work", s.Read("tracked"))
	},
	"the directory remembers it": func(t *testing.T, s subject) {
		at, err := fsdir.New(s.st).Locate(t.Context(), s.At("sub"), fsdir.LocateOptions{})
		require.NoError(t, err)
		require.Equal(t, []string{s.ref, s.ref, "main"}, []string{at.Handler, s.cp.Handler, s.cp.Branch})
	},
	"instances share one truth": func(t *testing.T, s subject) {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				other, err := resolver.New(s.st).Resolve(t.Context(), s.ref)
				assert.NoError(t, err)
				cp, err := other.Create(t.Context(), s.Path, fsdir.CreateOptions{})
				assert.NoError(t, err)
				assert.NoError(t, s.Discard(t.Context(), s.Path, cp.ID))
				_, err = other.Rollback(t.Context(), s.Path, cp.ID, fsdir.RollbackOptions{})
				assert.ErrorIs(t, err, store.ErrNotFound)
			})
		}
		wg.Wait()
	},
}

func TestEveryHandlerConforms(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	for _, ref := range resolver.New(nil).Names() {
		for name, test := range conformance {
			t.Run(fmt.Sprint(ref, "/", name), func(t *testing.T) { test(t, newSubject(t, ref)) })
		}
	}
}

func newSubject(t *testing.T, ref string) subject {
	s := subject{Dir: testkit.TempDir(t), ref: ref}
	s.Git("init")
	s.Write("tracked", "good")
	s.Git("add", ".")
	s.Git("commit", "-m", "first")
	s.Write("untracked", "good")
	s.Mkdir("sub/empty")
	s.Symlink("../tracked", "sub/link")

	var err error
	s.st, err = store.Open(s.At("../store"))
	require.NoError(t, err)
	s.Handler, err = resolver.New(s.st).Resolve(t.Context(), ref)
	require.NoError(t, err)
	s.saved = s.Tree()
	s.cp, err = s.Create(t.Context(), s.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	return s
}
