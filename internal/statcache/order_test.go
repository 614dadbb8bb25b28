package statcache_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRecordWithARepeatedOrUnsortedNameIsIgnored(t *testing.T) {
	for _, names := range [][]string{{"a", "a"}, {"b", "a"}} {
		c := newCacheFile(t)
		c.save(stamp, records{".": record(1, names...)})
		require.Empty(t, c.load().Folder(".").Names)
	}
}
