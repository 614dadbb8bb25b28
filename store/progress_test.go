package store_test

import (
	"context"
	"sync"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

// heldFs keeps a commit from publishing its pack until resume is closed, so
// that a report is sure to come while the call holds its locks.
type heldFs struct {
	afero.Fs
	resume chan struct{}
}

func (h heldFs) Rename(from, to string) error {
	<-h.resume
	return h.Fs.Rename(from, to)
}

func TestCallbackThatNeverReturnsStallsNothing(t *testing.T) {
	called := make(chan struct{})
	f := newFixture(t, store.WithFs(heldFs{afero.NewOsFs(), called}))
	announce := sync.OnceFunc(func() { close(called) })
	ctx := store.ReportProgress(t.Context(), func(store.Progress) {
		announce()
		<-t.Context().Done()
	})

	res, err := f.h.Create(ctx, f.dir.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	require.NoError(t, f.st.Tag(ctx, f.dir.Path, "good", res.ID, store.TagOptions{}))
	require.Equal(t, res.ID, f.resolve("good").ID)
}

func TestCallbackMayWriteToTheSameDirectory(t *testing.T) {
	called := make(chan struct{})
	f := newFixture(t, store.WithFs(heldFs{afero.NewOsFs(), called}))
	inner := make(chan error, 1)
	createInner := sync.OnceFunc(func() {
		close(called)
		_, err := f.h.Create(context.WithoutCancel(t.Context()), f.dir.Path, fsdir.CreateOptions{Message: "inner"})
		inner <- err
	})
	ctx := store.ReportProgress(t.Context(), func(store.Progress) { createInner() })

	_, err := f.h.Create(ctx, f.dir.Path, fsdir.CreateOptions{Message: "outer"})
	require.NoError(t, err)
	require.NoError(t, <-inner)
	require.ElementsMatch(t, []string{"inner", "outer"}, f.messages(store.ListOptions{}))
}

func TestEvenAQuickCallReportsItsPhase(t *testing.T) {
	reports := make(chan store.Progress, 1)
	ctx := store.ReportProgress(t.Context(), func(p store.Progress) {
		select {
		case reports <- p:
		default:
		}
	})

	_, err := newFixture(t).st.List(ctx, store.ListOptions{})
	require.NoError(t, err)
	require.NotEmpty(t, (<-reports).Phase)
}
