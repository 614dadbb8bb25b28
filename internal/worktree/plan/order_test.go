package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/wire"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

func TestPlanWithARepeatedOrUnsortedPathIsRefused(t *testing.T) {
	for _, paths := range [][]string{{".", "a", "a"}, {".", "b", "a"}} {
		_, err := plan.Decode(withPaths(paths...))
		require.ErrorIs(t, err, wire.ErrMalformed, "%q", paths)
	}
}
