package pack_test

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/pack"
	"github.com/ckpt/ckpt/internal/testkit"
)

func frame(codec byte, size uint64, payload string) []byte {
	return wire.AppendString(binary.AppendUvarint([]byte{codec}, size), payload)
}

// compressed returns the zstd payload of n equal bytes.
func compressed(n int) string {
	r := wire.NewReader(string(pack.AppendFrame(nil, bytes.Repeat([]byte("x"), n))))
	r.Byte()
	r.Uint(object.MaxSize)
	return r.Text()
}

func badFrames() map[string][]byte {
	// A zstd frame of one byte that claims to hold 1 GiB, and one that asks for such a window.
	const claimsSize, claimsWindow = "\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x40\x09\x00\x00x", "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x"
	return map[string][]byte{
		"empty":                  nil,
		"unknown codec":          frame('?', 1, "x"),
		"cut short":              frame('r', 2, "xy")[:4],
		"trailing byte":          append(frame('r', 1, "x"), 0),
		"raw with a huge size":   frame('r', 1<<30, "x"),
		"huge payload":           binary.AppendUvarint(binary.AppendUvarint([]byte{'r'}, 1<<30), 1<<30),
		"past the largest size":  frame('z', 1<<40, compressed(1000)),
		"not zstd":               frame('z', 1000, "garbage"),
		"long and not zstd":      frame('z', 1<<30, "garbage"),
		"less than it says":      frame('z', 1001, compressed(1000)),
		"far less than it says":  frame('z', 1<<30, compressed(1000)),
		"more than it says":      frame('z', 999, compressed(1000)),
		"far more than it says":  frame('z', 100_000, compressed(32<<20)),
		"stream that runs on":    frame('z', 1<<20+1, compressed(32<<20)),
		"huge size inside":       frame('z', 1000, claimsSize),
		"huge size in a stream":  frame('z', 1<<30, claimsSize),
		"huge window in stream":  frame('z', 1<<30, claimsWindow),
		"huge window in a block": frame('z', 1000, claimsWindow),
	}
}

func TestFrameIsCompressedOnlyWhereThatGains(t *testing.T) {
	var buf []byte
	for _, c := range []struct {
		data  string
		codec byte
	}{
		{"", 'r'},
		{"x", 'r'},
		{testkit.Noise(1, 100_000), 'r'},
		{strings.Repeat("text ", 100), 'z'},
		{strings.Repeat("x", 1<<20), 'z'},
		{strings.Repeat("x", 1<<20+1), 'z'},
		{strings.Repeat(testkit.Noise(1, 100_000), 25), 'z'},
	} {
		coded, kept := bytes.CutPrefix(pack.AppendFrame([]byte("before"), []byte(c.data)), []byte("before"))
		require.True(t, kept)
		require.Equal(t, c.codec, coded[0], "%d bytes", len(c.data))

		var err error
		buf, err = pack.DecodeFrame(coded, buf)
		require.NoError(t, err)
		require.Equal(t, object.Sum([]byte(c.data)), object.Sum(buf), "%d bytes", len(c.data))
	}
}

func TestBadFrameIsRefusedCheaply(t *testing.T) {
	good := frame('z', 1000, compressed(1000))
	for name, bad := range badFrames() {
		var err error
		require.Less(t, allocated(func() { _, err = pack.DecodeFrame(bad, nil) }), uint64(16<<20), name)
		require.ErrorIs(t, err, wire.ErrMalformed, name)

		data, err := pack.DecodeFrame(good, nil)
		require.NoError(t, err, "the decoder was spoilt by: %s", name)
		require.Len(t, data, 1000)
	}
}

func FuzzDecodeFrame(f *testing.F) {
	f.Add(frame('r', 3, "raw"))
	f.Add(pack.AppendFrame(nil, bytes.Repeat([]byte("some text, "), 30)))
	f.Add(frame('z', 1<<30, compressed(1000)))
	f.Add(frame('z', 999, compressed(1000)))
	f.Fuzz(func(t *testing.T, input []byte) {
		if data, err := pack.DecodeFrame(input, nil); err == nil {
			size, _ := binary.Uvarint(input[1:])
			require.Len(t, data, int(size))
		} else {
			require.ErrorIs(t, err, wire.ErrMalformed)
		}
		back, err := pack.DecodeFrame(pack.AppendFrame(nil, input), nil)
		require.NoError(t, err)
		require.Equal(t, string(input), string(back))
	})
}

// allocated returns how many bytes fn takes from the heap.
func allocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
