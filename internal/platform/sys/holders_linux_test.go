package sys

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// The child here has this process's name, as one has that has not executed its own program yet.
func TestAChildThatIsJustStartingIsNoHolder(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	st, err := statx(unix.AT_FDCWD, file.Name(), 0)
	require.NoError(t, err)
	child := exec.CommandContext(t.Context(), "sh", "-c", `printf %s "$0" > /proc/self/comm; echo; sleep 0.01 3>&-; exec 3>&-; read -r line`, nameOf("self"))
	child.ExtraFiles = []*os.File{file}
	input, err := child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	require.NoError(t, file.Close())
	_, err = output.Read(make([]byte, 1))
	require.NoError(t, err)

	holders := Holders(st.ID())[st.ID()]
	require.NoError(t, input.Close())
	_ = child.Wait() // which fails, since the child has read no line
	require.Empty(t, holders)
}
