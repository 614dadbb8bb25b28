package agent

import (
	"context"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/runs"
)

// PlanState says how a plan stands.
type PlanState string

// The states of a plan. One that has failed or was interrupted can be resumed.
const (
	PlanRunning     PlanState = "running"
	PlanDone        PlanState = "done"
	PlanFailed      PlanState = "failed"
	PlanInterrupted PlanState = "interrupted" // its process died
)

// PlanStatus is the durable record of one run of a plan.
type PlanStatus struct {
	ID      ulid.ULID `json:"id"`
	Dir     string    `json:"dir"`
	Name    string    `json:"name"`
	File    string    `json:"file,omitempty"`
	State   PlanState `json:"state"`
	Error   string    `json:"error,omitempty"`
	Started time.Time `json:"started"`
	// Steps counts its top-level steps, and Done has the finished ones.
	Steps int        `json:"steps"`
	Done  []DoneStep `json:"done"`
	// Logs is the folder with its steps' output.
	Logs string `json:"logs"`
}

// DoneStep is a finished step, and the checkpoint of its result.
type DoneStep struct {
	Name       string    `json:"name"`
	Checkpoint ulid.ULID `json:"checkpoint"`
}

func (r *Runner) statusOf(p runs.Progress) PlanStatus {
	status := PlanStatus{
		ID: p.ID, Dir: string(p.Dir), Name: string(p.Name), File: string(p.File), State: PlanState(p.State),
		Error: string(p.Error), Started: p.Started, Steps: p.Steps, Done: []DoneStep{}, Logs: r.files.Logs(p.ID),
	}
	for _, step := range p.Done {
		status.Done = append(status.Done, DoneStep{string(step.Name), step.Checkpoint})
	}
	return status
}

// Plans returns the plans that have run in dir, or in any directory if that is
// empty, newest first. A directory keeps its latest 50.
func (r *Runner) Plans(ctx context.Context, dir string) (plans []PlanStatus, err error) {
	if dir != "" {
		w, err := r.workspaces().Exactly(ctx, dir)
		if err != nil {
			return nil, err
		}
		dir = w.Dir
	}
	plans = []PlanStatus{}
	// The tokens are probed inside the transaction. Otherwise a plan could record its
	// end and drop its token in between, and seem interrupted.
	err = r.engine.Read(ctx, func(records meta.Records) error {
		for _, p := range runs.Plans(records) {
			if dir != "" && string(p.Dir) != dir {
				continue
			}
			status := r.statusOf(p)
			if status.State == PlanRunning {
				alive, err := r.alive(p.ID)
				if err != nil {
					return err
				}
				if !alive {
					status.State = PlanInterrupted
				}
			}
			plans = append(plans, status)
		}
		return nil
	})
	return plans, err
}
