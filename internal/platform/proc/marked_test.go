package proc

import (
	"context"
	"crypto/rand"
	"io"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

const markVariable = "PROC_TEST_MARKS"

// newMark returns a mark that no process outside the test has.
func newMark() string { return rand.Text() }

func needsProc(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("marked processes are found in /proc")
	}
}

// linger starts a process. end lets it finish, and returns how it did.
func linger(t *testing.T, env string) (end func() error) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo; read -r _; exit 0")
	cmd.Env = []string{env}
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = io.ReadFull(out, make([]byte, 1))
	require.NoError(t, err)
	return func() error {
		in.Close()
		return cmd.Wait()
	}
}

func TestOnlyOtherProcessesWithTheVeryMarkAreKilled(t *testing.T) {
	needsProc(t)
	mark := newMark()
	alone, among := linger(t, markVariable+"="+mark), linger(t, markVariable+"=a "+mark+" b")
	longer, elsewhere := linger(t, markVariable+"="+mark+"x"), linger(t, "X"+markVariable+"="+mark)
	require.NoError(t, KillMarked(t.Context(), markVariable, mark))
	require.ErrorContains(t, alone(), "killed")
	require.ErrorContains(t, among(), "killed")
	require.NoError(t, longer())
	require.NoError(t, elsewhere())
}

func TestAKillThatWasNotAwaitedIsAnError(t *testing.T) {
	needsProc(t)
	mark := newMark()
	end := linger(t, markVariable+"="+mark)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, KillMarked(ctx, markVariable, mark), context.Canceled)
	require.ErrorContains(t, end(), "killed")
}
