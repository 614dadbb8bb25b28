package pack_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/pack"
)

var packID = ulid.ULID{1, 2, 3}

func TestPackLayoutNeverChanges(t *testing.T) {
	var out bytes.Buffer
	a, b := object.ID{1}, object.ID{2}
	w := pack.NewWriter(packID, &out)
	require.NoError(t, w.Add(pack.AppendFrame(nil, []byte("one")), pack.Item{ID: a}))
	require.NoError(t, w.Add(pack.AppendFrame(nil, nil), pack.Item{ID: b}))
	items, err := w.Finish([][]byte{[]byte("{}")})
	require.NoError(t, err)

	sealed := func(value string) string { return string(wire.Seal(packID[:], []byte(value))) }
	want := "ckptpak1" + "r\x03\x03one" + "r\x00\x00" +
		sealed(string(a[:])+"\x06"+string(b[:])+"\x03") +
		"ckptrec1" + "\x09\x00\x00\x00" + sealed("r\x02\x02{}") +
		"\x11\x00\x00\x00\x00\x00\x00\x00" + "\x57\x00\x00\x00\x00\x00\x00\x00"
	require.Equal(t, want, out.String())
	require.Equal(t, []pack.Item{{ID: a, Offset: 8, Length: 6}, {ID: b, Offset: 14, Length: 3}}, items)
	require.EqualValues(t, out.Len(), w.Size())
}

func TestFinishReportsAnyFailedWrite(t *testing.T) {
	r, broken := io.Pipe()
	require.NoError(t, r.Close())
	for _, size := range []int{1, 1 << 20} {
		w := pack.NewWriter(packID, broken)
		_ = w.Add(make([]byte, size), pack.Item{}) // a small frame is only buffered
		_, err := w.Finish(nil)
		require.ErrorIs(t, err, io.ErrClosedPipe)
	}
}
