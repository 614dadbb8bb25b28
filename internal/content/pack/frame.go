// Package pack codes the store's pack files: immutable runs of objects and
// records that end in their own index. docs/format.md gives the layout.
package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
)

// A frame's first byte says how its payload is coded.
const (
	codecRaw  = 'r'
	codecZstd = 'z'
	// codecBlock is codecZstd for a block.
	codecBlock = 'b'
)

const (
	maxHeader = 1 + 2*binary.MaxVarintLen32
	window    = 1 << 20

	// MaxFrame bounds a frame's length.
	MaxFrame = object.MaxSize + maxHeader
)

// The options are constant and valid, so the constructors cannot fail.
var (
	encoders = sync.Pool{New: func() any {
		enc, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(window), zstd.WithLowerEncoderMem(true))
		return enc
	}}
	decoders = sync.Pool{New: func() any {
		dec, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(window), zstd.WithDecodeAllCapLimit(true))
		return dec
	}}
)

// AppendFrame appends data as a frame, compressed if that makes it smaller.
func AppendFrame(b, data []byte) []byte {
	// Compress past the room for the header, whose length depends on the result.
	start := len(b)
	enc := encoders.Get().(*zstd.Encoder)
	b = enc.EncodeAll(data, append(b, make([]byte, maxHeader)...))
	encoders.Put(enc)

	codec := byte(codecZstd)
	payload := b[start+maxHeader:]
	if len(payload) >= len(data) {
		codec = codecRaw
		payload = data
	}
	b = append(b[:start], codec)
	b = binary.AppendUvarint(b, uint64(len(data)))
	b = binary.AppendUvarint(b, uint64(len(payload)))
	return append(b, payload...)
}

type header struct {
	codec           byte
	size            int // of the data
	length, payload int // of the header, and of what follows it
}

func readHeader(frame []byte) (header, error) {
	head := string(frame[:min(len(frame), maxHeader)])
	r := wire.NewReader(head)
	h := header{codec: r.Byte(), size: int(r.Uint(object.MaxSize)), payload: int(r.Uint(object.MaxSize))}
	h.length = len(head) - len(r.Rest())
	compressed := h.codec == codecZstd || h.codec == codecBlock && h.size <= BlockSize
	r.Require(h.codec == codecRaw && h.payload == h.size || compressed && h.payload < h.size)
	return h, r.Err()
}

// SplitFrames cuts a run of frames apart, up to the first that is malformed or
// holds over limit bytes.
func SplitFrames(data []byte, limit int) (frames [][]byte) {
	for {
		h, err := readHeader(data)
		end := h.length + h.payload
		if err != nil || end > len(data) || h.size > limit {
			return frames
		}
		frames = append(frames, data[:end])
		data = data[end:]
	}
}

// DecodeFrame returns the data of one object's frame, reusing buf. The caller checks its hash.
func DecodeFrame(frame, buf []byte) ([]byte, error) { return decode(frame, buf, false) }

func decode(frame, buf []byte, isBlock bool) ([]byte, error) {
	h, err := readHeader(frame)
	if err != nil || h.length+h.payload != len(frame) || isBlock != (h.codec == codecBlock) {
		return nil, wire.ErrMalformed
	}
	payload := frame[h.length:]
	if h.codec == codecRaw {
		return append(buf[:0], payload...), nil
	}
	dec := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(dec)
	if h.size <= window {
		const slack = 16 // lets the decoder copy whole words
		buf, err = dec.DecodeAll(payload, slices.Grow(buf[:0], h.size+slack))
	} else {
		buf, err = decodeStream(dec, payload, h.size)
	}
	if err != nil || len(buf) != h.size {
		return nil, wire.ErrMalformed
	}
	return buf, nil
}

// decodeStream takes memory as data arrives, not on the word of a length field.
func decodeStream(dec *zstd.Decoder, payload []byte, size int) ([]byte, error) {
	if err := dec.Reset(bytes.NewReader(payload)); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(dec, int64(size)+1))
	return data, errors.Join(err, dec.Reset(nil))
}
