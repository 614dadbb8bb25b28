package scan

import "testing"

// HoldBackAtMost makes a smaller file count as a large one, until the test ends.
func HoldBackAtMost(t *testing.T, size int64) {
	usual := maxHeldBack
	maxHeldBack = size
	t.Cleanup(func() { maxHeldBack = usual })
}
