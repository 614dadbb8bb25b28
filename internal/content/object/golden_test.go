package object_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/testkit"
)

// The values in this file are the store's format. If one changes, existing
// stores are misread or their files look changed: fix the code, not the value.

func TestContentIDsNeverChange(t *testing.T) {
	noise := testkit.Noise
	for _, c := range []struct{ name, content, id string }{
		{"empty", "", "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"},
		{"largest whole file", noise(1, 512<<10), "9edca362425259d9a5db1d7391226e02be55aff090e08533c87aced3f6059beb"},
		{"smallest cut file", noise(1, 512<<10+1), "48fa662a9ee979fac53df397d429a17f0557b18c3910dee69b3e040b638695be"},
		{"sublists", noise(sublistSeed, 2<<20), "725e086a91edeb1713bad230efc34dfc8acb01280f3a3da6c7c8e9d763038254"},
		{"no cut point", strings.Repeat("x", 1<<20), "0bd6b6c6a7ff1d6da2cb07c907b5103c4bfa3f10e47fb38dbfec751b8c4d616d"},
		{"only zeros", zeros(1 << 20), "124207e66ae44f27957d1a2cef66d8cac41038f5b0098fd2bb4823e74d272a0a"},
		{"unaligned zeros", noise(2, 300_000) + zeros(300_000) + noise(3, 1000) + zeros(100_000), "c53e3bd4105d2c38859d557c71cac02e2cfed7ac7673e6e68c199c79a008a619"},
	} {
		id, err := newMemory().file(t, c.content).ID.MarshalText()
		require.NoError(t, err)
		assert.Equal(t, c.id, string(id), c.name)
	}
}

func TestCutPointsNeverChange(t *testing.T) {
	m := newMemory()
	var sizes []int64
	for _, p := range m.pieces(t, m.file(t, testkit.Noise(1, 600_000)), object.Chunk) {
		sizes = append(sizes, p.Size)
	}
	require.Equal(t, []int64{36518, 132371, 121656, 95294, 91252, 67609, 55300}, sizes)
}

func TestTreeEncodingNeverChanges(t *testing.T) {
	id := "aa" + strings.Repeat("00", 31)
	want := "0161" + "01" + "a403" + "e807" + "64" + "02" + id + "ac02" + "01" + "0167" + // a file
		"0162" + "02" + "ed0b" + "00" + "00" + "01" + id + // a folder
		"0163" + "03" + "ff03" + "00" + "00" + "00" + "022e2e" + // a symlink
		"01ff" + "04" + "0a" + "026e6f" // an omitted name
	require.Equal(t, want, hex.EncodeToString(sampleTree.Append(nil)))
}

func TestListEncodingNeverChanges(t *testing.T) {
	id := "aa" + strings.Repeat("00", 31)
	require.Equal(t, "00"+"ac02"+id+"01"+"64"+"02"+"01"+id, hex.EncodeToString(sampleList.Append(nil)))
}

func TestReasonsKeepTheirNumbersAndNames(t *testing.T) {
	names := "ignored repository worktree cache store staging mount special unnamed unreadable unstable too-deep"
	for i, name := range strings.Fields(names) {
		e := object.Entry{Type: object.Omitted, Reason: object.Reason(i + 1)}
		require.Equal(t, name, e.Reason.String())
		require.Equal(t, i >= 9, e.Skipped(), name)
	}
}
