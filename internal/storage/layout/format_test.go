package layout_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/testkit"
)

const formatOne = "ckpt store format 1 crc32 12164a93\n"

func TestFormatFileNeverChangesItsShape(t *testing.T) {
	d := testkit.TempDir(t)
	store := layout.Store(d.Path)
	_, err := store.ReadFormat()
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, store.WriteFormat(1))
	require.Equal(t, formatOne, d.Read("format"))

	require.NoError(t, store.WriteFormat(120))
	version, err := store.ReadFormat()
	require.NoError(t, err)
	require.Equal(t, 120, version)
}

func TestAnyFlipOrCutOfTheFormatFileIsDamage(t *testing.T) {
	d := testkit.TempDir(t)
	damaged := []string{formatOne + "\n", strings.Replace(formatOne, " 1 ", " 01 ", 1)}
	for at := range len(formatOne) {
		damaged = append(damaged, formatOne[:at], formatOne[:at]+string([]byte{formatOne[at] ^ 2})+formatOne[at+1:])
	}
	for _, content := range damaged {
		d.Remove("format")
		d.Write("format", content)
		_, err := layout.Store(d.Path).ReadFormat()
		require.ErrorIs(t, err, errs.ErrDamaged, "%q", content)
	}
}

func FuzzReadFormat(f *testing.F) {
	for _, seed := range []string{formatOne, "", "ckpt store format -1", "ckpt store format 99999999999999999999 crc32 0\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		d := testkit.TempDir(t)
		d.Write("format", content)
		version, err := layout.Store(d.Path).ReadFormat()
		if err != nil {
			require.ErrorIs(t, err, errs.ErrDamaged)
			require.Zero(t, version)
			return
		}
		require.Positive(t, version)
		require.NoError(t, layout.Store(d.Path).WriteFormat(version))
		require.Equal(t, content, d.Read("format"))
	})
}
