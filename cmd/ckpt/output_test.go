package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/store"
)

func TestControlCharactersAreNeverPrintedRaw(t *testing.T) {
	t.Parallel()
	const hostile = "x\x1b[2J\a\r\b\t\x7f\u009b\u202e\nFORGED"
	h := newHarness(t)
	h.dir = h.dir.Sub(hostile)
	h.dir.Write(hostile, "saved")
	h.dir.Write(hostile+"-repository/.git/HEAD", "")
	shows := func(code int, args ...string) outcome {
		t.Helper()
		out := h.exits(code, args...)
		all := out.stdout + out.stderr
		require.Contains(t, all, "[2J", "%q does not show the text at all", args)
		require.NotContains(t, all, "\nFORGED", args)
		require.True(t, utf8.ValidString(all), "%q prints %q", args, all)
		require.False(t, strings.ContainsFunc(all, func(r rune) bool {
			separator := r == '\n' || r == '\t' && args[0] == "__complete"
			return !separator && !unicode.IsPrint(r)
		}), "%q prints %q", args, all)
		return out
	}

	created := decode[fsdir.CreateResult](t, shows(0, "create", "--json", "-m", hostile, "--label", "key="+hostile))
	require.Equal(t, hostile, created.Message)
	require.Equal(t, hostile, created.Labels["key"])
	require.Equal(t, h.dir.Path, created.Dir)
	h.create("-m", "not UTF-8: \x9b\xff")
	shows(0, "list", "--all")
	shows(0, "list", "--json")
	shows(0, "__complete", "rollback", "")
	shows(0, "fork", "1", "../fork"+hostile)

	h.dir.Write(hostile, "edited")
	require.Equal(t, hostile, decode[fsdir.RollbackResult](t, shows(0, "rollback", "--dry-run", "--json")).Changes[0].Path)
	shows(0, "rollback", "--dir", h.dir.Path, "--", hostile)
	h.dir.Write(hostile, "edited again")
	shows(1, "undo")

	shows(1, "rollback", "unknown"+hostile)
	shows(1, "rollback", "1", "../../"+hostile+"-outside")
	shows(1, "tag", hostile)
	shows(1, "list", "--dir", hostile)
	shows(2, hostile)
	shows(2, "create", "--"+hostile)
	shows(2, "create", "--label", hostile)
}

func TestResultThatCannotBeWrittenFailsButKeepsTheCheckpoint(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	readOnly, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer readOnly.Close()

	for _, args := range [][]string{{"create"}, {"list", "--json"}, {"version"}} {
		out := h.startOn(readOnly, nil, args...).wait()
		require.Equal(t, 1, out.code, args)
		require.Contains(t, out.stderr, "ckpt: the command is done, but its result could not be written")
	}
	require.Len(t, h.list(), 1)
}

func TestListJSONHasTheDocumentedKeysEvenWhenEmpty(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	id := h.create()

	listed := decode[[]map[string]any](t, h.exits(0, "list", "--json"))
	require.Len(t, listed, 1)
	require.Subset(t, listed[0], map[string]any{"id": id, "number": 1.0, "dir": h.dir.Path, "kind": "manual", "message": ""})
	_, err := time.Parse(time.RFC3339, fmt.Sprint(listed[0]["created"]))
	require.NoError(t, err)
}

func TestEveryCommandHasAGroupAndHelpWithExamples(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	for _, cmd := range newApp().rootCommand().Commands() {
		if cmd.Name() == "help" || cmd.Name() == "completion" {
			continue // cobra's own
		}
		assert.True(t, cmd.GroupID != "" || cmd.Name() == "version", "%s is in no group", cmd.Name())
		out := h.exits(0, cmd.Name(), "--help")
		assert.Regexp(t, "\nExamples:\n  ckpt "+cmd.Name(), out.stdout)
		assert.Contains(t, out.stdout, "--json")
		assert.Empty(t, out.stderr)
	}
	require.NoDirExists(t, h.store.Path)
}

func TestAgeIsRoundedDownToOneUnit(t *testing.T) {
	t.Parallel()
	for d, want := range map[time.Duration]string{
		-time.Hour:               "0s", // the clock was set back
		59999 * time.Millisecond: "59s",
		time.Minute:              "1m",
		time.Hour - time.Second:  "59m",
		time.Hour:                "1h",
		47 * time.Hour:           "47h",
		48 * time.Hour:           "2d",
	} {
		assert.Equal(t, want, text.Age(d))
	}
}

func TestProgressLineShowsOnlyWhatIsKnown(t *testing.T) {
	t.Parallel()
	for want, p := range map[string]store.Progress{
		"waiting":                         {Phase: "waiting"},
		"scanning 12":                     {Phase: "scanning", Items: 12},
		"staging 0/9":                     {Phase: "staging", TotalItems: 9},
		"reading 1/2, 10 B of 2.0 KiB":    {Phase: "reading", Items: 1, TotalItems: 2, Bytes: 10, TotalBytes: 2048},
		"reading 2/2, 2.0 KiB of 2.0 KiB": {Phase: "reading", Items: 2, TotalItems: 2, Bytes: 9000, TotalBytes: 2048},
	} {
		assert.Equal(t, want, progressLine(p))
	}
}

func TestWordsInHintsCanBePastedIntoAShell(t *testing.T) {
	t.Parallel()
	for word, want := range map[string]string{
		"../a-b/c.txt": "../a-b/c.txt",
		"":             "''",
		"a b":          "'a b'",
		"a$(b)c":       "'a$(b)c'",
		"~":            "'~'",
		"it's":         `'it'\''s'`,
	} {
		assert.Equal(t, want, text.ShellWord(word))
	}
}

func TestFullDiskHintsAtFreeingSpace(t *testing.T) {
	t.Parallel()
	for _, cause := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		assert.Contains(t, newApp().hintFor(fmt.Errorf("write a pack: %w", cause)), "free some space")
	}
}

func TestAResultThatCannotBeWrittenDoesNotInviteARepeat(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("there is no /dev/full")
	}
	defer full.Close()
	h := newHarness(t)
	for _, args := range [][]string{{"create"}, {"--help"}, {"completion", "bash"}} {
		out := h.startOn(full, nil, args...).wait()
		assert.Equal(t, 1, out.code, args)
		assert.Contains(t, out.stderr, "the command is done")
		assert.NotContains(t, out.stderr, "again")
	}
}
