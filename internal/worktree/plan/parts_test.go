package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

func TestPlanWithPartsOutsideIsDecodedAsItWasAndRefusedIfCutShort(t *testing.T) {
	folder := object.Entry{Type: object.Folder, Perm: 0o755, Attrs: object.AttrsOf(map[string]string{"user.k": "v"})}
	p := &plan.Plan{Steps: plan.Steps{{Path: ".", Old: folder, New: folder, Idle: true}}, Made: make(object.Loose)}
	require.True(t, p.Idle())
	for _, name := range []string{"b", "a"} {
		p.AddOutside("/main/.git", p.Steps.With(plan.Steps{{Path: name, New: p.Made.AddFile(folder, []byte("ref")), Git: true}}))
	}
	require.False(t, p.Idle())
	require.Len(t, p.Outside[0].Steps, 3)

	data := p.Encode()
	decoded, err := plan.DecodePlan(data)
	require.NoError(t, err)
	require.Equal(t, p, decoded)
	for cut := range data {
		if short, err := plan.DecodePlan(data[:cut]); err == nil {
			require.Empty(t, short.Made, "only the end of a list can pass for the end")
		}
	}
}
