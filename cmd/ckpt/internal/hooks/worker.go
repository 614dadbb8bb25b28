package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/ckpt/ckpt/internal/platform/proc"
	"github.com/ckpt/ckpt/internal/workspace"
)

const (
	// usualPatience is well within the timeout that the hooks are installed with.
	usualPatience    = 20 * time.Second
	patienceVariable = "CKPT_HOOK_WAIT"

	// How long a hook goes on reading after an event, and after one that it has
	// given up on. With usualPatience, both are within the timeout too.
	drainAfterEvent = 100 * time.Millisecond
	drainAfterFault = 5 * time.Second

	// InBackground is what the user is told when the agent can wait no longer.
	InBackground = "the checkpoint is taking long, and goes on in the background; it may hold part of the agent's next step"
)

func patience() time.Duration {
	if d, err := time.ParseDuration(os.Getenv(patienceVariable)); err == nil {
		return d
	}
	return usualPatience
}

// readEvent reads an event, and then the rest of the input, so that the agent's
// write does not fail. It does not depend on the agent closing the input.
func readEvent(ctx context.Context, agent Agent, input io.Reader) (Call, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	input = proc.UntilDone(ctx, input)
	call, err := agent.ReadCall(input)
	drain := drainAfterEvent
	if err != nil {
		drain = drainAfterFault
	}
	timer := time.AfterFunc(drain, cancel)
	defer timer.Stop()
	_, _ = io.Copy(io.Discard, input)
	return call, err
}

// HandOff reads an event from standard input, and passes it to a worker: this program
// again, whose arguments make it call Work. It waits for the worker's messages as
// long as the agent will.
func HandOff(ctx context.Context, agent Agent, workerArgs ...string) (messages []string, err error) {
	call, err := readEvent(ctx, agent, os.Stdin)
	if errors.Is(err, context.Canceled) {
		return nil, errors.New("the hook was interrupted before it had read the event")
	}
	if err != nil {
		call = Call{Agent: agent.Name, Fault: err.Error()} // for 'hook status' to show too
	} else if call.Moment == "" {
		return nil, nil
	}
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, workerArgs...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// Not left to a goroutine, which this process might not wait for.
	err = errors.Join(json.NewEncoder(in).Encode(call), in.Close())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = out.Close() })
	switch err := json.NewDecoder(out).Decode(&messages); {
	case err != nil && ctx.Err() != nil:
		return []string{InBackground}, nil
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("its worker died: %w", cmd.Wait())
	default:
		return messages, err
	}
}

// Work makes the checkpoint. It has a session of its own, so a signal that
// ends ctx was meant for this very process, and not for the hook or the agent.
func Work(ctx context.Context, openStore func() (workspace.Finder, error)) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the hook may have stopped waiting
	told := false
	tell := func(messages []string) bool {
		heard := !told && json.NewEncoder(os.Stdout).Encode(messages) == nil
		told = true
		return heard
	}
	var call Call
	err := json.NewDecoder(proc.UntilDone(ctx, os.Stdin)).Decode(&call)
	if err != nil {
		tell([]string{Failure(err)})
		return
	}
	finder, err := openStore()
	if err != nil {
		tell([]string{Failure(err)})
		return
	}
	recorder := &Recorder{
		Finder: finder, Patience: patience(),
		Tell: tell, Slow: func() { tell([]string{InBackground}) },
	}
	recorder.Record(ctx, call)
	if call.Moment == EndOfTurn && ctx.Err() == nil {
		recorder.Tidy(ctx, call)
	}
}
