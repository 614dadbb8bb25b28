package plan_test

import (
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

var (
	folder = object.Entry{Type: object.Folder, Perm: 0o755, ID: object.ID{1}}
	file   = object.Entry{Type: object.File, Perm: 0o644, ID: object.ID{2}, Size: 9, Mtime: -5}
	sample = plan.Steps{
		{Path: ".", Old: folder, New: folder, Idle: true},
		{Path: "a", Old: file, New: folder},
		{Path: "a/\xff", New: file, SetTime: true},
		{Path: "a.link", Old: object.Entry{Type: object.Symlink, Target: "../x"}},
	}
)

func withPaths(paths ...string) []byte {
	var steps plan.Steps
	for _, path := range paths {
		steps = append(steps, plan.Step{Path: path, New: folder})
	}
	return steps.Encode()
}

func badPlans() map[string][]byte {
	whole := sample.Encode()
	return map[string][]byte{
		"no steps":        nil,
		"no root":         withPaths("a"),
		"second root":     withPaths(".", "."),
		"empty path":      withPaths(".", ""),
		"parent":          withPaths(".", ".."),
		"through parent":  withPaths(".", "a/../../b"),
		"absolute":        withPaths(".", "/a"),
		"not clean":       withPaths(".", "a//b"),
		"cut short":       whole[:len(whole)-1],
		"huge path":       binary.AppendUvarint(withPaths("."), 1<<30),
		"unknown flag":    []byte("\x01.\x04\x00\x00"),
		"unknown type":    []byte("\x01.\x00\x09\x00"),
		"trailing length": append(withPaths("."), 0x80),
	}
}

func TestDecodeGivesBackTheSteps(t *testing.T) {
	steps, err := plan.Decode(sample.Encode())
	require.NoError(t, err)
	require.Equal(t, sample, steps)
}

func TestBadPlanIsRefusedCheaply(t *testing.T) {
	for name, data := range badPlans() {
		var err error
		require.Less(t, allocated(func() { _, err = plan.Decode(data) }), uint64(64<<10), name)
		require.ErrorIs(t, err, wire.ErrMalformed, name)
	}
}

func TestFindLooksStepsUpInWalkOrder(t *testing.T) {
	for i, step := range sample {
		require.Same(t, &sample[i], sample.Find(step.Path))
	}
	require.Nil(t, sample.Find("a/other"))
}

func TestReversedStepsLeadBackButNeverRemoveTheRoot(t *testing.T) {
	back := sample.Reversed()
	require.Equal(t, plan.Step{Path: "a", Old: folder, New: file}, back[1])
	require.Equal(t, sample, back.Reversed())

	made := plan.Steps{{Path: ".", New: folder}}
	require.Equal(t, plan.Steps{{Path: ".", Old: folder, New: folder, Idle: true}}, made.Reversed())
}

func TestCancelledStepsChangeNothing(t *testing.T) {
	steps := slices.Clone(sample)
	require.False(t, steps.Idle())
	for i := range steps {
		steps[i].Cancel()
		require.Equal(t, sample[i].Old, steps[i].New)
		require.False(t, steps[i].SetTime)
	}
	require.True(t, steps.Idle())
}

func TestScopeOfStepsHoldsOnlyWhatTheyReplace(t *testing.T) {
	in := sample.Scope()
	require.False(t, in.In())
	require.True(t, in.At("a/anything").In())
	require.True(t, in.At("a.link").In())
	require.True(t, in.At("other").Out())
}

func FuzzDecode(f *testing.F) {
	f.Add(sample.Encode())
	for _, data := range badPlans() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		steps, err := plan.Decode(data)
		if err != nil {
			require.Nil(t, steps)
			return
		}
		require.Equal(t, ".", steps[0].Path)
		for _, step := range steps[1:] {
			for name := range strings.SplitSeq(step.Path, "/") {
				require.NotContains(t, []string{"", ".", ".."}, name)
			}
		}
		again, err := plan.Decode(steps.Encode())
		require.NoError(t, err)
		require.Equal(t, steps, again)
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
