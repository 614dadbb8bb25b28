package panics_test

import (
	"errors"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ckpt/ckpt/internal/base/panics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAFunctionThatReturnsKeepsItsError(t *testing.T) {
	for _, want := range []error{nil, io.EOF} {
		require.Equal(t, want, panics.Catch(func() error { return want }))
	}
}

func TestAFunctionThatDoesNotReturnGivesItsCauseAndStack(t *testing.T) {
	for want, fn := range map[string]func(){
		"panic: 42":                        func() { panic(42) },
		"panic: EOF":                       func() { panic(io.EOF) },
		"nil argument":                     func() { panic(nil) },
		"panic: runtime.Goexit was called": runtime.Goexit,
	} {
		err := panics.Catch(func() error { fn(); return nil })
		require.ErrorIs(t, err, panics.ErrPanic)
		require.ErrorContains(t, err, want)
		caught, ok := errors.AsType[*panics.Error](err)
		require.True(t, ok)
		require.Contains(t, string(caught.Stack()), "panics_test.go")
	}
}

func TestAPanicWithAnErrorMatchesThatError(t *testing.T) {
	require.ErrorIs(t, panics.Catch(func() error { panic(io.EOF) }), io.EOF)
}
