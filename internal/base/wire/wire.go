// Package wire has the primitives of the store's binary formats: varints,
// counted strings and checksums.
package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// ErrMalformed is the error of any input that a decoder refuses.
var ErrMalformed = errors.New("malformed data")

// AppendString appends s after its length.
func AppendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// AppendFlags appends up to eight booleans as one byte, the first in the lowest bit.
func AppendFlags(b []byte, flags ...bool) []byte {
	var bits byte
	for i, flag := range flags {
		if flag {
			bits |= 1 << i
		}
	}
	return append(b, bits)
}

// Reader decodes untrusted bytes. After the first fault every call returns
// zero, so a decoder checks once, at the end. No length read from the input
// makes it allocate: strings are slices of the input.
type Reader struct {
	rest string
	bad  bool
}

// NewReader reads data.
func NewReader(data string) Reader { return Reader{rest: data} }

// More reports whether input is left and none was malformed.
func (r *Reader) More() bool { return r.rest != "" }

// Rest returns the input that is left.
func (r *Reader) Rest() string { return r.rest }

// Require marks the input as malformed unless ok.
func (r *Reader) Require(ok bool) {
	if !ok {
		r.rest = ""
		r.bad = true
	}
}

// Err returns ErrMalformed if any of the input was.
func (r *Reader) Err() error {
	if r.bad {
		return ErrMalformed
	}
	return nil
}

// Take reads n bytes.
func (r *Reader) Take(n uint64) string {
	r.Require(n <= uint64(len(r.rest)))
	if r.bad {
		return ""
	}
	s := r.rest[:n]
	r.rest = r.rest[n:]
	return s
}

// Fill reads len(dst) bytes into dst.
func (r *Reader) Fill(dst []byte) { copy(dst, r.Take(uint64(len(dst)))) }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if s := r.Take(1); s != "" {
		return s[0]
	}
	return 0
}

// Flags reads what AppendFlags wrote.
func (r *Reader) Flags(flags ...*bool) {
	bits := r.Byte()
	r.Require(bits>>len(flags) == 0)
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

// Uint reads an unsigned varint of at most limit.
func (r *Reader) Uint(limit uint64) uint64 {
	// binary.Uvarint would need the bytes copied, and a scan reads a million.
	var v uint64
	for i := range min(len(r.rest), binary.MaxVarintLen64) {
		b := r.rest[i]
		v |= uint64(b&0x7f) << (7 * i & 63)
		if b >= 0x80 {
			continue
		}
		if v > limit || i == binary.MaxVarintLen64-1 && b > 1 {
			break
		}
		r.rest = r.rest[i+1:]
		return v
	}
	r.Require(false)
	return 0
}

// Fixed reads eight bytes, the lowest first.
func (r *Reader) Fixed() uint64 {
	var b [8]byte
	r.Fill(b[:])
	return binary.LittleEndian.Uint64(b[:])
}

// Int reads a signed varint.
func (r *Reader) Int() int64 {
	v := r.Uint(1<<64 - 1)
	return int64(v>>1) ^ -int64(v&1)
}

// Text reads what AppendString wrote.
func (r *Reader) Text() string { return r.Take(r.Uint(uint64(len(r.rest)))) }

// SealSize is the number of bytes that Seal adds.
const SealSize = 4

// Seal appends to value a CRC-32C of key and value, so that a value filed
// under the wrong key is caught as well as a changed one.
func Seal(key, value []byte) []byte {
	return binary.LittleEndian.AppendUint32(value, checksum(key, value))
}

// Unseal checks and strips what Seal added.
func Unseal(key, sealed []byte) ([]byte, bool) {
	n := len(sealed) - SealSize
	if n < 0 || binary.LittleEndian.Uint32(sealed[n:]) != checksum(key, sealed[:n]) {
		return nil, false
	}
	return sealed[:n], true
}

func checksum(key, value []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(key, table), table, value)
}
