package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/stretchr/testify/require"
)

const serveToken = "a-token-for-tests"

type callParams = map[string]any

func newServeHarness(t *testing.T) *harness {
	h := newShellHarness(t)
	h.env = append(h.env, tokenVariable+"="+serveToken)
	return h
}

// serveArgs offers the harness's directory on a free port of loopback.
func (h *harness) serveArgs(more ...string) []string {
	return slices.Concat([]string{"serve", "--listen", "127.0.0.1:0", "--root", h.dir.Path}, more)
}

// served is a running ckpt serve or watch.
type served struct {
	*process
	url string
}

// startServer returns once the server has printed its first line.
func (h *harness) startServer(more ...string) *served {
	h.t.Helper()
	return h.startReady(h.serveArgs(more...)...)
}

// startReady returns once a command that keeps running has printed its first line.
func (h *harness) startReady(args ...string) *served {
	h.t.Helper()
	r, w, err := os.Pipe()
	require.NoError(h.t, err)
	h.t.Cleanup(func() { r.Close() })
	p := h.startOn(w, nil, args...)
	w.Close()
	line, err := bufio.NewReader(r).ReadString('\n')
	if err != nil {
		require.Fail(h.t, "it printed nothing", p.wait().stderr)
	}
	return &served{p, strings.TrimSpace(line)}
}

// stop returns what the server has said. It must end well.
func (s *served) stop() (stderr string) {
	s.h.t.Helper()
	s.signal(syscall.SIGTERM)
	out := s.wait()
	require.Zero(s.h.t, out.code, out.stderr)
	return out.stderr
}

// caller is the official client, made from a server's card.
type caller struct {
	*a2aclient.Client
	h   *harness
	ctx context.Context // brings the token
}

func (s *served) connect(token string) *caller { return s.connectBy(&http.Transport{}, token) }

func (s *served) connectBy(transport *http.Transport, token string) *caller {
	h := s.h
	h.t.Helper()
	transport.DisableKeepAlives = true
	web := &http.Client{Transport: transport}
	card, err := agentcard.NewResolver(web).Resolve(h.ctx, s.url)
	require.NoError(h.t, err)
	client, err := a2aclient.NewFromCard(h.ctx, card, a2aclient.WithJSONRPCTransport(web))
	require.NoError(h.t, err)
	return &caller{client, h, a2aclient.AttachServiceParams(h.ctx, a2aclient.ServiceParams{"Authorization": {"Bearer " + token}})}
}

// request is for the harness's directory, unless params names another.
func (c *caller) request(operation string, params callParams) *proto.SendMessageRequest {
	if params == nil {
		params = callParams{}
	}
	if params["dir"] == nil && operation != "store.verify" {
		params["dir"] = c.h.dir.Path
	}
	part := proto.NewDataPart(map[string]any{"operation": operation, "params": params})
	return &proto.SendMessageRequest{Message: proto.NewMessage(proto.MessageRoleUser, part)}
}

func (c *caller) send(req *proto.SendMessageRequest) *proto.Task {
	c.h.t.Helper()
	answer, err := c.SendMessage(c.ctx, req)
	require.NoError(c.h.t, err)
	require.IsType(c.h.t, &proto.Task{}, answer)
	return answer.(*proto.Task)
}

// call returns the result of an operation that must complete.
func (c *caller) call(operation string, params callParams) string {
	c.h.t.Helper()
	return c.resultOf(c.send(c.request(operation, params)))
}

func (c *caller) resultOf(task *proto.Task) string {
	c.h.t.Helper()
	require.Equal(c.h.t, proto.TaskStateCompleted, task.Status.State, jsonOf(c.h.t, task.Status))
	require.Len(c.h.t, task.Artifacts, 1)
	return jsonOf(c.h.t, task.Artifacts[0].Parts[0].Data())
}

func (c *caller) task(id proto.TaskID) *proto.Task {
	c.h.t.Helper()
	task, err := c.GetTask(c.ctx, &proto.GetTaskRequest{ID: id})
	require.NoError(c.h.t, err)
	return task
}

// refusal returns the error of a harmless call.
func (c *caller) refusal() error {
	_, err := c.SendMessage(c.ctx, c.request("checkpoint.list", nil))
	return err
}

func jsonOf(t *testing.T, v any) string {
	encoded, err := json.Marshal(v)
	require.NoError(t, err)
	return string(encoded)
}

// servedPlan writes a plan outside the directory, with a step for each command.
func (h *harness) servedPlan(name string, commands ...string) (file string) {
	yaml := "name: " + name + "\nsteps:\n"
	for i, command := range commands {
		yaml += fmt.Sprintf("  - {name: step%d, run: %q}\n", i+1, command)
	}
	h.outside().Write(name+".yaml", yaml)
	return h.outside().At(name + ".yaml")
}

// heldPlan writes the plan "held", whose second step waits until it is let go.
func (h *harness) heldPlan() (file string, letGo func()) {
	return h.servedPlan("held", "echo 1 > first", `echo 2 > second; exec < "$OUT/gate"; : > "$OUT/waiting"; read _`), h.gate("gate")
}

// beginHeldPlan returns when the second step waits.
func (s *served) beginHeldPlan(c *caller) proto.TaskID {
	s.h.t.Helper()
	req := c.request("plan.run", callParams{"plan": "held"})
	req.Config = &proto.SendMessageConfig{ReturnImmediately: true}
	id := c.send(req).ID
	s.untilMade("waiting")
	return id
}
