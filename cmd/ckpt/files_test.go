package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
)

func TestUnreadableFileIsNamedWithExit3AndLaterLeftAlone(t *testing.T) {
	t.Parallel()
	if !testkit.Unprivileged(t) {
		return
	}
	h := newHarness(t)
	h.dir.Write("a", "saved")
	h.dir.Write("secret", "never saved")
	h.dir.Chmod("secret", 0)

	for range 2 { // not on the first checkpoint alone
		out := h.exits(3, "create")
		require.Regexp(t, "(?m)^skipped secret: .*permission denied", out.stderr)
		require.Equal(t, h.list()[0].ID.String()+"\n", out.stdout)
	}

	h.dir.Chmod("secret", 0o600)
	h.dir.Write("a", "edited")
	require.Equal(t, "modified a\n", h.exits(0, "rollback").stdout)
	require.Equal(t, "saved", h.dir.Read("a"))
	require.Equal(t, "never saved", h.dir.Read("secret"))
}

func TestRollbackLeavesWhatItCannotSaveAndExits3(t *testing.T) {
	t.Parallel()
	if !testkit.Unprivileged(t) {
		return
	}
	h := newHarness(t)
	h.dir.Write("a", "saved")
	h.dir.Write("secret", "saved")
	h.create()
	h.dir.Write("a", "edited")
	h.dir.Write("secret", "the only copy")
	h.dir.Chmod("secret", 0)

	out := h.exits(3, "rollback")
	require.Equal(t, "modified a\n", out.stdout)
	require.Regexp(t, "(?m)^left secret: .*permission denied", out.stderr)
	require.Contains(t, out.stderr, "1 modified, 1 left")
	require.Equal(t, "saved", h.dir.Read("a"))

	out = h.exits(3, "rollback", "--json")
	require.Contains(t, out.stderr, "nothing could be changed")
	require.Equal(t, "secret", decode[fsdir.RollbackResult](t, out).Left[0].Path)
	h.dir.Chmod("secret", 0o600)
	require.Equal(t, "the only copy", h.dir.Read("secret"))
}

func TestOnlyKeepTimesAndForkRestoreRecordedTimes(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	recorded := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	h.dir.Write("a", "saved")
	require.NoError(t, os.Chtimes(h.dir.At("a"), recorded, recorded))
	h.create()

	h.dir.Write("a", "edited")
	h.exits(0, "rollback")
	require.Greater(t, h.dir.Stat("a").ModTime(), recorded)

	h.dir.Write("a", "edited")
	h.exits(0, "rollback", "--keep-times")
	require.Equal(t, recorded, h.dir.Stat("a").ModTime().UTC())

	h.exits(0, "fork", "1", "../copy")
	require.Equal(t, recorded, h.dir.Stat("../copy/a").ModTime().UTC())
}

func TestLongListsOfExcludedPathsAreCutShortAndCounted(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write(".ckptignore", "*.log\n")
	for i := range 53 {
		h.dir.Write(fmt.Sprint(i, ".log"), "")
	}
	out := h.exits(0, "create")
	require.Equal(t, 50, strings.Count(out.stderr, ".log: "))
	require.Contains(t, out.stderr, "left out 3 more\n")

	for i := range 22 {
		h.dir.Write(fmt.Sprint("new", i, "/.git/HEAD"), "")
	}
	out = h.exits(0, "rollback", "--json")
	kept := decode[fsdir.RollbackResult](t, out).Kept
	require.GreaterOrEqual(t, len(kept), 22)
	require.Equal(t, 20, strings.Count(out.stderr, "kept new"))
	require.Contains(t, out.stderr, fmt.Sprintf("kept %d more; --json lists them\n", len(kept)-20))
}

func TestAForkWithAnUnreadableFileIsNotMerged(t *testing.T) {
	t.Parallel()
	if !testkit.Unprivileged(t) {
		return
	}
	h := newHarness(t)
	h.create()
	fork := h.dir.Sub("../fork")
	h.exits(0, "fork", "@", fork.Path)
	fork.Write("a", "readable")
	fork.Write("secret", "unreadable")
	fork.Chmod("secret", 0)

	require.Regexp(t, "secret in the fork .* could not be saved: .*permission denied", h.exits(1, "merge", fork.Path).stderr)
	require.False(t, h.dir.Exists("a"))
	fork.Chmod("secret", 0o600)
	h.exits(0, "merge", fork.Path)
	require.Equal(t, fork.Tree(), h.dir.Tree())
}

func TestAHookNamesAFileThatItCannotRead(t *testing.T) {
	t.Parallel()
	if !testkit.Unprivileged(t) {
		return
	}
	h := newHarness(t)
	c := h.installHooks(claudeContract)
	h.dir.Write("secret", "unreadable")
	h.dir.Chmod("secret", 0)
	require.Regexp(t, "checkpoint 2 lacks 1 path, such as secret: .*permission denied", c.send(c.prompt, eventFields{"prompt": "work"}))
}
