package a2a

import (
	"slices"
	"strings"
	"sync"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
)

// A result with the content of files never goes into the store's database, where a purge would miss it.
// The server has the latest few in memory, and the task's record says so in their place.
const (
	fleetingKept = 64
	fleetingMark = "fleeting"
	fleetingGone = "the result had the content of files, and is no longer kept; send the request again"
)

// markIfFleeting is for the artifact of an operation's result.
func markIfFleeting(artifact *proto.Artifact, operation string) {
	fields, _ := artifact.Parts[0].Data().(map[string]any)
	has := func(name string) bool { return fields[name] != nil }
	if strings.HasPrefix(operation, checkpointPrefix) && slices.ContainsFunc([]string{"content_base64", "patch", "patch_base64"}, has) {
		artifact.Metadata = map[string]any{fleetingMark: true}
	}
}

type fleetingResult struct {
	task     proto.TaskID
	artifact *proto.Artifact
}

type fleetingResults struct {
	mu     sync.Mutex
	latest []fleetingResult
}

// take returns a task as it may be stored.
func (f *fleetingResults) take(task *proto.Task) *proto.Task {
	if len(task.Artifacts) == 0 || task.Artifacts[0].Metadata[fleetingMark] == nil {
		return task
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	artifact := task.Artifacts[0]
	f.latest = slices.DeleteFunc(f.latest, func(r fleetingResult) bool { return r.task == task.ID })
	f.latest = append(f.latest[max(len(f.latest)+1-fleetingKept, 0):], fleetingResult{task.ID, artifact})
	stored := *task
	stored.Artifacts = []*proto.Artifact{{ID: artifact.ID, Name: "gone", Parts: proto.ContentParts{proto.NewTextPart(fleetingGone)}}}
	return &stored
}

// giveBack is the inverse of take, for as long as the result is kept.
func (f *fleetingResults) giveBack(task *proto.Task) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := slices.IndexFunc(f.latest, func(r fleetingResult) bool { return r.task == task.ID }); i >= 0 {
		task.Artifacts = []*proto.Artifact{f.latest[i].artifact}
	}
}
