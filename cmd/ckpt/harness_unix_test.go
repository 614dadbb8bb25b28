//go:build unix

package main

import (
	"time"

	"github.com/stretchr/testify/require"
)

func (h *harness) until(done func() bool) {
	h.t.Helper()
	for !done() {
		require.NoError(h.t, h.ctx.Err())
		time.Sleep(5 * time.Millisecond)
	}
}
