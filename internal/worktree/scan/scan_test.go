package scan_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/statcache"
)

// subject is a directory in memory, and the objects that its scans have found.
type subject struct {
	testkit.Dir
	t       *testing.T
	disk    *faultfs.Fs
	objects testkit.Objects
	forest  *object.Forest
	stored  int // bytes that were handed to the sink
}

func newSubject(t *testing.T) *subject {
	s := &subject{t: t, disk: faultfs.New()}
	s.Dir = testkit.Dir{T: t, Fs: s.disk.Quiet(), Path: "/dir"}
	s.forest = object.NewForest(&s.objects)
	s.Mkdir(".")
	return s
}

// Put counts for one goroutine only, which is all that a scan of one file has.
func (s *subject) Put(ctx context.Context, id object.ID, data []byte) error {
	s.stored += len(data)
	return s.objects.Put(ctx, id, data)
}

func (s *subject) PutTree(ctx context.Context, id object.ID, data []byte) error {
	return s.Put(ctx, id, data)
}

func (s *subject) Flush(context.Context) error { return nil }

func (s *subject) request() *scan.Request {
	return &scan.Request{Fs: s.disk, Dir: s.Path, Store: "/dir/store", Cache: new(statcache.Cache), Forest: s.forest}
}

// scanOneFile returns what is saved of the file "a", or else why nothing is.
func (s *subject) scanOneFile() string {
	req := s.request()
	req.NewSink = func() scan.Sink { return s }
	snapshot, err := scan.Run(s.t.Context(), req)
	require.NoError(s.t, err)
	e, err := s.forest.Find(s.t.Context(), &snapshot.Root, "a")
	require.NoError(s.t, err)
	if !e.Held() {
		return e.Reason.String()
	}
	var content strings.Builder
	joiner := object.Joiner{Loader: &s.objects}
	require.NoError(s.t, joiner.Copy(s.t.Context(), &content, e))
	return content.String()
}

const (
	size          = 1 << 20
	blocksPerRead = size / (64 << 10)
)

// beforeBlock calls do before each read of a block of "a", with how many there have been.
func (s *subject) beforeBlock(do func(n int)) {
	n := -1 // the first read is of the header, by which a database is known
	s.disk.Before = func(op faultfs.Op) error {
		if op.Name == "read" && op.Path == s.At("a") {
			n++
			if n > 0 {
				do(n)
			}
		}
		return nil
	}
}

// onBothSizes runs a test on a file that waits in memory, and on one that is too large for that.
func onBothSizes(t *testing.T, test func(t *testing.T, s *subject, large bool)) {
	t.Run("small", func(t *testing.T) { test(t, newSubject(t), false) })
	t.Run("large", func(t *testing.T) {
		scan.HoldBackAtMost(t, size-1)
		test(t, newSubject(t), true)
	})
}

func TestFileThatChangesDuringEveryReadStoresNothing(t *testing.T) {
	onBothSizes(t, func(t *testing.T, s *subject, _ bool) {
		s.Write("a", testkit.Noise(0, size))
		s.beforeBlock(func(n int) {
			if n%blocksPerRead == 0 {
				s.Write("a", testkit.Noise(byte(n), size))
			}
		})
		require.Equal(t, "unstable", s.scanOneFile())
		require.Less(t, s.stored, 1<<10)
	})
}

func TestFileThatChangesDuringEverySecondReadIsStoredAtMostOnce(t *testing.T) {
	onBothSizes(t, func(t *testing.T, s *subject, large bool) {
		s.Write("a", testkit.Noise(0, size))
		s.beforeBlock(func(n int) {
			if n%(2*blocksPerRead) == 0 {
				s.Write("a", testkit.Noise(byte(n), size))
			}
		})
		require.Equal(t, "unstable", s.scanOneFile())
		require.Less(t, s.stored, size)
		require.Equal(t, large, s.stored > 1<<10)
	})
}

func TestLogThatGrowsAfterOneQuietReadIsSaved(t *testing.T) {
	onBothSizes(t, func(t *testing.T, s *subject, _ bool) {
		content := testkit.Noise(1, size)
		s.Write("a", content)
		s.beforeBlock(func(n int) {
			if n > blocksPerRead {
				s.Write("a", content+strings.Repeat("one more line\n", n))
			}
		})
		require.Zero(t, strings.Compare(content, s.scanOneFile()), "the content differs, and is too long to print")
	})
}

func TestFileThatIsCutShortDuringEitherReadIsReadAgain(t *testing.T) {
	for _, block := range []int{2, blocksPerRead + 2} {
		s := newSubject(t)
		s.Write("a", testkit.Noise(1, size))
		s.beforeBlock(func(n int) {
			if n == block {
				s.Write("a", "short")
			}
		})
		require.Equal(t, "short", s.scanOneFile())
	}
}

func TestOldFileThatChangesIsGivenUpAtOnceAndReadAgain(t *testing.T) {
	s := newSubject(t)
	s.Write("a", testkit.Noise(1, size))
	s.Write("newer", "") // which shows that the clock has moved on
	s.Remove("newer")
	s.Write(".ckptignore", "")
	rewritten := testkit.Noise(2, size)
	s.beforeBlock(func(n int) {
		if n == 2 {
			s.Write("a", rewritten)
		}
	})
	req := s.request()
	req.NewSink = func() scan.Sink { return &s.objects }
	snapshot, err := scan.Run(t.Context(), req)
	require.NoError(t, err)
	e, err := s.forest.Find(t.Context(), &snapshot.Root, "a")
	require.NoError(t, err)
	want, err := new(object.Splitter).Split(whole{strings.NewReader(rewritten)}, size, func(object.ID, []byte) error { return nil })
	require.NoError(t, err)
	require.Equal(t, want, e.ID)
}

type whole struct{ *strings.Reader }

func (whole) NextData(off int64) int64 { return off }

func TestScanCountsWhatItHoldsAndNamesWhatItLeavesOut(t *testing.T) {
	s := newSubject(t)
	for _, path := range []string{"a", "sub/b", "sub/c.log", "sub/.git/HEAD", "store/meta.db", "filtered", "unnamed/d"} {
		s.Write(path, "123")
	}
	s.Write(".ckptignore", "*.log\n")
	s.Symlink("a", "link")
	req := s.request()
	req.Scope = scope.New(nil, []string{"unnamed"})
	req.ExcludedFor = "a filter says so"
	req.Excluded = func(string) ([]string, error) { return []string{"filtered"}, nil }
	snapshot, err := scan.Run(t.Context(), req)
	require.NoError(t, err)

	require.Equal(t, meta.Counts{Files: 3, Folders: 1, Symlinks: 1, Bytes: 12, Excluded: 4}, snapshot.Counts)
	details := make(map[string]string)
	for _, o := range snapshot.LeftOut {
		details[o.Path] = o.Detail
	}
	require.Equal(t, map[string]string{
		"filtered": "a filter says so", "store": "ckpt's store", "sub/.git": "version control", "sub/c.log": "*.log in .ckptignore",
	}, details)
}
