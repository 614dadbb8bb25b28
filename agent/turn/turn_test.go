package turn_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// project is a directory and its log.
type project struct {
	testkit.Dir
	t     *testing.T
	store *store.Store
	log   *turn.Log
}

func newProject(t *testing.T) *project {
	p := &project{Dir: testkit.TempDir(t), t: t}
	p.store = must(store.Open(p.At("../store")))
	t.Cleanup(func() { require.NoError(t, p.store.Close()) })
	p.log = must(turn.Open(t.Context(), p.store, nil, p.Path))
	return p
}

// found returns the directory as ckpt's own command and hooks find it.
func (p *project) found() *workspace.Workspace {
	return must(workspace.Finder{Store: p.store, Handlers: resolver.New(p.store)}.Exactly(p.t.Context(), p.Path))
}

func (p *project) begin(conversation string) *turn.Active {
	active, err := p.log.Begin(p.t.Context(), turn.Prompt{Agent: "mine", Conversation: conversation, Text: "go"})
	require.NoError(p.t, err)
	return active
}

// during makes a call, and does its work.
func (p *project) during(active *turn.Active, call turn.Call, work func()) turn.Outcome {
	running, err := active.BeginCall(p.t.Context(), call)
	require.NoError(p.t, err)
	work()
	out, err := running.End(p.t.Context(), nil)
	require.NoError(p.t, err)
	return out
}

func (p *project) write(active *turn.Active, path, content string) turn.Outcome {
	return p.during(active, turn.Call{Files: []string{path}}, func() { p.Write(path, content) })
}

func (p *project) revert(ref string) turn.Reverted {
	done, err := p.log.Revert(p.t.Context(), ref, turn.RevertOptions{})
	require.NoError(p.t, err)
	return done
}

func changed(changes []fsdir.Change) (paths []string) {
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

func TestTurnKeepsItsNameWhateverComesLater(t *testing.T) {
	p := newProject(t)
	for i, conversation := range []string{"chat-1", "chat-10", "chat-1"} {
		active := p.begin(conversation)
		require.Equal(t, fmt.Sprint("@t", i+1), active.Turn)
		require.Equal(t, active.Turn, p.write(active, fmt.Sprint(i+1), "new").Turn)
	}
	listed, _, err := p.log.Within("chat-1").List(t.Context(), store.ListOptions{})
	require.NoError(t, err)
	require.Len(t, listed, 2)
	require.Equal(t, "@t1 @turn~1", listed[1].Name+" "+listed[1].Ref)

	diff, err := p.log.Diff(t.Context(), "@t2", turn.DiffOptions{})
	require.NoError(t, err)
	require.Equal(t, []string{"2"}, changed(diff.Changes))
	require.Equal(t, []string{"1"}, changed(p.revert("@t1").Changes))
	require.Contains(t, p.begin("chat-1").Notice, `["1"]`)

	for ref, want := range map[string]error{"@t9": store.ErrNotFound, "@t0": store.ErrNotFound, "@turn~9": store.ErrNotFound, "7": store.ErrInvalid} {
		_, err = p.log.Diff(t.Context(), ref, turn.DiffOptions{})
		require.ErrorIs(t, err, want, ref)
	}
}

func TestProgramsConversationIsFoundOnlyByItsWholeID(t *testing.T) {
	p := newProject(t)
	p.begin("chat-10")
	_, err := turn.In(p.found()).FindConversation(t.Context(), "chat-1")
	require.ErrorIs(t, err, store.ErrNotFound)
	_, err = p.log.Within("chat-1").Get(t.Context(), "@turn")
	require.ErrorIs(t, err, store.ErrNotFound)
}

func TestProgramsInTwoDirectoriesMayChooseTheSameIDs(t *testing.T) {
	p := newProject(t)
	other := &project{Dir: p.Sub("../other"), t: t}
	other.Mkdir(".")
	other.log = must(turn.Open(t.Context(), p.store, nil, other.Path))
	here := p.begin("c1")
	there := other.begin("c1")
	must(there.End(t.Context()))
	require.Equal(t, "@t1", p.write(here, "a", "new").Turn)
}

func TestDoneHasOnlyTheChangesThatTheCallMayHaveMade(t *testing.T) {
	p := newProject(t)
	p.Write("../notes", "old")
	active := p.begin("c")
	out := p.during(active, turn.Call{Folder: "src", Edits: []turn.Edit{{File: "a", New: "new"}}, Files: []string{"../../notes"}}, func() {
		p.Write("src/a", "new")
		p.Write("../notes", "new")
		p.Write("b", "the user's")
	})
	require.Equal(t, []string{"src", "src/a", p.At("../notes")}, changed(out.Changes))
	require.Equal(t, []fsdir.Change{}, p.during(active, turn.Call{Command: "true"}, func() {}).Changes)
}

func TestEventThatMakesNoSenseIsRefusedAndRecordsNothing(t *testing.T) {
	p := newProject(t)
	must(p.begin("c").BeginCall(t.Context(), turn.Call{ID: "running"}))
	p.Write("a", "unsaved")
	call := func(kind turn.Kind, conversation string, call turn.Call) turn.Event {
		return turn.Event{Kind: kind, Conversation: conversation, Call: call}
	}
	for cause, event := range map[string]turn.Event{
		"none of":           call("start", "c", turn.Call{}),
		"no conversation":   call(turn.Prompted, "", turn.Call{}),
		"256 bytes":         call(turn.Prompted, strings.Repeat("c", 257), turn.Call{}),
		`named "this"`:      call(turn.Prompted, "this", turn.Call{}),
		"needs the ID":      call(turn.Calling, "c", turn.Call{}),
		"describes no call": call(turn.Ended, "c", turn.Call{Command: "ls"}),
		"path is empty":     call(turn.Calling, "c", turn.Call{ID: "1", Files: []string{""}}),
		"is not running":    call(turn.Done, "other", turn.Call{ID: "running"}),
		"running already":   call(turn.Calling, "c", turn.Call{ID: "running"}),
		"no open turn":      call(turn.Calling, "other", turn.Call{ID: "1"}),
	} {
		_, err := p.log.Record(t.Context(), event)
		require.ErrorContains(t, err, cause)
	}
	require.Len(t, must(p.store.List(t.Context(), store.ListOptions{})), 1)
}

func TestConversationsWorkInOneDirectoryAtOnce(t *testing.T) {
	p := newProject(t)
	names := make([]string, 4)
	var group sync.WaitGroup
	for i := range names {
		group.Go(func() {
			active := must(p.log.Begin(t.Context(), turn.Prompt{Conversation: fmt.Sprint("c", i)}))
			running := must(active.BeginCall(t.Context(), turn.Call{ID: "1", Files: []string{fmt.Sprint(i)}}))
			p.Write(fmt.Sprint(i), "new")
			assert.Len(t, must(running.End(t.Context(), nil)).Changes, 1)
			names[i] = active.Turn
		})
	}
	group.Wait()
	for i, name := range names {
		require.Equal(t, []string{fmt.Sprint(i)}, changed(p.revert(name).Changes))
	}
}

// forgetful is a handler that passes on neither its context, nor with dropsOptions the options that it does not know.
type forgetful struct {
	resolver.Handler
	dropsOptions bool
}

func (h forgetful) Create(_ context.Context, dir string, opts fsdir.CreateOptions) (fsdir.CreateResult, error) {
	if h.dropsOptions {
		opts = fsdir.CreateOptions{Message: opts.Message}
	}
	return h.Handler.Create(context.Background(), dir, opts)
}

func TestTurnIsRecordedThroughAHandlerThatDropsItsContext(t *testing.T) {
	for _, dropsOptions := range []bool{false, true} {
		p := newProject(t)
		own := fsdir.New(p.store, fsdir.WithName("own"))
		must(own.Create(t.Context(), p.Path, fsdir.CreateOptions{}))
		handlers := resolver.New(p.store)
		require.NoError(t, handlers.Register("own", func(context.Context) (resolver.Handler, error) { return forgetful{own, dropsOptions}, nil }))
		p.log = must(turn.Open(t.Context(), p.store, handlers, p.Path))

		active := p.begin("c")
		p.write(active, "a", "inside")
		p.write(active, "../outside", "new")
		done, err := p.log.Revert(t.Context(), "@turn", turn.RevertOptions{MergeOptions: fsdir.MergeOptions{Outside: true}})
		require.NoError(t, err)
		require.Contains(t, changed(done.Changes), "a")
		require.Equal(t, dropsOptions, p.Exists("../outside"))
	}
}
