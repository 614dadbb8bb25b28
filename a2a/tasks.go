package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/lock"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

const (
	taskLife        = 24 * time.Hour
	tasksKept       = 2000
	defaultPageSize = 50
	maxPageSize     = 100
)

// taskStore keeps a server's tasks in the store's database.
type taskStore struct {
	engine   *engine.Engine
	server   ulid.ULID
	scope    string
	fleeting fleetingResults
}

// newTaskStore shares tasks between the servers that have the same roots.
func newTaskStore(f *Facade) *taskStore {
	roots := slices.Compact(slices.Sorted(slices.Values(f.roots)))
	return &taskStore{engine: engine.Of(f.store), server: meta.NewID(), scope: object.Sum([]byte(strings.Join(roots, "\x00"))).String()}
}

func (s *taskStore) token(server ulid.ULID) string {
	return layout.Store(s.engine.Path()).Token(server)
}

func (s *taskStore) find(records meta.Records, id proto.TaskID) (taskRecord, bool) {
	return taskTable.Get(records, taskKey(s.scope, string(id)))
}

func (s *taskStore) Create(ctx context.Context, task *proto.Task) (taskstore.TaskVersion, error) {
	return 1, s.engine.Decide(ctx, func(records meta.Records) ([]meta.Change, error) {
		if _, exists := s.find(records, task.ID); exists {
			return nil, taskstore.ErrTaskAlreadyExists
		}
		return nextVersion(taskRecord{Scope: s.scope, ID: string(task.ID), Server: s.server}, task)
	})
}

func (s *taskStore) Update(ctx context.Context, req *taskstore.UpdateRequest) (version taskstore.TaskVersion, err error) {
	err = s.engine.Decide(ctx, func(records meta.Records) ([]meta.Change, error) {
		rec, ok := s.find(records, req.Task.ID)
		switch {
		case !ok:
			return nil, proto.ErrTaskNotFound
		case rec.Server != s.server:
			return nil, errNotOurs
		case req.PrevVersion != taskstore.TaskVersionMissing && int64(req.PrevVersion) != rec.Version:
			return nil, taskstore.ErrConcurrentModification
		}
		version = taskstore.TaskVersion(rec.Version + 1)
		return nextVersion(rec, s.fleeting.take(req.Task))
	})
	return version, err
}

func (s *taskStore) record(ctx context.Context, id proto.TaskID) (rec taskRecord, err error) {
	err = s.engine.Read(ctx, func(records meta.Records) error {
		var ok bool
		rec, ok = s.find(records, id)
		if !ok {
			return proto.ErrTaskNotFound
		}
		return nil
	})
	return rec, err
}

func (s *taskStore) Get(ctx context.Context, id proto.TaskID) (stored *taskstore.StoredTask, err error) {
	err = s.engine.Read(ctx, func(records meta.Records) error {
		rec, ok := s.find(records, id)
		if !ok {
			return proto.ErrTaskNotFound
		}
		stored = &taskstore.StoredTask{Version: taskstore.TaskVersion(rec.Version)}
		stored.Task, err = decodeTask(records, rec)
		s.fleeting.giveBack(stored.Task)
		return err
	})
	return stored, err
}

// List pages by the time of the last update, which no two tasks share.
func (s *taskStore) List(ctx context.Context, req *proto.ListTasksRequest) (*proto.ListTasksResponse, error) {
	res := &proto.ListTasksResponse{Tasks: []*proto.Task{}, PageSize: cmp.Or(req.PageSize, defaultPageSize)}
	before, err := strconv.ParseInt(cmp.Or(req.PageToken, strconv.Itoa(math.MaxInt)), 10, 64)
	if err != nil || res.PageSize < 1 || res.PageSize > maxPageSize {
		return nil, fmt.Errorf("the page token is not one of ours, or the page size is not 1 to %d: %w", maxPageSize, proto.ErrInvalidParams)
	}
	return res, s.engine.Read(ctx, func(records meta.Records) error {
		found := slices.DeleteFunc(allTasks(records), func(rec taskRecord) bool { return !s.matches(rec, req) })
		res.TotalSize = len(found)
		found = slices.DeleteFunc(found, func(rec taskRecord) bool { return rec.Updated.UnixNano() >= before })
		if len(found) > res.PageSize {
			found = found[:res.PageSize]
			res.NextPageToken = strconv.FormatInt(found[len(found)-1].Updated.UnixNano(), 10)
		}
		for _, rec := range found {
			task, err := decodeTask(records, rec)
			if err != nil {
				return err
			}
			s.fleeting.giveBack(task)
			if n := req.HistoryLength; n != nil {
				task.History = slices.Clone(task.History[len(task.History)-min(max(*n, 0), len(task.History)):])
			}
			if !req.IncludeArtifacts {
				task.Artifacts = nil
			}
			res.Tasks = append(res.Tasks, task)
		}
		return nil
	})
}

func (s *taskStore) matches(rec taskRecord, req *proto.ListTasksRequest) bool {
	return rec.Scope == s.scope &&
		(req.ContextID == "" || req.ContextID == rec.Context) &&
		(req.Status == proto.TaskStateUnspecified || string(req.Status) == rec.State) &&
		(req.StatusTimestampAfter == nil || !rec.Updated.Before(*req.StatusTimestampAfter))
}

// sweep fails the tasks of dead servers, and forgets those that have expired.
func (s *taskStore) sweep(ctx context.Context) error {
	var cutOff, expired []taskRecord
	err := s.engine.Read(ctx, func(records meta.Records) error {
		for i, rec := range allTasks(records) {
			if !rec.Ended && !lock.Held(s.token(rec.Server)) {
				cutOff = append(cutOff, rec)
			} else if rec.Ended && (i >= tasksKept || time.Since(rec.Updated) > taskLife) {
				expired = append(expired, rec)
			}
		}
		return nil
	})
	if err != nil || len(cutOff)+len(expired) == 0 {
		return err
	}
	return s.engine.Decide(ctx, func(records meta.Records) (changes []meta.Change, err error) {
		for _, rec := range expired {
			changes = append(changes, dropTask(rec))
		}
		for _, rec := range cutOff {
			failure, err := failCutOff(records, rec)
			if err != nil {
				return nil, err
			}
			changes = append(changes, failure...)
		}
		return changes, nil
	})
}

// failCutOff returns the changes that end a dead server's task.
func failCutOff(records meta.Records, rec taskRecord) ([]meta.Change, error) {
	// The task may have ended normally since it was read, and its server exited after
	// that.
	if now, _ := taskTable.Get(records, rec.key()); now.Version != rec.Version {
		return nil, nil
	}
	task, err := decodeTask(records, rec)
	if err != nil {
		return []meta.Change{dropTask(rec)}, nil // a repair has saved its record and not its body
	}
	task.Status = endOf(task, &Error{Operation: "server", Code: Failed, Err: errCutOff}).Status
	return nextVersion(rec, task)
}

var (
	errCutOff  = errors.New("it stopped before the task ended; the work may or may not have been done")
	errNotOurs = fmt.Errorf("the task is another server's: %w", proto.ErrUnsupportedOperation)
)
