package a2a_test

import (
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// padded fills each field of a request that no operation reads.
func padded(req *proto.SendMessageRequest, padding string) *proto.SendMessageRequest {
	m := req.Message
	m.Parts[0].Metadata = obj{"padding": padding}
	m.Parts[0].Filename = padding
	m.Parts = append(m.Parts, proto.NewTextPart(padding), proto.NewRawPart([]byte(padding)))
	m.Metadata = obj{"padding": padding}
	m.Extensions = []string{padding}
	m.ReferenceTasks = []proto.TaskID{proto.TaskID(padding)}
	req.Metadata = obj{"padding": padding}
	req.Config = &proto.SendMessageConfig{AcceptedOutputModes: []string{padding}}
	return req
}

func TestHistoryKeepsOnlyTheIDsAndTheOperation(t *testing.T) {
	s := newWorld(t).serve()
	req := request("checkpoint.list", obj{"limit": 1})
	req.Message.ContextID = "chosen"
	want := encode(t, []*proto.Message{req.Message})
	padded(req, "unread")

	assert.JSONEq(t, string(want), string(encode(t, s.get(s.send(req).ID).History)))
	streamed := collect(t, s.SendStreamingMessage(t.Context(), req))[0].TaskInfo().TaskID
	assert.JSONEq(t, string(want), string(encode(t, s.get(streamed).History)))
}

func TestLongParamsAreUsedButNotKept(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	long := strings.Repeat("x", 10_000)
	task := s.get(s.send(request("checkpoint.create", obj{"message": long})).ID)
	assert.Equal(t, long, w.list()[0].Message)
	assert.Equal(t, obj{"operation": "checkpoint.create"}, task.History[0].Parts[0].Data())
}

func TestAnErrorThatQuotesTheClientKeepsItsTwoEnds(t *testing.T) {
	s := newWorld(t).serve()
	long := strings.Repeat("日", 100_000)
	task := s.get(s.send(request("checkpoint.list", obj{"dir": "/" + long})).ID)
	words := task.Status.Message.Parts[0].Text()
	assert.Regexp(t, `^checkpoint.list: /日+ \.\.\. 日+ is outside the directories that may be reached$`, words)
	assert.True(t, utf8.ValidString(words))
	assert.Less(t, len(encode(t, task)), 10_000)

	_, err := s.SendMessage(t.Context(), request(long, nil))
	require.ErrorIs(t, err, proto.ErrInvalidParams)
	assert.Contains(t, err.Error(), "there is no such operation")
	assert.Less(t, len(err.Error()), 10_000)
}

func TestAnIDOfOverAKibibyteIsRefused(t *testing.T) {
	s := newWorld(t).serve()
	longest := strings.Repeat("x", 1024)
	for _, m := range []proto.Message{
		{ID: longest + "x", Role: proto.MessageRoleUser},
		{ID: "1", Role: proto.MessageRoleUser, ContextID: longest + "x"},
		{ID: "1", Role: proto.MessageRoleUser, TaskID: proto.TaskID(longest + "x")},
		{ID: "1", Role: proto.MessageRole(longest + "x")},
	} {
		m.Parts = request("checkpoint.list", nil).Message.Parts
		_, err := s.SendMessage(t.Context(), &proto.SendMessageRequest{Message: &m})
		assert.ErrorIs(t, err, proto.ErrInvalidParams)
	}
	_, err := s.SendMessage(t.Context(), &proto.SendMessageRequest{})
	assert.ErrorIs(t, err, proto.ErrInvalidParams)
	assert.Empty(t, s.list(proto.ListTasksRequest{}).Tasks)

	req := request("checkpoint.list", nil)
	req.Message.ID = longest
	req.Message.ContextID = longest
	assert.Equal(t, longest, s.send(req).ContextID)
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // a pool lets go of its buffers only at the second
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestARunningTaskDoesNotHoldItsRequest(t *testing.T) {
	const tasks, size = 8, 1_000_000
	w := newWorld(t)
	slow, s := w.slow(), w.serve()
	before := liveBytes()
	for range tasks {
		req := padded(request("slow", nil), strings.Repeat("x", size/10))
		req.Config.ReturnImmediately = true
		s.send(req)
		<-slow.entered
	}
	// The last request is held until its handler has returned, which may be after its answer has come.
	assert.Eventually(t, func() bool { return liveBytes()-before < tasks*size/4 }, time.Minute, 10*time.Millisecond)
}
