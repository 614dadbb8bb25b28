package agent_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/internal/testkit"
)

func TestPlanThatIsCancelledAtAnyPointLeavesNoHalfStepAndCanBeResumed(t *testing.T) {
	t.Parallel()
	writes := func(name string) agent.Step {
		return do(name, func(_ context.Context, dir string) error { return write(dir, name, name) })
	}
	plan := sub("plan", parallel("both", sub("left", writes("a")), sub("right", writes("b"))))
	testkit.CancelAtEveryPoint(t.Context(), func(ctx context.Context) {
		f := newFixture(t)
		x, err := f.runner.Start(ctx, f.Path, plan)
		if err != nil {
			require.ErrorIs(t, err, context.Canceled)
			require.Empty(t, f.plans())
			return
		}
		_, err = x.Wait()
		if err != nil {
			require.False(t, f.Exists("a") || f.Exists("b"), "%v", err)
			x, err = f.runner.Resume(t.Context(), x.ID(), plan)
			require.NoError(t, err)
			_, err = x.Wait()
			require.NoError(t, err)
		}
		require.Equal(t, "ab", f.Read("a")+f.Read("b"))
		require.Empty(t, f.interrupted())
	})
}

func TestGuardThatIsCancelledAtAnyPointKeepsBothOrNeither(t *testing.T) {
	t.Parallel()
	testkit.CancelAtEveryPoint(t.Context(), func(ctx context.Context) {
		f := newFixture(t)
		err := f.guard(ctx, func(ctx context.Context) error {
			f.Write("file", "changed")
			return f.guard(ctx, func(ctx context.Context) error { return f.memory.Set(ctx, "key", []byte("set")) })
		})
		require.Equal(t, err == nil, f.Read("file") == "changed", "%v", err)
		require.Equal(t, err == nil, f.recall()["key"] == "set")
		require.Empty(t, f.interrupted())
	})
}
