package meta_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/meta"
)

func TestExceptKeepsTheEarlierStartsOfJustThosePaths(t *testing.T) {
	paths := []string{".", "a", "a/b", "a/b/c", "a/\xff\"", "ab", "d"}
	forks := []ulid.ULID{{1}, {2}}
	random := rand.New(rand.NewPCG(1, 1))
	somePaths := func() (some []string) {
		for range random.IntN(5) {
			some = append(some, paths[random.IntN(len(paths))])
		}
		return some
	}
	record := func() meta.Merged {
		merged := make(meta.Merged)
		for _, fork := range forks[:random.IntN(3)] {
			merged[fork] = make(meta.Starts)
			for _, path := range somePaths() {
				merged[fork].Set(path, ulid.ULID{byte(random.IntN(4))})
			}
		}
		return merged
	}
	for range 500 {
		before := record()
		after := record()
		left := somePaths()
		stored, err := json.Marshal(after.Except(left, before))
		require.NoError(t, err)
		var got meta.Merged
		require.NoError(t, json.Unmarshal(stored, &got))

		for _, path := range paths {
			want := after
			if slices.ContainsFunc(left, func(l string) bool { return l == "." || strings.HasPrefix(path+"/", l+"/") }) {
				want = before
			}
			for _, fork := range forks {
				require.Equal(t, want[fork].At(path), got[fork].At(path), path)
			}
		}
	}
}
