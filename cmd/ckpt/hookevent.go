package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/internal/base/panics"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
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
				hooks.Work(cmd.Context(), func() (workspace.Finder, error) {
					err := a.open()
					return a.workspaces(), err
				})
				return nil
			}
			var messages []string
			err := panics.Catch(func() (err error) {
				messages, err = hooks.HandOff(cmd.Context(), agent, "hook", agent.Name, "--worker", "--store="+a.storeFlag)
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
