package hooks

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

const maxSubject = 120

// Call is the little that ckpt needs of an event, which may be of any size.
type Call struct {
	Agent        string `json:"agent"`
	Moment       Moment `json:"moment"`
	Conversation string `json:"conversation"`
	Cwd          string `json:"cwd"`
	Root         string `json:"root,omitempty"` // the project's, if the agent says
	Tool         string `json:"tool,omitempty"`
	// ID pairs the events before and after one tool. Not every agent gives one.
	ID string `json:"id,omitempty"`
	// Subject is the prompt, or the tool and what it is given.
	Subject string `json:"subject,omitempty"`
	// Files are all that the tool changes, as it was given them. If there are none, it may change any.
	Files []string `json:"files,omitempty"`
	// Failed says that the tool has reported an error.
	Failed bool `json:"failed,omitempty"`
	// Relayed marks a sub-agent's prompt or tool, and a prompt that is the news of a background task.
	Relayed bool `json:"relayed,omitempty"`
	// Fault is why the event could not be read. Such a call is only noted and reported.
	Fault string `json:"fault,omitempty"`
}

// ReadCall reads an event, and does not wait for what follows it. The call's
// Moment is empty if there is nothing to do.
func (a Agent) ReadCall(r io.Reader) (Call, error) {
	var e struct {
		Name      string          `json:"hook_event_name"`
		Session   string          `json:"session_id"`
		Cwd       string          `json:"cwd"`
		Prompt    json.RawMessage `json:"prompt"`
		SubAgent  json.RawMessage `json:"agent_id"`
		Tool      string          `json:"tool_name"`
		ToolUseID json.RawMessage `json:"tool_use_id"`
		Input     json.RawMessage `json:"tool_input"`
		Response  json.RawMessage `json:"tool_response"`
	}
	in := bufio.NewReaderSize(r, 64<<10)
	if start, _ := in.Peek(len(bom)); string(start) == bom {
		_, _ = in.Discard(len(bom))
	}
	abridged, err := abridge(in)
	if err != nil {
		return Call{}, fmt.Errorf("the event could not be read: %w", err)
	}
	err = json.NewDecoder(bytes.NewReader(abridged)).Decode(&e)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s is of the wrong type, %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	if err == nil && e.Name == "" {
		err = errors.New("it has no hook_event_name")
	}
	if err != nil {
		return Call{}, fmt.Errorf("the event is not the JSON that %s sends: %w", a.Name, err)
	}
	c := Call{Agent: a.Name, Conversation: short(e.Session), Cwd: cmp.Or(e.Cwd, "."), Root: os.Getenv(a.rootVariable), Tool: short(e.Tool)}
	i := slices.IndexFunc(a.events, func(known event) bool { return known.name == e.Name })
	if i < 0 {
		return c, nil
	}
	c.Relayed = words(e.SubAgent) != ""
	switch c.Moment = a.events[i].moment; c.Moment {
	case Prompt:
		c.Subject = short(words(e.Prompt))
		c.Relayed = c.Relayed || strings.HasPrefix(c.Subject, "<task-notification>")
	case BeforeTool, AfterTool:
		// Unanchored, as the agents' own matchers are: to save too often is harmless.
		if !regexp.MustCompile(a.tools).MatchString(e.Tool) {
			c.Moment = ""
		}
		c.Failed = e.Name == a.failure || hasError(e.Response)
		in := readInput(e.Input)
		c.Subject = short(strings.TrimSuffix(e.Tool+": "+c.object(in), ": "))
		if slices.Contains(a.editors, e.Tool) {
			c.Files = in.files()
		}
		if id := words(e.ToolUseID); id != "" {
			c.ID = object.Sum([]byte(e.Session + id)).String()
		}
	case EndOfTurn:
	}
	return c, nil
}

// hasError reports whether a tool's response tells of a failure, as Gemini's does.
func hasError(response json.RawMessage) bool {
	var fields struct {
		Error *json.RawMessage `json:"error"`
	}
	return json.Unmarshal(response, &fields) == nil && fields.Error != nil
}

// input is what a tool is given.
type input struct{ file, command string }

func readInput(raw json.RawMessage) input {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(raw, &fields) // a tool of another shape goes by its name alone
	return input{file: cmp.Or(words(fields["file_path"]), words(fields["notebook_path"])), command: words(fields["command"])}
}

// files returns those that an editing tool names. Of a patch that is too long to be read whole, it returns none.
func (in input) files() (files []string) {
	if in.file != "" {
		return []string{in.file}
	}
	for line := range strings.Lines(in.command) {
		line = strings.TrimRight(line, " \r\n")
		if line == "*** End Patch" {
			return files
		}
		for _, header := range []string{"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "} {
			if file, ok := strings.CutPrefix(line, header); ok {
				files = append(files, file)
			}
		}
	}
	return nil
}

// object returns the command or the file that a tool is given.
func (c Call) object(in input) string {
	if in.file == "" {
		return strings.TrimPrefix(in.command, "*** Begin Patch")
	}
	if rel, inside := vfs.Within(cmp.Or(c.Root, c.Cwd), in.file); inside {
		return rel
	}
	return in.file
}

// words returns a string, or a list of them joined, or nothing.
func words(raw json.RawMessage) (s string) {
	var list []string
	if json.Unmarshal(raw, &s) != nil && json.Unmarshal(raw, &list) == nil {
		return strings.Join(list, " ")
	}
	return s
}

// short returns the start of a text, on one line.
func short(s string) string {
	s = strings.Join(strings.Fields(fmt.Sprintf("%.*s", 10*maxSubject, s)), " ")
	if cut := fmt.Sprintf("%.*s", maxSubject, s); cut != s {
		return cut + "..."
	}
	return s
}
