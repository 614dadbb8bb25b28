package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

const (
	// callTimeout bounds every operation but a plan, whose steps have their own.
	callTimeout = 30 * time.Minute
	// progressInterval is how often a task's record takes a plan's events.
	progressInterval = 100 * time.Millisecond
	historyKept      = 10
)

// executor turns messages into dispatches.
type executor struct {
	facade *Facade

	mu       sync.Mutex
	running  map[proto.TaskID]context.CancelFunc // until the outcome is stored
	draining bool
	idle     sync.WaitGroup
}

type request struct {
	Operation string          `json:"operation"`
	Params    json.RawMessage `json:"params,omitempty"`
}

// requestIn returns a message's one data part, or nil if it has none.
func requestIn(message *proto.Message) (*request, error) {
	var found *request
	for _, part := range message.Parts {
		if !hasData(part) {
			continue
		}
		if found != nil {
			return nil, errors.New("a message has only one data part")
		}
		found = new(request)
		encoded, _ := json.Marshal(part.Data()) // it has just been decoded
		decoder := json.NewDecoder(strings.NewReader(string(encoded)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(found); err != nil {
			return nil, fmt.Errorf(`a data part has only "operation" and "params": %w`, err)
		}
	}
	return found, nil
}

func (x *executor) usage(contextID string) *proto.Message {
	reply := proto.NewMessage(proto.MessageRoleAgent, proto.NewTextPart(
		`ckpt does not read text. Send a message with one data part, such as {"operation": "checkpoint.create", `+
			`"params": {"dir": "/abs/path", "message": "..."}}; the result is a data artifact. The operations are: `+x.facade.names()+"."))
	reply.ContextID = contextID
	return reply
}

func invalidParams(cause error) error {
	return fmt.Errorf("%w: %s", proto.ErrInvalidParams, shorten(cause.Error()))
}

func (x *executor) Execute(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[proto.Event, error] {
	return func(yield func(proto.Event, error) bool) {
		req, err := requestIn(task.Message)
		if err != nil {
			yield(nil, invalidParams(err))
			return
		}
		if req == nil {
			yield(x.usage(task.ContextID), nil)
			return
		}
		run, err := x.facade.bind(req.Operation, req.Params)
		if err != nil {
			yield(nil, invalidParams(err))
			return
		}

		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if !strings.HasPrefix(req.Operation, planPrefix) {
			var stop context.CancelFunc
			ctx, stop = context.WithTimeout(ctx, callTimeout)
			defer stop()
		}
		if !x.admit(task.TaskID, cancel) {
			yield(nil, fmt.Errorf("%w: the server is shutting down", proto.ErrServerError))
			return
		}
		if yield(proto.NewSubmittedTask(task, forHistory(task.Message, *req)), nil) {
			carryOut(ctx, task, req.Operation, run, func(e proto.Event) bool { return yield(e, nil) })
		}
	}
}

// carryOut runs the call on a goroutine of its own, so that a client that is slow
// to read holds up only its own events.
func carryOut(ctx context.Context, task *a2asrv.ExecutorContext, operation string, run call, emit func(proto.Event) bool) {
	var result json.RawMessage
	var err error
	log := new(eventLog)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = run(context.WithValue(ctx, callEventsKey{}, log))
	}()

	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	listening := true
	var seen uint64
	for ended, working := false, false; !ended; working = true {
		select {
		case <-done:
			ended = true
		case <-tick.C:
		}
		var message *proto.Message
		if events := log.since(&seen); len(events) > 0 {
			message = proto.NewMessageForTask(proto.MessageRoleAgent, task, dataPart(map[string][]Event{"events": events}))
		}
		if listening && (message != nil || !working && !ended) {
			listening = emit(proto.NewStatusUpdateEvent(task, proto.TaskStateWorking, message))
		}
	}
	if listening && result != nil {
		artifact := proto.NewArtifactEvent(task, dataPart(result))
		artifact.Artifact.Name = "result"
		artifact.LastChunk = true
		markIfFleeting(artifact.Artifact, operation)
		listening = emit(artifact)
	}
	if listening {
		emit(endOf(task, err))
	}
}

// dataPart holds v as plain maps and lists, which the SDK needs to speak 0.3.
func dataPart[V any](v V) *proto.Part {
	var shapeless any
	encoded, _ := json.Marshal(v) // only types of this package, and valid JSON
	_ = json.Unmarshal(encoded, &shapeless)
	return proto.NewDataPart(shapeless)
}

// endOf returns a task's last event. An error is told in words and as data.
func endOf(task proto.TaskInfoProvider, err error) *proto.TaskStatusUpdateEvent {
	failure, failed := errors.AsType[*Error](err)
	if !failed {
		return proto.NewStatusUpdateEvent(task, proto.TaskStateCompleted, nil)
	}
	state := proto.TaskStateFailed
	if failure.Code == Cancelled {
		state = proto.TaskStateCanceled
	}
	words := shorten(failure.Error())
	return proto.NewStatusUpdateEvent(task, state, proto.NewMessageForTask(proto.MessageRoleAgent, task,
		proto.NewTextPart(words), dataPart(map[string]string{"code": string(failure.Code), "message": words})))
}

func (x *executor) admit(id proto.TaskID, cancel context.CancelFunc) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.draining {
		x.running[id] = cancel
		x.idle.Add(1)
	}
	return !x.draining
}

// Cleanup is called once a task's last event is stored, and also after Cancel.
func (x *executor) Cleanup(_ context.Context, task *a2asrv.ExecutorContext, _ proto.SendMessageResult, _ error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if task.Message != nil && x.running[task.TaskID] != nil {
		delete(x.running, task.TaskID)
		x.idle.Done()
	}
}

// Cancel sends no event itself. The task is cancelled only when its work has
// stopped and been rolled back, and one that completes all the same says so.
func (x *executor) Cancel(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[proto.Event, error] {
	return func(yield func(proto.Event, error) bool) {
		x.mu.Lock()
		cancel := x.running[task.TaskID]
		x.mu.Unlock()
		if cancel == nil {
			yield(nil, proto.ErrTaskNotCancelable)
			return
		}
		cancel()
	}
}

// drain admits no more tasks, gives the running ones time, and then cancels them.
func (x *executor) drain(patience time.Duration) {
	x.mu.Lock()
	x.draining = true
	x.mu.Unlock()
	timer := time.AfterFunc(patience, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		for _, cancel := range x.running {
			cancel()
		}
	})
	defer timer.Stop()
	x.idle.Wait()
}

// applyUpdate keeps a long plan's progress from piling up in its task's history.
func applyUpdate(task *proto.Task, event proto.Event) (*proto.Task, error) {
	task, err := a2aevent.ApplyShallowUpdate(task, event)
	if err != nil {
		return task, err
	}
	if len(task.History) > historyKept {
		task.History = slices.Concat(task.History[:1], task.History[len(task.History)-historyKept+1:])
	}
	return task, nil
}
