package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

func TestKillingOneOfManyProcessesHarmsNoOther(t *testing.T) {
	t.Parallel()
	const processes, checkpoints = 8, 64
	h := newHarness(t)

	// The first eight also race to make the store.
	var started []*process
	var acknowledged []string
	victim := -1
	for i := range checkpoints + processes {
		if done := i - processes; done >= 0 {
			doomed := victim < 0 && done >= checkpoints/4
			if doomed {
				// The oldest is the likeliest to hold the locks that the rest wait for.
				started[done].signal(os.Kill)
			}
			out := started[done].wait()
			if doomed && out.code == -1 {
				victim = done
			} else {
				require.Zero(t, out.code, out.stderr)
				acknowledged = append(acknowledged, strings.TrimSpace(out.stdout))
			}
		}
		if i >= checkpoints {
			continue
		}
		// Files come by rename, so that none changes while it is read.
		h.dir.Write("../next", fmt.Sprint(i))
		require.NoError(t, os.Rename(h.dir.At("../next"), h.dir.At(fmt.Sprint("file", i))))
		started = append(started, h.start("create"))
	}

	listed := h.list()
	require.Len(t, acknowledged, checkpoints-1)
	require.LessOrEqual(t, len(listed), checkpoints)
	var ids []string
	for i, cp := range listed {
		ids = append(ids, cp.ID.String())
		require.EqualValues(t, len(listed)-i, cp.Number)
		if i > 0 {
			require.Equal(t, cp.ID, listed[i-1].Parent)
		}
	}
	require.Subset(t, ids, acknowledged)
	require.Empty(t, append(h.heldLocks("*"), h.heldLocks("dirs/*")...))

	whole := h.dir.Tree()
	h.exits(0, "rollback", "1")
	h.exits(0, "rollback", ids[0])
	require.Equal(t, whole, h.dir.Tree())
}

func TestCommandAndOpenLibrarySeeEachOtherAtOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	st, err := store.Open(h.store.Path)
	require.NoError(t, err)
	defer st.Close()
	handler := fsdir.New(st)

	h.dir.Write("a", "by the library")
	ofLibrary, err := handler.Create(h.ctx, h.dir.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	require.Equal(t, ofLibrary.ID, h.list()[0].ID)

	h.dir.Write("a", "by the command")
	ofCommand := ulid.MustParseStrict(h.create("--tag", "command"))
	tagged, err := st.Resolve(h.ctx, h.dir.Path, "command")
	require.NoError(t, err)
	require.Equal(t, ofCommand, tagged.ID)
	require.Equal(t, ofLibrary.ID, tagged.Parent)

	h.exits(0, "rollback", ofLibrary.ID.String())
	require.Equal(t, "by the library", h.dir.Read("a"))
	_, err = handler.Rollback(h.ctx, h.dir.Path, ofCommand, fsdir.RollbackOptions{})
	require.NoError(t, err)
	require.Equal(t, "by the command", h.dir.Read("a"))
	h.exits(0, "undo")
	require.Equal(t, "by the library", h.dir.Read("a"))

	h.exits(0, "discard", "command")
	_, err = st.Get(h.ctx, ofCommand)
	require.ErrorIs(t, err, store.ErrNotFound)
	require.NoError(t, handler.Discard(h.ctx, h.dir.Path, ofLibrary.ID))
	require.Contains(t, h.exits(1, "rollback", ofLibrary.ID.String()).stderr, "has no checkpoint")
}
