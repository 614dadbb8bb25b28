package main

import (
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServeRollsBackDamageForTheOfficialClient(t *testing.T) {
	t.Parallel()
	h := newServeHarness(t)
	h.dir.Write("kept", "one")
	h.dir.Write("sub/lost", "two")
	good := h.dir.Tree()
	s := h.startServer()
	c := s.connect(serveToken)

	c.call("checkpoint.create", callParams{"tags": []string{"good"}})
	h.dir.Write("kept", "spoilt")
	h.dir.Write("stray", "three")
	h.dir.Remove("sub")
	damaged := h.dir.Tree()
	assert.Contains(t, c.call("checkpoint.diff", nil), "sub/lost")

	c.call("checkpoint.rollback", callParams{"ref": "good"})
	assert.Equal(t, good, h.dir.Tree())
	c.call("checkpoint.undo", nil)
	assert.Equal(t, damaged, h.dir.Tree())

	outside := c.send(c.request("checkpoint.create", callParams{"dir": h.beside("other").dir.Path}))
	assert.Equal(t, proto.TaskStateFailed, outside.Status.State)
	assert.Contains(t, jsonOf(t, outside.Status), `"code":"forbidden"`)
	assert.Equal(t, 1, strings.Count(s.stop(), "\n"), "it says only where the token is")
}

func TestServeSharesItsStoreAndItsJSONWithTheCommandLine(t *testing.T) {
	t.Parallel()
	h := newServeHarness(t)
	s := h.startServer("--plan", h.servedPlan("write", "echo planned > file"))
	c := s.connect(serveToken)
	same := func(operation string, params callParams, args ...string) {
		t.Helper()
		assert.JSONEq(t, h.exits(0, append(args, "--json")...).stdout, c.call(operation, params), operation)
	}
	same("checkpoint.list", nil, "list")

	h.dir.Write("file", "by the server")
	c.call("checkpoint.create", callParams{"message": "<served> & é"})
	h.dir.Write("file", "by the command line")
	id := h.create()
	assert.Len(t, h.list(), 2)
	same("checkpoint.list", nil, "list")
	same("checkpoint.create", callParams{"if_changed": true}, "create", "--if-changed")
	same("checkpoint.rollback", callParams{"ref": "1", "dry_run": true}, "rollback", "1", "--dry-run")

	h.exits(0, "rollback", "1")
	assert.Equal(t, "by the server", h.dir.Read("file"))
	same("checkpoint.undo", callParams{"dry_run": true}, "undo", "--dry-run")
	h.exits(0, "gc")
	c.call("checkpoint.rollback", callParams{"ref": id})
	assert.Equal(t, "by the command line", h.dir.Read("file"))

	ran := c.call("plan.run", callParams{"plan": "write"})
	assert.JSONEq(t, h.exits(0, "plan", "list", "--json").stdout, "["+ran+"]")
	same("plan.status", nil, "plan", "list")
	same("store.verify", callParams{"data": true}, "verify", "--data")
	s.stop()
}

func TestServeStreamsProgressWhileAPlanRuns(t *testing.T) {
	t.Parallel()
	h := newServeHarness(t)
	file, letGo := h.heldPlan()
	s := h.startServer("--plan", file)
	c := s.connect(serveToken)

	var progress, result string
	var state proto.TaskState
	for event, err := range c.SendStreamingMessage(c.ctx, c.request("plan.run", callParams{"plan": "held"})) {
		require.NoError(t, err)
		switch e := event.(type) {
		case *proto.TaskStatusUpdateEvent:
			state, progress = e.Status.State, progress+jsonOf(t, e.Status.Message)
		case *proto.TaskArtifactUpdateEvent:
			result = jsonOf(t, e.Artifact.Parts[0].Data())
		}
		if strings.Contains(progress, "step2") { // so the plan ends only if this came first
			letGo()
		}
	}
	assert.Regexp(t, "step1.*step2", progress)
	assert.Equal(t, proto.TaskStateCompleted, state)
	assert.JSONEq(t, h.exits(0, "plan", "list", "--json").stdout, "["+result+"]")
	assert.Equal(t, "2\n", h.dir.Read("second"))
	s.stop()
}

func TestServeRollsBackTheCurrentStepOfACancelledPlan(t *testing.T) {
	t.Parallel()
	h := newServeHarness(t)
	file, letGo := h.heldPlan()
	s := h.startServer("--plan", file)
	c := s.connect(serveToken)

	task, err := c.CancelTask(c.ctx, &proto.CancelTaskRequest{ID: s.beginHeldPlan(c)})
	require.NoError(t, err)
	assert.Equal(t, proto.TaskStateCanceled, task.Status.State)
	assert.True(t, h.dir.Exists("first"))
	assert.False(t, h.dir.Exists("second"))

	letGo()
	c.call("plan.resume", nil)
	assert.True(t, h.dir.Exists("second"))
	s.stop()
}

func TestServeRunsAPlanAsItWasReadAtStartUp(t *testing.T) {
	t.Parallel()
	h := newServeHarness(t)
	s := h.startServer("--plan", h.servedPlan("write", "echo original > file"))
	h.servedPlan("write", "echo changed > file")
	s.connect(serveToken).call("plan.run", callParams{"plan": "write"})
	assert.Equal(t, "original\n", h.dir.Read("file"))
	s.stop()
}

func TestServeLetsARunningPlanEndAfterSIGTERM(t *testing.T) {
	t.Parallel()
	h := newServeHarness(t)
	file, letGo := h.heldPlan()
	s := h.startServer("--plan", file)
	c := s.connect(serveToken)
	address, err := url.Parse(s.url)
	require.NoError(t, err)

	var last proto.Event
	for event, err := range c.SendStreamingMessage(c.ctx, c.request("plan.run", callParams{"plan": "held"})) {
		require.NoError(t, err)
		if last == nil {
			s.untilMade("waiting")
			s.signal(syscall.SIGTERM)
			require.True(t, s.until(func() bool {
				conn, err := new(net.Dialer).DialContext(h.ctx, "tcp", address.Host)
				return err != nil || conn.Close() != nil
			}), "it takes no more calls, and still runs")
			letGo()
		}
		last = event
	}
	require.IsType(t, &proto.TaskStatusUpdateEvent{}, last)
	assert.Equal(t, proto.TaskStateCompleted, last.(*proto.TaskStatusUpdateEvent).Status.State)
	out := s.wait()
	assert.Zero(t, out.code, out.stderr)
	assert.Equal(t, "2\n", h.dir.Read("second"))
}

func TestServeKeepsFinishedTasksAndFailsTheCutOffOneAfterAKill(t *testing.T) {
	t.Parallel()
	h := newServeHarness(t)
	file, letGo := h.heldPlan()
	s := h.startServer("--plan", file)
	c := s.connect(serveToken)
	finished := c.send(c.request("checkpoint.create", nil))
	cutOff := s.beginHeldPlan(c)
	s.signal(syscall.SIGKILL)
	require.Equal(t, -1, s.wait().code)
	letGo() // the command has outlived its server

	s = h.startServer("--plan", file)
	c = s.connect(serveToken)
	assert.JSONEq(t, c.resultOf(finished), c.resultOf(c.task(finished.ID)))
	assert.Equal(t, proto.TaskStateFailed, c.task(cutOff).Status.State)
	s.stop()
}

func TestServeAnswersTheCurlExampleInTheDocs(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/agents.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)```sh\n(curl .*?)```").FindSubmatch(page)
	require.NotNil(t, example)
	h := newServeHarness(t)
	s := h.startServer()
	documented := "http://" + new(app).serveCommand().Flag("listen").DefValue + "/"
	require.Contains(t, string(example[1]), documented)

	shell := h.within(t)
	shell.program = "sh"
	out := shell.exits(0, "-c", strings.ReplaceAll(string(example[1]), documented, s.url))
	task := decode[struct{ Result struct{ Task proto.Task } }](t, out).Result.Task
	assert.Equal(t, proto.TaskStateCompleted, task.Status.State, out.stdout)
	saved := h.list()
	require.Len(t, saved, 1)
	assert.Equal(t, "from curl", saved[0].Message)
	assert.Contains(t, out.stdout, saved[0].ID.String())
	s.stop()
}
