package local

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func listening(t *testing.T) (name string, l *Listener) {
	name = rand.Text()
	l, err := Listen(name)
	require.NoError(t, err)
	t.Cleanup(l.Close)
	return name, l
}

func pair(t *testing.T) (near, far *Conn) {
	name, l := listening(t)
	near, err := Dial(name)
	require.NoError(t, err)
	t.Cleanup(near.Close)
	far, err = l.Accept()
	require.NoError(t, err)
	return near, far
}

func TestANameHasOneHolderUntilThatLetsGo(t *testing.T) {
	name, l := listening(t)
	_, err := Listen(name)
	require.ErrorIs(t, err, ErrTaken)

	l.Close()
	_, err = l.Accept()
	require.Error(t, err)
	_, err = Dial(name)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	again, err := Listen(name)
	require.NoError(t, err)
	again.Close()
}

func TestMessagesOfAnySizeArriveWhole(t *testing.T) {
	near, far := pair(t)
	require.Equal(t, os.Getpid(), near.Peer)
	messages := [][]byte{{}, []byte("short"), bytes.Repeat([]byte("long"), 1<<18)}
	go func() {
		defer far.Close()
		for _, message := range messages {
			assert.NoError(t, far.Send(message))
		}
	}()
	for _, want := range messages {
		got, err := near.Receive()
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
	}
	_, err := near.Receive()
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.ErrorIs(t, near.Send(nil), syscall.EPIPE)
}

func TestAPeerThatIsSilentOrRavesIsGivenUpOn(t *testing.T) {
	near, far := pair(t)
	defer far.Close()
	_, err := near.Receive()
	require.ErrorIs(t, err, errSilent)

	_, err = syscall.Write(far.fd, []byte("junk"))
	require.NoError(t, err)
	_, err = near.Receive()
	require.ErrorIs(t, err, errTooLong)
}

func TestAnotherUserWhoHasTheNameIsNotSpokenTo(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can be another user")
	}
	name := rand.Text()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	defer func() { _ = syscall.Close(fd) }()
	require.NoError(t, syscall.Bind(fd, address(name)))
	listened := make(chan error)
	go func() {
		runtime.LockOSThread() // which so ends with the goroutine
		const nobody = 65534
		_, _, _ = syscall.RawSyscall(syscall.SYS_SETRESUID, nobody, nobody, nobody)
		listened <- syscall.Listen(fd, 1)
	}()
	require.NoError(t, <-listened)

	_, err = Dial(name)
	require.ErrorContains(t, err, "another user's")
}
