package migrations_test

import (
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/migrations"
)

func TestStepThatMissesAFileIsNotTakenForAMissingStore(t *testing.T) {
	s := newOldStore(t)
	migrations.AddSteps(t, func() error { return fmt.Errorf("read an old pack: %w", fs.ErrNotExist) })

	require.ErrorContains(t, s.open(), "read an old pack")
}

func TestHalfMadeStoreKeepsTheFormatOfItsDatabase(t *testing.T) {
	s := newOldStore(t)
	s.Remove("format")
	s.Remove("packs")
	ran := false
	migrations.AddSteps(t, func() error { ran = true; return nil })

	require.NoError(t, s.open())

	require.True(t, ran, "the old database was declared current without its step")
}
