package migrations

import (
	"context"
	"testing"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/storage/layout"
)

// AddStep is AddSteps for a step that works on the store.
func AddStep(t *testing.T, added func(context.Context, layout.Store, afero.Fs) error) {
	AddSteps(t)
	steps = append(steps, added)
}

// AddSteps raises the current version by one for each step, until the test ends.
func AddSteps(t *testing.T, added ...func() error) {
	before := steps
	t.Cleanup(func() { steps = before })
	for _, run := range added {
		steps = append(steps, func(context.Context, layout.Store, afero.Fs) error { return run() })
	}
}
