package a2a

import (
	"strings"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
)

// How many bytes a task keeps of what its client has chosen.
const (
	maxID      = 1 << 10
	paramsKept = 4 << 10
	errorKept  = 4 << 10
)

// dropUnread removes from a request all that no operation reads. The SDK holds a
// request until its task ends, and 1 MiB of JSON can take 50 MiB once decoded.
// The request is changed in place, since the caller holds it too.
func dropUnread(req *proto.SendMessageRequest) {
	if req == nil || req.Message == nil {
		return
	}
	req.Metadata = nil
	if req.Config != nil {
		req.Config.AcceptedOutputModes = nil
	}
	var data []*proto.Part
	for _, part := range req.Message.Parts {
		if hasData(part) {
			data = append(data, proto.NewDataPart(part.Data()))
		}
	}
	// A message without data starts no task, and is answered at once.
	if len(data) > 0 {
		*req.Message = *withParts(req.Message, data...)
	}
}

func hasData(part *proto.Part) bool { return part != nil && part.Data() != nil }

// withParts returns a message that has only m's ids and role, and those parts.
func withParts(m *proto.Message, parts ...*proto.Part) *proto.Message {
	return &proto.Message{ID: m.ID, ContextID: m.ContextID, TaskID: m.TaskID, Role: m.Role, Parts: parts}
}

// forHistory returns what a task's record keeps of the message that started it:
// the operation, with its parameters if they are short.
func forHistory(m *proto.Message, req request) *proto.Message {
	if len(req.Params) > paramsKept {
		req.Params = nil
	}
	return withParts(m, dataPart(req))
}

// shorten cuts the middle out of a long error, which may quote anything that the
// client has sent. The reason is at one end or the other.
func shorten(words string) string {
	if len(words) <= errorKept {
		return words
	}
	const half = errorKept / 2
	return strings.ToValidUTF8(words[:half]+" ... "+words[len(words)-half:], "")
}
