package a2a_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/a2a"
	"github.com/ckpt/ckpt/agent"
)

func (w *world) load(file string) agent.Plan {
	w.top.Write(file, needsReady)
	plan, err := agent.LoadPlan(w.top.At(file))
	require.NoError(w.t, err)
	return plan
}

const needsReady = "name: build\nsteps:\n- run: echo x >> count\n- run: touch second; test -e ready\n"

func TestAPlanRunsAndResumesAsItWasLoaded(t *testing.T) {
	w := newWorld(t)
	w = w.rooted("work", w.load("plan.yaml"))
	w.top.Write("plan.yaml", "name: build\nsteps:\n- run: touch rewritten\n")
	w.fails(a2a.NotFound, "plan.resume", nil)

	result, _ := w.fails(a2a.Failed, "plan.run", obj{"plan": "build"})
	failed := decode[agent.PlanStatus](t, result)
	assert.Equal(t, agent.PlanFailed, failed.State)
	assert.False(t, w.work.Exists("second"))

	w.work.Write("ready", "")
	assert.Equal(t, failed.ID, do[agent.PlanStatus](w, "plan.resume", nil).ID)
	assert.Equal(t, "x\n", w.work.Read("count"))
	assert.True(t, w.work.Exists("second"))
	assert.False(t, w.work.Exists("rewritten"))
	all := do[[]agent.PlanStatus](w, "plan.status", obj{"id": failed.ID})
	require.Len(t, all, 1)
	assert.Equal(t, agent.PlanDone, all[0].State)
}

func TestOnlyNamedPlansRun(t *testing.T) {
	w := newWorld(t, touch)
	file := w.load("work/plan.yaml").File
	for _, name := range []string{"", "build", "plan.yaml", file, "touch count"} {
		w.fails(a2a.NotFound, "plan.run", obj{"plan": name})
	}
	w.fails(a2a.InvalidParams, "plan.run", obj{"plan": "touch", "steps": []obj{{"run": "touch count"}}})
	assert.False(t, w.work.Exists("count"))
}

func TestARunOfAPlanThatWasNotNamedIsNotResumed(t *testing.T) {
	w := newWorld(t)
	w.rooted("work", w.load("theirs.yaml")).fails(a2a.Failed, "plan.run", obj{"plan": "build"})
	w.work.Write("ready", "")
	w.fails(a2a.NotFound, "plan.resume", nil)
	w.rooted("work", w.load("ours.yaml")).fails(a2a.NotFound, "plan.resume", nil)
	assert.False(t, w.work.Exists("second"))
}
