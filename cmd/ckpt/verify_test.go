package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/store"
)

func TestLongListOfHurtPathsIsCutShortExceptInJSON(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Write("original", "shared by all")
	h.create()
	packs := h.glob(h.store.At("packs/*"))
	require.Len(t, packs, 1)
	for i := range listed + 4 {
		h.dir.Write(fmt.Sprint("copy", i), "shared by all")
	}
	h.create()
	require.NoError(t, os.Remove(packs[0]))

	out := h.exits(4, "verify")
	require.Equal(t, listed, strings.Count(out.stdout, "\n  copy"))
	require.Contains(t, out.stdout, "\n  and 5 more; --json lists them\n")
	hurt := decode[store.VerifyResult](t, h.exits(4, "verify", "--json")).Hurt
	require.Len(t, hurt, 2)
	require.Len(t, hurt[1].Paths, listed+5)
}
