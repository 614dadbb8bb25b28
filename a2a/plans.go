package a2a

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/workspace"
)

const planPrefix = "plan."

func (b *builtins) planServices() []Service {
	return []Service{
		onDir(b, Operation{
			Name: planPrefix + "run", Destructive: true,
			Description: "Run one of the plans that were given at start-up. A step that fails or is cancelled is rolled back.",
		}, b.runPlan),
		onDir(b, Operation{
			Name: planPrefix + "resume", Destructive: true,
			Description: "Go on with such a plan after it has failed or was cut off.",
		}, b.resumePlan),
		onDir(b, Operation{
			Name: planPrefix + "status", ReadOnly: true,
			Description: "Say how the directory's plans stand, newest first.",
		}, b.planStatus),
	}
}

type runParams struct {
	dirParam
	Plan string `json:"plan" jsonschema:"the plan's name"`
}

func (b *builtins) plan(name string) (agent.Plan, error) {
	plan, ok := b.plans[name]
	if !ok {
		return plan, errs.New(errs.ErrNotFound, "there is no plan %q; there are: %q", name, slices.Sorted(maps.Keys(b.plans)))
	}
	return plan, nil
}

func (b *builtins) runPlan(ctx context.Context, w *workspace.Workspace, p runParams) (agent.PlanStatus, error) {
	plan, err := b.plan(p.Plan)
	if err != nil {
		return agent.PlanStatus{}, err
	}
	return b.follow(ctx, w, func() (*agent.Execution, error) { return b.runner.Start(ctx, w.Dir, plan) })
}

type planParams struct {
	dirParam
	ID string `json:"id,omitempty" jsonschema:"the id of one run of a plan; to resume, the latest by default"`
}

func (b *builtins) planStatus(ctx context.Context, w *workspace.Workspace, p planParams) ([]agent.PlanStatus, error) {
	all, err := b.runner.Plans(ctx, w.Dir)
	if err != nil || p.ID == "" {
		return all, err
	}
	all = slices.DeleteFunc(all, func(s agent.PlanStatus) bool { return !strings.EqualFold(s.ID.String(), p.ID) })
	if len(all) == 0 {
		return nil, errs.New(errs.ErrNotFound, "%s has had no plan %q", w.Dir, p.ID)
	}
	return all, nil
}

// resumePlan resumes the directory's latest run with the server's own copy of that plan.
// It never reads the file that the record names, which may not be one that the server
// was told to allow.
func (b *builtins) resumePlan(ctx context.Context, w *workspace.Workspace, p planParams) (status agent.PlanStatus, err error) {
	all, err := b.planStatus(ctx, w, p)
	if err != nil {
		return status, err
	}
	if len(all) == 0 {
		return status, errs.New(errs.ErrNotFound, "no plan has run in %s", w.Dir)
	}
	plan, err := b.plan(all[0].Name)
	if err != nil {
		return status, err
	}
	if plan.File != all[0].File {
		return status, errs.New(errs.ErrNotFound, "that run was of another plan named %q", plan.Name)
	}
	return b.follow(ctx, w, func() (*agent.Execution, error) { return b.runner.Resume(ctx, all[0].ID, plan) })
}

// callEventsKey leads to a log for the events of one call alone.
type callEventsKey struct{}

func (b *builtins) follow(ctx context.Context, w *workspace.Workspace, start func() (*agent.Execution, error)) (agent.PlanStatus, error) {
	x, err := start()
	if err != nil {
		return agent.PlanStatus{}, err
	}
	own, _ := ctx.Value(callEventsKey{}).(*eventLog)
	for step := range x.Events() {
		e := Event{Kind: PlanProgress, Dir: w.Dir, Plan: x.ID(), Step: step}
		b.events.publish(e)
		if own != nil {
			own.publish(e)
		}
	}
	status, err := x.Wait()
	if err != nil {
		err = withResult{err}
	}
	return status, err
}
