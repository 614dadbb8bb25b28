package fsdir_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/boltfile"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
)

func (f *fixture) writeMany(n int) {
	for i := range n {
		f.Write(fmt.Sprintf("many/file%05d", i), fmt.Sprint(i))
	}
}

func TestEditInALargeFolderAddsLittleAndSurvivesCollection(t *testing.T) {
	f := onDisk(t)
	f.writeMany(5000)
	first := f.save()
	f.Write("many/file02500", "edited")
	second, want := f.save(), f.Tree()
	packs := f.packs()
	require.Less(t, f.storeDir().Stat("packs/"+filepath.Base(packs[len(packs)-1])).Size(), int64(16<<10))

	require.NoError(t, f.h.Discard(t.Context(), f.Path, first.ID))
	_, err := f.st.Collect(t.Context())
	require.NoError(t, err)
	f.Remove("many")
	f.back(second)
	require.Equal(t, want, f.Tree())
	_, err = f.st.Verify(t.Context(), store.VerifyOptions{Data: true})
	require.NoError(t, err)
}

func TestLargeDatabaseIsCheckedAgainOnceAnythingElseWritesToIt(t *testing.T) {
	f := onDisk(t)
	f.writeMany(6000)
	f.save()
	f.save()
	require.True(t, f.storeDir().Exists("locks/walked"))

	age()
	db, err := os.OpenFile(f.storeDir().At("meta.db"), os.O_WRONLY, 0)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.WriteAt([]byte(testkit.Noise(1, 16)), 60*boltfile.PageSize) // a leaf of the index, which List does not read
	require.NoError(t, err)

	_, err = f.h.List(t.Context(), f.Path)
	require.ErrorIs(t, err, store.ErrDamaged)
}
