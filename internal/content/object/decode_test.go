package object_test

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
)

var (
	sampleTree = object.Tree{
		{Name: "a", Type: object.File, Perm: 0o644, UID: 1000, GID: 100, Mtime: 1, ID: object.ID{0xaa}, Size: 300, Sparse: true, Group: "g"},
		{Name: "b", Type: object.Folder, Perm: 0o2755, Mtime: -1, ID: object.ID{0xaa}},
		{Name: "c", Type: object.Symlink, Perm: 0o777, Target: ".."},
		{Name: "\xff", Type: object.Omitted, Reason: object.Unreadable, Detail: "no"},
	}
	sampleList = object.List{
		{Kind: object.Chunk, Size: 300, ID: object.ID{0xaa}},
		{Kind: object.Zeros, Size: 100},
		{Kind: object.Sublist, Size: 1, ID: object.ID{0xaa}},
	}
)

const sampleListSize = 401

func named(names ...string) []byte {
	var tree object.Tree
	for _, name := range names {
		tree = append(tree, object.Entry{Name: name, Type: object.File})
	}
	return tree.Append(nil)
}

func badTrees() map[string][]byte {
	one := func(e object.Entry) []byte {
		e.Name = "a"
		return object.Tree{e}.Append(nil)
	}
	return map[string][]byte{
		"parent":         named(".."),
		"self":           named("."),
		"no name":        named(""),
		"slash":          named("a/b"),
		"absolute":       named("/a"),
		"NUL":            named("a\x00"),
		"repeated":       named("a", "a"),
		"unsorted":       named("b", "a"),
		"cut short":      named("a")[:20],
		"huge name":      binary.AppendUvarint(nil, 1<<30),
		"huge detail":    binary.AppendUvarint([]byte("\x01a\x04\x01"), math.MaxUint64),
		"absent":         one(object.Entry{}),
		"unknown type":   one(object.Entry{Type: object.Omitted + 1}),
		"no reason":      one(object.Entry{Type: object.Omitted}),
		"unknown reason": one(object.Entry{Type: object.Omitted, Reason: 200}),
		"type in mode":   one(object.Entry{Type: object.File, Perm: 0o10000}),
		"negative size":  one(object.Entry{Type: object.File, Size: -1}),
		"no target":      one(object.Entry{Type: object.Symlink}),
		"NUL in target":  one(object.Entry{Type: object.Symlink, Target: "a\x00"}),
	}
}

func TestDecodingGivesBackWhatWasEncoded(t *testing.T) {
	tree, err := object.DecodeTree(sampleTree.Append(nil))
	require.NoError(t, err)
	require.Equal(t, sampleTree, tree)
	list, err := object.DecodeList(sampleList.Append(nil), sampleListSize, true)
	require.NoError(t, err)
	require.Equal(t, sampleList, list)
}

func TestBadTreeIsRefusedCheaply(t *testing.T) {
	for name, data := range badTrees() {
		var err error
		require.Less(t, allocated(func() { _, err = object.DecodeTree(data) }), uint64(64<<10), name)
		require.ErrorIs(t, err, wire.ErrMalformed, name)
	}
}

func TestBadListIsRefusedCheaply(t *testing.T) {
	run := func(size int64) object.Piece { return object.Piece{Kind: object.Zeros, Size: size} }
	for name, list := range map[string]object.List{
		"empty":         nil,
		"too little":    {run(9)},
		"too much":      {run(10), run(1)},
		"huge":          {{Size: 1 << 40}},
		"empty piece":   {run(0), run(10)},
		"negative":      {run(-1), run(11)},
		"sum overflows": {run(math.MaxInt64), run(math.MaxInt64), run(12)},
		"sublist":       {{Kind: object.Sublist, Size: 10}},
		"unknown kind":  {{Kind: object.Sublist + 1, Size: 10}},
	} {
		var err error
		require.Less(t, allocated(func() { _, err = object.DecodeList(list.Append(nil), 10, false) }), uint64(64<<10), name)
		require.ErrorIs(t, err, wire.ErrMalformed, name)
	}
}

func TestIDIsReadBackOnlyFromItsFullText(t *testing.T) {
	id := object.Sum([]byte("x"))
	text, err := id.MarshalText()
	require.NoError(t, err)
	var back object.ID
	require.NoError(t, back.UnmarshalText(text))
	require.Zero(t, id.Compare(back))
	for _, bad := range []string{"", id.String(), string(text) + "00", strings.Repeat("z", len(text))} {
		require.Error(t, back.UnmarshalText([]byte(bad)), bad)
	}
}

func FuzzDecodeTree(f *testing.F) {
	f.Add(sampleTree.Append(nil))
	for _, data := range badTrees() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tree, err := object.DecodeTree(data)
		if err != nil {
			require.Nil(t, tree)
			return
		}
		for i, e := range tree {
			require.NotContains(t, []string{"", ".", ".."}, e.Name)
			require.NotContains(t, e.Name, "/")
			require.Same(t, &tree[i], tree.Find(e.Name))
		}
		again, err := object.DecodeTree(tree.Append(nil))
		require.NoError(t, err)
		require.Equal(t, tree, again)
	})
}

func FuzzDecodeList(f *testing.F) {
	f.Add(sampleList.Append(nil), int64(sampleListSize), true)
	f.Add(sampleList.Append(nil), int64(sampleListSize), false)
	f.Add([]byte{1, 5}, int64(5), false)
	f.Fuzz(func(t *testing.T, data []byte, size int64, allowSublists bool) {
		list, err := object.DecodeList(data, size, allowSublists)
		if err != nil {
			require.Nil(t, list)
			return
		}
		again, err := object.DecodeList(list.Append(nil), size, allowSublists)
		require.NoError(t, err)
		require.Equal(t, list, again)
		for _, p := range list {
			require.Positive(t, p.Size)
			require.True(t, allowSublists || p.Kind != object.Sublist)
			size -= p.Size
		}
		require.Zero(t, size)
	})
}
