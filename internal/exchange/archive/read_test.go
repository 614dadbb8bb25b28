package archive

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

var (
	usual  = scan.Limits{Entries: scan.MaxEntries}
	forced = scan.Limits{}
)

func tarOf(t *testing.T, count int, header func(i int) tar.Header) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for i := range count {
		require.NoError(t, w.WriteHeader(new(header(i))))
	}
	require.NoError(t, w.Close())
	return archive.Bytes()
}

func read(t *testing.T, r io.Reader, limits scan.Limits) (*Tree, error) {
	return Read(t.Context(), r, object.Entry{Type: object.Folder}, limits, func(object.ID, []byte) error { return nil })
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTreeKeepsNoHeaderInMemory(t *testing.T) {
	const count, size = 10, 100_000
	long := strings.Repeat("x", 120) // too long for a plain header
	padding := map[string]string{"comment": strings.Repeat("c", size)}
	for name, header := range map[string]func(i int) tar.Header{
		"PAX name": func(i int) tar.Header {
			return tar.Header{Name: fmt.Sprint(long, i), PAXRecords: padding}
		},
		"PAX folder": func(i int) tar.Header {
			return tar.Header{Name: fmt.Sprint(long, i, "/", long), PAXRecords: padding}
		},
		"PAX target": func(i int) tar.Header {
			return tar.Header{Name: fmt.Sprint(long, i), Typeflag: tar.TypeSymlink, Linkname: long, PAXRecords: padding}
		},
		"GNU name": func(i int) tar.Header {
			return tar.Header{Name: fmt.Sprint(long, i, strings.Repeat("/", size), "x"), Format: tar.FormatGNU}
		},
	} {
		archive := tarOf(t, count, header)
		before := liveBytes()
		tree, err := read(t, bytes.NewReader(archive), usual)
		require.NoError(t, err, name)
		require.Less(t, liveBytes()-before, int64(count*size/4), name)
		require.Len(t, tree.root.children, count, name)
		require.NotNil(t, tree.find(long+"0"), name)
		runtime.KeepAlive(archive)
	}
}

func TestPathOfAMegabyteIsRefused(t *testing.T) {
	archive := tarOf(t, 1, func(int) tar.Header { return tar.Header{Name: strings.Repeat("./", 500_000) + "x"} })
	_, err := read(t, bytes.NewReader(archive), forced)
	require.ErrorIs(t, err, errs.ErrInvalid)
	require.ErrorContains(t, err, "has a path of over 131072 bytes")
}

func TestPathsThatOutweighTheirEntriesAreRefusedUnlessForced(t *testing.T) {
	deep := strings.Repeat(strings.Repeat("d", maxName)+"/", 250)
	archive := tarOf(t, 3, func(i int) tar.Header { return tar.Header{Name: fmt.Sprint(i, "/", deep, "x")} })
	_, err := read(t, bytes.NewReader(archive), usual)
	require.ErrorIs(t, err, scan.ErrTooLarge)
	require.EqualError(t, err, "it has over 16.0 MiB of paths and symlink targets")
	_, err = read(t, bytes.NewReader(archive), forced)
	require.NoError(t, err)
}

func TestEachEntryOfALargeArchiveMayHave512BytesOfPathAndTarget(t *testing.T) {
	r := &reader{
		tree:   newTree(object.Entry{Type: object.Folder}),
		limits: usual, phase: progress.Begin(t.Context(), "importing", 0, 0),
	}
	r.tree.pathBytes = pathBytes // as if earlier entries had used up all that is shared
	link := func(name string, size int) error {
		target := strings.Repeat("x", size-len(name+"/"))
		return r.entry(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}, strings.NewReader(""))
	}
	for _, name := range []string{"a", "b", "b", "b"} {
		require.NoError(t, link(name, 512))
	}
	require.ErrorIs(t, link("c", 513), scan.ErrTooLarge)
}

// zstdFrame returns data as one raw block, in a frame with a window of 1<<windowLog.
func zstdFrame(windowLog int, data []byte) []byte {
	frame := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, byte(windowLog-10) << 3}
	const last = 1
	block := len(data)<<3 | last
	frame = append(frame, byte(block), byte(block>>8), byte(block>>16))
	return append(frame, data...)
}

func TestLargeZstdWindowIsRefusedUnlessForced(t *testing.T) {
	plain := tarOf(t, 1, func(int) tar.Header { return tar.Header{Name: "a"} })
	_, err := read(t, bytes.NewReader(zstdFrame(26, plain)), usual)
	require.NoError(t, err)

	inSecondFrame := append(zstdFrame(20, plain[:512]), zstdFrame(27, plain[512:])...)
	for _, archive := range [][]byte{zstdFrame(27, plain), inSecondFrame} {
		_, err = read(t, bytes.NewReader(archive), usual)
		require.ErrorIs(t, err, scan.ErrTooLarge)
		require.EqualError(t, err, "it has over 64.0 MiB of zstd window to hold in memory")
		tree, err := read(t, bytes.NewReader(archive), forced)
		require.NoError(t, err)
		require.NotNil(t, tree.find("a"))
	}

	_, err = read(t, bytes.NewReader(zstdFrame(28, plain)), forced)
	require.ErrorIs(t, err, errs.ErrInvalid)
	require.ErrorContains(t, err, "decompress it first")
}
