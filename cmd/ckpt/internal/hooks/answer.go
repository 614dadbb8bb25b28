package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/thin"
	"github.com/ckpt/ckpt/internal/base/panics"
	"github.com/ckpt/ckpt/internal/platform/local"
	"github.com/ckpt/ckpt/internal/platform/proc"
	"github.com/ckpt/ckpt/internal/workspace/agents"
)

const (
	// usualPatience is well within the timeout that the hooks are installed with.
	usualPatience    = 20 * time.Second
	patienceVariable = "CKPT_HOOK_WAIT"

	// How long a hook goes on reading after an event, and after one that it has given up on, and how long it
	// lets its own work wind up. With usualPatience, all are within the timeout too.
	drainAfterEvent = 100 * time.Millisecond
	drainAfterFault = 5 * time.Second
	windUp          = time.Second

	// InBackground is what the user is told when the agent can wait no longer.
	InBackground = "the checkpoint is taking long, and goes on in the background; it may hold part of the agent's next step"
)

func patience() time.Duration {
	if d, err := time.ParseDuration(os.Getenv(patienceVariable)); err == nil {
		return d
	}
	return usualPatience
}

// Answer deals with the event on standard input, within the time that the agent will wait. The work falls to the first of three
// that takes it: the directory's watcher, this process, and a worker that can outlast it. That is this program again,
// with arguments that make it call Work.
func Answer(ctx context.Context, agent agents.Agent, open func() (*Recorder, error), workerArgs ...string) (reply Reply, err error) {
	waiting, cancel := context.WithTimeout(ctx, patience())
	defer cancel()
	if thin.Left.Watcher != nil {
		if reply, answered := awaitWatcher(waiting, thin.Left.Watcher); answered {
			return reply, nil
		}
	}
	call, err := readAndDrain(ctx, agent, io.MultiReader(bytes.NewReader(thin.Left.Input), os.Stdin))
	if errors.Is(err, context.Canceled) {
		return reply, errors.New("the hook was interrupted before it had read the event")
	}
	if err != nil {
		call = Call{Agent: agent.Name, Fault: err.Error()} // for 'hook status' to show too
	} else if call.Moment == "" {
		return reply, nil
	}
	said, done, err := recordHere(waiting, call, open)
	if !done && err == nil {
		said, err = askWorker(waiting, call, workerArgs)
	}
	return said.Reply(call), err
}

// awaitWatcher reports false if the watcher has died.
func awaitWatcher(ctx context.Context, watcher *local.Conn) (reply Reply, answered bool) {
	defer watcher.Close()
	for !watcher.Await(0) {
		if ctx.Err() != nil {
			return forUser(InBackground).Reply(Call{}), true
		}
		watcher.Wake() // it has the locks, so nobody else could do the work
	}
	answer, err := watcher.Receive()
	answered = err == nil && json.Unmarshal(answer, &reply) == nil
	return reply, answered
}

// readAndDrain reads an event, and then the rest of the input, so that the agent's
// write does not fail. It does not depend on the agent closing the input.
func readAndDrain(ctx context.Context, agent agents.Agent, input io.Reader) (Call, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	input = proc.UntilDone(ctx, input)
	call, err := ReadCall(agent, input, os.Getenv)
	drain := drainAfterEvent
	if err != nil {
		drain = drainAfterFault
	}
	timer := time.AfterFunc(drain, cancel)
	defer timer.Stop()
	_, _ = io.Copy(io.Discard, input)
	return call, err
}

// recordHere does a call's work in this process, unless that is likely to take long, or ctx ends first.
func recordHere(ctx context.Context, call Call, open func() (*Recorder, error)) (said Notices, done bool, err error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	told := make(chan Notices, 1)
	ended := make(chan error, 1)
	go func() {
		ended <- panics.Catch(func() error {
			recorder, err := open()
			if err != nil {
				return err
			}
			recorder.hasty = true
			recorder.leaves = func() bool { return ctx.Err() != nil }
			recorder.slow = giveUp
			recorder.tell = func(said Notices) bool {
				told <- said
				return true
			}
			recorder.Record(ctx, call)
			return nil
		})
	}()
	select {
	case err = <-ended:
	case <-ctx.Done():
		select {
		case err = <-ended:
		case <-time.After(windUp): // the end of this process cuts it off, which the store is made for
		}
	}
	select {
	case said = <-told:
		return said, true, err
	default:
		return said, false, err
	}
}
