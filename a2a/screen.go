package a2a

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"mime"
	"slices"
	"strings"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// screen refuses, before any work begins, the calls that the SDK's handler would
// begin and then fail.
type screen struct {
	a2asrv.RequestHandler
	tasks *taskStore
}

// checkNew refuses a message with names too long to keep, one with a part of an unknown type in place of a request, and one to an existing
// task, since none ever waits for input.
func (s screen) checkNew(ctx context.Context, req *proto.SendMessageRequest) error {
	if req == nil || req.Message == nil {
		return nil
	}
	m := req.Message
	if max(len(m.ID), len(m.ContextID), len(m.TaskID), len(m.Role)) > maxID {
		return fmt.Errorf("%w: a message's ids and its role have at most %d bytes each", proto.ErrInvalidParams, maxID)
	}
	isRequest := func(part *proto.Part) bool { return hasData(part) && !isUnsupported(part) }
	if slices.ContainsFunc(m.Parts, isUnsupported) && !slices.ContainsFunc(m.Parts, isRequest) {
		return fmt.Errorf("%w: a part is data, as %s, or %s", proto.ErrUnsupportedContentType, dataMode, textMode)
	}
	if m.TaskID == "" {
		return nil
	}
	_, err := s.tasks.record(ctx, m.TaskID)
	return cmp.Or(err, fmt.Errorf("a task takes only one message: %w", proto.ErrUnsupportedOperation))
}

func isUnsupported(part *proto.Part) bool {
	if part == nil {
		return false
	}
	mode := dataMode
	switch part.Content.(type) {
	case proto.Raw, proto.URL:
		return true
	case proto.Text:
		mode = textMode
	}
	given, _, _ := mime.ParseMediaType(cmp.Or(part.MediaType, mode))
	return given != mode
}

// busy turns the SDK's untyped refusal at the limit of tasks into an error whose code
// tells the client that the server is busy, and not broken.
func busy(err error) error {
	if err != nil && strings.Contains(err.Error(), "max concurrency limit reached") {
		return fmt.Errorf("%w: %d tasks are running, which is the limit; try again later", proto.ErrServerError, maxTasks)
	}
	return err
}

func (s screen) SendMessage(ctx context.Context, req *proto.SendMessageRequest) (proto.SendMessageResult, error) {
	if err := s.checkNew(ctx, req); err != nil {
		return nil, err
	}
	dropUnread(req)
	result, err := s.RequestHandler.SendMessage(ctx, req)
	return result, busy(err)
}

func (s screen) SendStreamingMessage(ctx context.Context, req *proto.SendMessageRequest) iter.Seq2[proto.Event, error] {
	if err := s.checkNew(ctx, req); err != nil {
		return refusal(err)
	}
	dropUnread(req)
	return func(yield func(proto.Event, error) bool) {
		s.RequestHandler.SendStreamingMessage(ctx, req)(func(e proto.Event, err error) bool { return yield(e, busy(err)) })
	}
}

// SubscribeToTask refuses another server's running task, whose events never come here.
func (s screen) SubscribeToTask(ctx context.Context, req *proto.SubscribeToTaskRequest) iter.Seq2[proto.Event, error] {
	if rec, err := s.tasks.record(ctx, req.ID); err == nil && !rec.Ended && rec.Server != s.tasks.server {
		return refusal(errNotOurs)
	}
	return s.RequestHandler.SubscribeToTask(ctx, req)
}

func refusal(err error) iter.Seq2[proto.Event, error] {
	return func(yield func(proto.Event, error) bool) { yield(nil, err) }
}
