package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

const alikeFiles = 200

// writeAlike writes files that each look like noise, and have all but their ends in common.
func (f fixture) writeAlike() {
	for i := range alikeFiles {
		f.dir.Write(fmt.Sprint("alike/", i), testkit.Noise(1, 1000)+fmt.Sprint(i))
	}
}

func TestSmallFilesAreCompressedTogether(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeAlike()
	want := f.dir.Sub("alike").Tree()
	one := f.save("one")
	require.Less(t, f.storeDir().Stat(one.pack).Size(), int64(alikeFiles*1000/4))

	f.dir.Remove("alike")
	f.rollback(one.Checkpoint)
	require.Equal(t, want, f.dir.Sub("alike").Tree())
	f.verify(true)
}

func TestPurgeErasesOneFileOfABlock(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeAlike()
	want := f.dir.Sub("alike").Tree()
	f.dir.Write("alike/50-secret", secret)
	f.dir.Write("ballast", testkit.Noise(2, 5<<20))
	one := f.create("one")
	require.True(t, f.storeHas(secret[100:140]), "zstd leaves noise as it is")

	f.purge("alike/50-secret", "ballast")
	require.False(t, f.storeHas(secret[100:140]))
	for _, path := range []string{"alike", "ballast"} {
		f.dir.Remove(path)
	}
	f.rollback(one)
	require.Equal(t, want, f.dir.Sub("alike").Tree())
}

func TestRepairSalvagesTheBlocksOfAPackWithNoIndex(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeAlike()
	want := f.dir.Sub("alike").Tree()
	one := f.save("one")
	f.edit(one.pack, func(s string) string { return s[:len(s)-16] + strings.Repeat("x", 16) })
	f.storeDir().Remove("meta.db")

	_, err := f.st.Repair(t.Context())
	require.NoError(t, err)
	f.dir.Remove("alike")
	f.rollback(one.Checkpoint)
	require.Equal(t, want, f.dir.Sub("alike").Tree())
}

func TestAPackThatAPowerCutToreBeforeItsCommitIsGarbage(t *testing.T) {
	t.Parallel()
	for name, tear := range map[string]func(string) string{
		"short":        func(s string) string { return s[:len(s)/2] },
		"with a blank": func(s string) string { return s[:512] + strings.Repeat("\x00", 512) + s[1024:] },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create("one")
			database := f.storeDir().Read("meta.db")
			two := f.saveBlob("two", 1)
			f.edit(two.pack, tear)
			f.storeDir().Write("meta.db", database)

			require.False(t, f.verify(true).NeedsRepair)
			_, err := f.st.Collect(t.Context())
			require.NoError(t, err)
			require.False(t, f.storeDir().Exists(two.pack))
			require.Equal(t, []string{"one"}, f.messages(store.ListOptions{}))
		})
	}
}
