package testkit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Await waits for something that gives no event. Its limit only turns a hang into a failure.
func Await(t testing.TB, happened func() bool) {
	t.Helper()
	require.Eventually(t, happened, 5*time.Minute, time.Millisecond)
}
