package agent_test

import (
	"context"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/layout"
)

func TestTokenThatCannotBeProbedIsAnErrorAndNotALiveStep(t *testing.T) {
	f := newFixture(t)
	f.prepare()
	f.dieIn(t.Context(), "agent", func(context.Context) { f.spoil() })
	step := f.interrupted()[0]
	token := layout.Store(f.st.Path()).Token(step.ID)
	require.NoError(t, os.Symlink(token, token))

	_, err := f.runner.Interrupted(t.Context())
	require.ErrorIs(t, err, syscall.ELOOP)

	t.Setenv("CKPT_STEPS", step.ID.String())
	require.ErrorIs(t, f.guard(t.Context(), nothing), syscall.ELOOP)
}
