package migrations

import (
	"context"
	"testing"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/layout"
)

// AddSteps raises the current version by one for each step, until the test ends.
func AddSteps(t *testing.T, added ...func() error) {
	before := steps
	t.Cleanup(func() { steps = before })
	for _, run := range added {
		steps = append(steps, func(context.Context, layout.Store, afero.Fs) error { return run() })
	}
}
