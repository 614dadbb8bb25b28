package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/internal/base/panics"
	"github.com/ckpt/ckpt/internal/base/text"
)

const (
	// hookPatience is well within the timeout that the hooks are installed with.
	hookPatience     = 20 * time.Second
	patienceVariable = "CKPT_HOOK_WAIT"

	// How long a hook goes on reading after an event, and after one that it has
	// given up on. With hookPatience, both are within the timeout too.
	drainAfterEvent = 100 * time.Millisecond
	drainAfterFault = 5 * time.Second

	inBackground = "the checkpoint is taking long, and goes on in the background; it may hold part of the agent's next step"
)

// hookEventCommand is what an agent runs. The work is done by a second process,
// in a session of its own: that can outlast the agent's timeout, and whatever
// happens to it, this one still answers.
func (a *app) hookEventCommand(agent hooks.Agent) *cobra.Command {
	var worker bool
	cmd := &cobra.Command{
		Use:                agent.Name,
		Short:              fmt.Sprintf("Take one event from %s on standard input; the installed hooks run this", agent.Name),
		ValidArgsFunction:  cobra.NoFileCompletions,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.ran = true
			if worker {
				a.hookWorker(cmd.Context())
				return nil
			}
			var messages []string
			err := panics.Catch(func() (err error) {
				messages, err = a.handOff(cmd.Context(), agent)
				return err
			})
			if err != nil {
				messages = append(messages, hooks.Failure(err))
			}
			var reply hooks.Reply
			if len(messages) > 0 {
				reply.Message = text.Line("ckpt: " + strings.Join(messages, "; "))
			}
			line, err := json.Marshal(reply)
			a.write(append(line, '\n'))
			return err
		},
	}
	cmd.Flags().BoolVar(&worker, "worker", false, "")
	_ = cmd.Flags().MarkHidden("worker")
	return cmd
}

func hookWait() time.Duration {
	if d, err := time.ParseDuration(os.Getenv(patienceVariable)); err == nil {
		return d
	}
	return hookPatience
}

// readEvent reads an event, and then the rest of the input, so that the agent's
// write does not fail. It does not depend on the agent closing the input.
func readEvent(ctx context.Context, agent hooks.Agent, input io.Reader) (hooks.Call, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	input = untilDone(ctx, input)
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

// handOff starts the worker, and waits for its messages as long as the agent will.
func (a *app) handOff(ctx context.Context, agent hooks.Agent) (messages []string, err error) {
	call, err := readEvent(ctx, agent, os.Stdin)
	if errors.Is(err, context.Canceled) {
		return nil, errors.New("the hook was interrupted before it had read the event")
	}
	if err != nil {
		call = hooks.Call{Agent: agent.Name, Fault: err.Error()} // for 'hook status' to show too
	} else if call.Moment == "" {
		return nil, nil
	}
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, "hook", agent.Name, "--worker", "--store="+a.storeFlag)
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
	ctx, cancel := context.WithTimeout(ctx, hookWait())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = out.Close() })
	switch err := json.NewDecoder(out).Decode(&messages); {
	case err != nil && ctx.Err() != nil:
		return []string{inBackground}, nil
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("its worker died: %w", cmd.Wait())
	default:
		return messages, err
	}
}

// hookWorker makes the checkpoint. It has a session of its own, so a signal that
// ends ctx was meant for this very process, and not for the hook or the agent.
func (a *app) hookWorker(ctx context.Context) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the hook may have stopped waiting
	told := false
	tell := func(messages []string) bool {
		heard := !told && json.NewEncoder(a.stdout).Encode(messages) == nil
		told = true
		return heard
	}
	var call hooks.Call
	err := json.NewDecoder(untilDone(ctx, os.Stdin)).Decode(&call)
	if err == nil {
		err = a.open()
	}
	if err != nil {
		tell([]string{hooks.Failure(err)})
		return
	}
	recorder := &hooks.Recorder{
		Finder: a.workspaces(), Patience: hookWait(),
		Tell: tell, Slow: func() { tell([]string{inBackground}) },
	}
	recorder.Record(ctx, call)
	if call.Moment == hooks.EndOfTurn && ctx.Err() == nil {
		recorder.Tidy(ctx, call)
	}
}
