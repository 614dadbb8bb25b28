package engine_test

import (
	"context"
	"io/fs"
	"os"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/migrations"
)

var formats = engine.Formats{Current: migrations.Current, Version: migrations.Version, Upgrade: migrations.Run}

func TestReadOnlySessionWritesNothingEvenOnceItCould(t *testing.T) {
	if !testkit.Unprivileged(t) {
		return
	}
	d := testkit.TempDir(t)
	e, err := engine.Open(t.Context(), d.Path, afero.NewOsFs(), formats)
	require.NoError(t, err)
	d.Remove("locks")
	d.Chmod(".", 0o500)
	nothing := func(*meta.Tx) error { return nil }

	err = e.Do(t.Context(), func(ctx context.Context, s *engine.Session) error {
		require.True(t, s.ReadOnly())
		release, err := s.LockDir(ctx, "/some/where")
		require.NoError(t, err)
		defer release()

		d.Chmod(".", 0o700)
		require.True(t, s.ReadOnly())
		require.ErrorIs(t, s.DB.Commit(ctx, meta.Batch{}), fs.ErrPermission)
		require.ErrorIs(t, s.Fs.Mkdir(d.At("packs"), 0o700), fs.ErrPermission)
		require.ErrorIs(t, s.Fs.Remove(d.At("reserve")), fs.ErrPermission)
		require.ErrorIs(t, s.Fs.Rename(d.At("reserve"), d.At("other")), fs.ErrPermission)
		_, err = s.Fs.OpenFile(d.At("reserve"), os.O_WRONLY, 0)
		require.ErrorIs(t, err, fs.ErrPermission)
		return s.DB.View(ctx, nothing)
	})
	require.NoError(t, err)

	err = e.Do(t.Context(), func(ctx context.Context, s *engine.Session) error {
		require.False(t, s.ReadOnly())
		return s.DB.Commit(ctx, meta.Batch{})
	})
	require.NoError(t, err)
}
