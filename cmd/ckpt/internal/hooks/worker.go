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
	"github.com/ckpt/ckpt/internal/workspace/agents"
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

// readAndDrain reads an event, and then the rest of the input, so that the agent's
// write does not fail. It does not depend on the agent closing the input.
func readAndDrain(ctx context.Context, agent agents.Agent, input io.Reader) (Call, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	input = proc.UntilDone(ctx, input)
	call, err := ReadCall(agent, input)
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
// again, whose arguments make it call Work. It waits for the worker's notices as
// long as the agent will.
func HandOff(ctx context.Context, agent agents.Agent, workerArgs ...string) (Reply, error) {
	call, err := readAndDrain(ctx, agent, os.Stdin)
	if errors.Is(err, context.Canceled) {
		return Reply{}, errors.New("the hook was interrupted before it had read the event")
	}
	if err != nil {
		call = Call{Agent: agent.Name, Fault: err.Error()} // for 'hook status' to show too
	} else if call.Moment == "" {
		return Reply{}, nil
	}
	said, err := askWorker(ctx, call, workerArgs)
	return said.Reply(call), err
}

func askWorker(ctx context.Context, call Call, workerArgs []string) (said Notices, err error) {
	binary, err := os.Executable()
	if err != nil {
		return said, err
	}
	cmd := exec.Command(binary, workerArgs...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	in, err := cmd.StdinPipe()
	if err != nil {
		return said, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return said, err
	}
	if err := cmd.Start(); err != nil {
		return said, err
	}
	// Not left to a goroutine, which this process might not wait for.
	err = errors.Join(json.NewEncoder(in).Encode(call), in.Close())
	if err != nil {
		return said, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = out.Close() })
	switch err := json.NewDecoder(out).Decode(&said); {
	case err != nil && ctx.Err() != nil:
		return forUser(InBackground), nil
	case errors.Is(err, io.EOF):
		return said, fmt.Errorf("its worker died: %w", cmd.Wait())
	default:
		return said, err
	}
}

// Work makes the checkpoint. It has a session of its own, so a signal that
// ends ctx was meant for this very process, and not for the hook or the agent.
func Work(ctx context.Context, open func() (*Recorder, error)) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the hook may have stopped waiting
	told := false
	tell := func(said Notices) bool {
		heard := !told && json.NewEncoder(os.Stdout).Encode(said) == nil
		told = true
		return heard
	}
	var call Call
	err := json.NewDecoder(proc.UntilDone(ctx, os.Stdin)).Decode(&call)
	if err != nil {
		tell(Failure(err))
		return
	}
	recorder, err := open()
	if err != nil {
		tell(Failure(err))
		return
	}
	recorder.Patience = patience()
	recorder.Tell = tell
	recorder.Slow = func() { tell(forUser(InBackground)) }
	recorder.Record(ctx, call)
	if call.endsTurn() && ctx.Err() == nil {
		recorder.Tidy(ctx, call)
	}
}
