package a2a_test

import (
	"context"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/a2a"
)

const token = "open-sesame"

var quiet = slog.New(slog.DiscardHandler)

// served is a running server, and the official client for it.
type served struct {
	*a2aclient.Client
	t    *testing.T
	url  string
	http *http.Client
	// signal begins the shutdown, and wait waits for its end.
	signal context.CancelFunc
	wait   func() error
}

// bearer adds the token. It keeps no connection, which a shutdown might wait for.
type bearer struct{ *http.Transport }

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if _, set := r.Header["Authorization"]; !set {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return b.Transport.RoundTrip(r)
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func (w *world) serve() *served { return w.serveOn(listen(w.t), time.Millisecond) }

func (w *world) serveOn(listener net.Listener, drain time.Duration) *served {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	server := &a2a.Server{Facade: w.Facade, Token: token, Version: "1.2.3", Drain: drain, Log: quiet}
	go func() { ended <- server.Serve(ctx, listener) }()
	s := &served{
		t: w.t, url: "http://" + listener.Addr().String() + "/", signal: cancel, wait: sync.OnceValue(func() error { return <-ended }),
		http: &http.Client{Transport: bearer{&http.Transport{DisableKeepAlives: true}}},
	}
	w.t.Cleanup(s.stop)
	var err error
	s.Client, err = a2aclient.NewFromEndpoints(ctx, []*proto.AgentInterface{proto.NewAgentInterface(s.url, proto.TransportProtocolJSONRPC)},
		a2aclient.WithJSONRPCTransport(s.http))
	require.NoError(w.t, err)
	return s
}

func (s *served) stop() {
	s.signal()
	require.NoError(s.t, s.wait())
}

func message(parts ...*proto.Part) *proto.SendMessageRequest {
	return &proto.SendMessageRequest{Message: proto.NewMessage(proto.MessageRoleUser, parts...)}
}

func request(operation string, params obj) *proto.SendMessageRequest {
	return message(proto.NewDataPart(obj{"operation": operation, "params": params}))
}

func (s *served) send(req *proto.SendMessageRequest) *proto.Task {
	s.t.Helper()
	result, err := s.SendMessage(s.t.Context(), req)
	require.NoError(s.t, err)
	require.IsType(s.t, &proto.Task{}, result)
	return result.(*proto.Task)
}

// start does not wait for the task to end.
func (s *served) start(operation string, params obj) proto.TaskID {
	s.t.Helper()
	req := request(operation, params)
	req.Config = &proto.SendMessageConfig{ReturnImmediately: true}
	return s.send(req).ID
}

func (s *served) get(id proto.TaskID) *proto.Task {
	s.t.Helper()
	task, err := s.GetTask(s.t.Context(), &proto.GetTaskRequest{ID: id})
	require.NoError(s.t, err)
	return task
}

// finish subscribes to a task, releases it, and returns the state that the stream ends in.
func (s *served) finish(id proto.TaskID, l latch) (state proto.TaskState) {
	release := sync.OnceFunc(func() { close(l.release) })
	for event, err := range s.SubscribeToTask(s.t.Context(), &proto.SubscribeToTaskRequest{ID: id}) {
		require.NoError(s.t, err)
		release()
		if update, ok := event.(*proto.TaskStatusUpdateEvent); ok {
			state = update.Status.State
		}
	}
	return state
}

func collect(t *testing.T, stream iter.Seq2[proto.Event, error]) (events []proto.Event) {
	for event, err := range stream {
		require.NoError(t, err)
		events = append(events, event)
	}
	return events
}

func dataOf[R any](t *testing.T, part *proto.Part) R { return decode[R](t, encode(t, part.Data())) }

func resultOf[R any](t *testing.T, task *proto.Task) R {
	t.Helper()
	require.Len(t, task.Artifacts, 1)
	return dataOf[R](t, task.Artifacts[0].Parts[0])
}
