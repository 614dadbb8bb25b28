package sys

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSyncfsIsBelievedFromLinux58On(t *testing.T) {
	for release, want := range map[string]bool{
		"4.19.0-21-amd64": false, "5.4.0": false, "5.7.19": false, "": false,
		"5.8.0": true, "5.15.153.1-microsoft-standard-WSL2": true, "6.1.0": true,
	} {
		require.Equal(t, want, reportsSyncErrors(release), release)
	}
}

func TestUnwrittenBytesAreThoseDirtyOrOnTheirWay(t *testing.T) {
	total, known := unwrittenBytes("MemTotal: 9 kB\nDirty:   100 kB\nWriteback:  20 kB\nWritebackTmp: 7 kB\n")
	require.True(t, known)
	require.EqualValues(t, 120<<10, total)
	_, known = unwrittenBytes("MemTotal: 9 kB\n")
	require.False(t, known)
}
