// Package browse shows a directory's turns and checkpoints on one screen, and takes back what the user marks.
//
// The model never touches the store. Jobs do, in the background, and hold no lock once they have reported.
package browse

import (
	"context"
	"os"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/workspace"
)

// Options adjusts Run.
type Options struct {
	In, Out *os.File
	Colour  bool
	// Within is as in fsdir.MergeOptions.
	Within string
}

// Revert is one that the user has confirmed.
type Revert struct {
	Name string
	fsdir.RollbackResult
	Err error
}

// Run has the terminal until the user quits or ctx ends. It returns the reverts even with an error.
func Run(ctx context.Context, w workspace.Workspace, opts Options) ([]Revert, error) {
	first := firstPage(ctx, &w)
	if first.err != nil {
		return nil, first.err
	}
	background, cancel := context.WithCancel(ctx)
	j := &jobs{ctx: background, workspace: w}
	m := newModel(j, opts, first)
	// Every terminal has these colours, and to detect more would start a process under tmux.
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(opts.In), tea.WithOutput(opts.Out),
		tea.WithColorProfile(colorprofile.ANSI), tea.WithoutSignalHandler()).Run()
	cancel()
	j.running.Lock()
	defer j.running.Unlock()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return j.reverts, err
}

// jobs is the work in the background. Bubble Tea starts each job's goroutine, but does not wait for it.
type jobs struct {
	ctx       context.Context
	workspace workspace.Workspace
	running   sync.RWMutex // each job reads, and Run writes at its end
	reverts   []Revert     // only one job at a time adds to them
}

// start returns the command that runs a job on a workspace of its own. ctx is or comes from j.ctx.
func (j *jobs) start(ctx context.Context, job func(context.Context, *workspace.Workspace) tea.Msg) tea.Cmd {
	return func() tea.Msg {
		j.running.RLock()
		defer j.running.RUnlock()
		if ctx.Err() != nil {
			return nil
		}
		return job(ctx, new(j.workspace))
	}
}
