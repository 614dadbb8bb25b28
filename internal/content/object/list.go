package object

import (
	"encoding/binary"
	"math"

	"github.com/ckpt/ckpt/internal/base/wire"
)

// MaxWhole is the size of the largest file that is one object. The ID of a
// larger file names a List.
const MaxWhole = 512 << 10

// PieceKind says what a piece of a large file is.
type PieceKind uint8

// A Sublist names a List that has no sublists of its own.
const (
	Chunk PieceKind = iota
	Zeros
	Sublist
)

// Piece is a run of a large file's bytes.
type Piece struct {
	Kind PieceKind
	Size int64
	ID   ID // zero for Zeros
}

// List is consecutive pieces of a file.
type List []Piece

// Append encodes the list.
func (l List) Append(b []byte) []byte {
	for _, p := range l {
		b = binary.AppendUvarint(append(b, byte(p.Kind)), uint64(p.Size))
		if p.Kind != Zeros {
			b = append(b, p.ID[:]...)
		}
	}
	return b
}

// DecodeList refuses a list whose pieces do not add up to size.
func DecodeList(data []byte, size int64, allowSublists bool) (List, error) {
	lastKind := Zeros
	if allowSublists {
		lastKind = Sublist
	}
	var list List
	r := wire.NewReader(string(data))
	for r.More() {
		p := Piece{Kind: PieceKind(r.Uint(uint64(lastKind))), Size: int64(r.Uint(math.MaxInt64))}
		if p.Kind != Zeros {
			r.Fill(p.ID[:])
		}
		r.Require(p.Size > 0 && p.Size <= size)
		list = append(list, p)
		size -= p.Size
	}
	r.Require(size == 0)
	if r.Err() != nil {
		return nil, r.Err()
	}
	return list, nil
}
