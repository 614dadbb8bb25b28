package turn_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/watch"
)

var days = flag.Int("days", 12, "how many random days the model of reverts plays")

// The model plays days on which two agents and a person work in one directory. Each line says who wrote it.
// The person types at any moment, but for the exceptions that the README lists among its limits. Every other day has a watcher.
func TestRevertKeepsEveryLineOfThePersonsAndLeavesNoneOfTheAgentsInSilence(t *testing.T) {
	for seed := range uint64(*days) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			d := newDay(t, seed)
			d.isWatched = seed%2 == 1 && runtime.GOOS == "linux"
			d.restartWatcher()
			defer func() { d.stopWatcher() }()
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(d.diary, "\n"))
				}
			}()
			for range 90 {
				d.step()
			}
			d.endAllTurns()
			for d.revert() {
			}
		})
	}
}

type day struct {
	*project
	rng    *rand.Rand
	agents []*modelAgent
	serial int
	diary  []string
	// written has the lines of each turn that has not been taken back, by its prompt.
	written map[string][]string

	isWatched   bool
	stopWatcher func()
}

type modelAgent struct {
	conversation string
	// turn is the prompt of its open turn, or empty.
	turn string
	call *modelCall
	// lingering has gone to the background, and may still act in this turn.
	lingering *modelCall
	// exposed are the files that the person leaves alone, since a call that names them has not reported its end.
	exposed []string
}

type modelCall struct {
	turn.Call
	turn, file string
	// kind is "edit", "write", "file", "append", "remove", "read", "quick", "approved", "slow" or "background".
	kind      string
	line      string
	hasActed  bool
	lostAHook bool
	failed    bool
}

var modelFiles = []string{"a", "b", "src/c", "src/d", "src/deep/e", "docs/f", "g", "docs/h"}

func newDay(t *testing.T, seed uint64) *day {
	d := &day{project: newProject(t), rng: rand.New(rand.NewPCG(seed, 24)), written: make(map[string][]string), stopWatcher: func() {}}
	d.agents = []*modelAgent{{conversation: "first"}, {conversation: "second"}}
	for _, file := range modelFiles[:6] {
		for range 8 {
			d.insert(file, d.newLine("person"))
		}
	}
	_, err := fsdir.New(d.store).Create(t.Context(), d.Path, fsdir.CreateOptions{})
	require.NoError(t, err)
	return d
}

func (d *day) restartWatcher() {
	d.stopWatcher()
	if d.isWatched {
		watcher := must(watch.Start(layout.Store(d.store.Path()), d.Path, watch.Config{}))
		must(watcher.State())
		d.stopWatcher = watcher.Close
	}
}

func (d *day) note(format string, args ...any) {
	d.diary = append(d.diary, fmt.Sprintf(format, args...))
}

func (d *day) oneIn(n int) bool { return d.rng.IntN(n) == 0 }

func (d *day) oneOf(all ...string) string { return all[d.rng.IntN(len(all))] }

func (d *day) newLine(author string) string {
	d.serial++
	return fmt.Sprint(author, d.serial)
}

func (d *day) linesOf(files ...string) (lines []string) {
	for _, file := range files {
		content, _ := os.ReadFile(d.At(file)) // which may be gone
		lines = append(lines, strings.Fields(string(content))...)
	}
	return lines
}

func (d *day) insert(file, line string) {
	lines := d.linesOf(file)
	d.Write(file, strings.Join(slices.Insert(lines, d.rng.IntN(len(lines)+1), line), "\n")+"\n")
}

func (d *day) step() {
	switch n := d.rng.IntN(20); {
	case n < 4:
		d.personTypes()
	case n < 5:
		d.revertInBetween()
	case n < 15:
		d.advance(d.agents[0])
	default:
		d.advance(d.agents[1])
	}
}

func (d *day) personTypes() {
	file := d.oneOf(modelFiles...)
	if !slices.ContainsFunc(d.agents, func(a *modelAgent) bool { return slices.Contains(a.exposed, file) }) {
		line := d.newLine("person")
		d.note("the person types %s in %s", line, file)
		d.insert(file, line)
	}
}

// relay sends an event, unless its hook is lost. It may fail, since the directory is away for a moment.
func (d *day) relay(a *modelAgent, e turn.Event, heard time.Time, mayGoWrong bool) (wentWrong bool) {
	e.Agent = "model"
	e.Conversation = a.conversation
	fate := "heard"
	if mayGoWrong && d.oneIn(8) {
		fate = d.oneOf("lost", "failed")
	}
	d.note("%s: %s %s %s, %s", a.conversation, e.Kind, e.ID, e.Title, fate)
	if fate == "lost" {
		return true
	}
	if fate == "failed" {
		require.NoError(d.t, os.Rename(d.Path, d.Path+".away"))
		defer d.restartWatcher()
		defer func() { require.NoError(d.t, os.Rename(d.Path+".away", d.Path)) }()
	}
	_, err := turn.In(d.found()).Relay(d.t.Context(), e, workspace.Delivery{Heard: heard})
	require.Equal(d.t, fate == "failed", err != nil, err)
	return fate == "failed"
}

func (d *day) prompt(a *modelAgent, mayGoWrong bool) {
	a.turn = d.newLine("prompt")
	a.lingering = nil
	d.note("%s is %s", a.conversation, a.turn)
	if d.relay(a, turn.Event{Kind: turn.Prompted, Text: a.turn}, time.Now(), mayGoWrong) {
		d.relay(a, turn.Event{Kind: turn.Prompted, Text: a.turn}, time.Now(), false) // as the user would, once warned
	}
}

func (d *day) advance(a *modelAgent) {
	call := a.call
	luck := d.rng.IntN(10)
	switch {
	case a.turn == "":
		d.prompt(a, true)
	case call == nil && a.lingering != nil && d.oneIn(2):
		d.act(a.lingering)
		a.lingering = nil
	case call == nil && d.oneIn(3):
		if !d.relay(a, turn.Event{Kind: turn.Ended}, time.Now(), true) {
			a.exposed = nil
		}
		a.turn = ""
	case call == nil:
		d.begin(a)
	case luck == 0 && !call.lostAHook:
		d.note("%s: Esc", a.conversation)
		a.call = nil
		a.turn = ""
	case luck == 1 && !call.lostAHook:
		d.prompt(a, false) // which is queued
		call.lostAHook = true
	case !call.hasActed && !call.Background:
		d.act(call)
	default:
		d.end(a)
	}
}

func (d *day) begin(a *modelAgent) {
	c := &modelCall{turn: a.turn, file: d.oneOf(modelFiles...), line: d.newLine("agent")}
	c.kind = d.oneOf("edit", "edit", "edit", "write", "file", "append", "remove", "read", "quick", "approved", "slow", "background")
	c.ID = c.line
	c.Title = c.kind + " " + c.file
	c.Background = c.kind == "background"
	lines := d.linesOf(c.file)
	switch {
	case c.kind == "edit" && len(lines) > 0:
		old := d.oneOf(lines...) + "\n"
		c.Edits = []turn.Edit{{File: c.file, Old: old, New: d.oneOf("", old) + c.line + "\n"}}
	case c.kind == "edit", c.kind == "write":
		c.kind = "write"
		c.Edits = []turn.Edit{{File: c.file, New: c.line + "\n"}}
	case c.kind == "file":
		c.Files = []string{c.file}
	default:
		c.Command = map[string]string{"append": "echo " + c.line + " >> " + c.file, "remove": "rm -f " + c.file, "read": "grep x " + c.file}[c.kind]
	}
	switch c.kind {
	case "quick":
		a.exposed = slices.Clone(modelFiles)
	case "file", "append", "remove", "approved", "write":
		a.exposed = append(a.exposed, c.file)
	}
	a.call = c
	c.lostAHook = d.relay(a, turn.Event{Kind: turn.Calling, Call: c.Call}, time.Now(), true)
}

// approvalWait is how much later an approved call runs and ends than the clock says.
const approvalWait = 5 * time.Second

func (d *day) act(c *modelCall) {
	c.hasActed = true
	isOwnedByOther := func(a *modelAgent) bool {
		return a.call != c && slices.Contains(a.exposed, c.file) && len(a.exposed) < len(modelFiles)
	}
	before := d.linesOf(c.file)
	content := strings.Join(before, "\n") + "\n"
	switch {
	case c.kind == "read":
	case slices.ContainsFunc(d.agents, isOwnedByOther):
		c.failed = true
	case c.kind == "remove":
		require.NoError(d.t, os.RemoveAll(d.At(c.file)))
	case len(c.Edits) == 0:
		d.insert(c.file, c.line)
	case c.Edits[0].Old == "":
		d.Write(c.file, c.Edits[0].New)
	case strings.Contains("\n"+content, "\n"+c.Edits[0].Old):
		d.Write(c.file, strings.Replace("\n"+content, "\n"+c.Edits[0].Old, "\n"+c.Edits[0].New, 1)[1:])
	default:
		c.failed = true
	}
	if c.kind == "approved" && !c.failed {
		when := time.Now().Add(approvalWait)
		require.NoError(d.t, os.Chtimes(d.At(c.file), when, when))
	}
	after := d.linesOf(c.file)
	d.note("%s acts: %s was %v and is %v", c.ID, c.file, before, after)
	d.written[c.turn] = append(d.written[c.turn], without(after, before)...)
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(some, line) })
}

func (d *day) end(a *modelAgent) {
	c := a.call
	e := turn.Event{Kind: turn.Done, Call: c.Call, Failed: c.failed}
	heard := time.Now()
	switch c.kind {
	case "approved":
		heard = heard.Add(approvalWait)
		e.Milliseconds = 1500
	case "slow":
		heard = heard.Add(time.Minute)
	}
	if !d.relay(a, e, heard, !c.lostAHook) {
		a.exposed = nil
	}
	if c.Background && c.turn == a.turn {
		a.lingering = c
	}
	a.call = nil
}

func (d *day) endAllTurns() {
	for _, a := range d.agents {
		for a.call != nil {
			d.advance(a)
		}
		d.relay(a, turn.Event{Kind: turn.Ended}, time.Now(), false)
	}
}

// revertInBetween waits for a moment at which no call is about to act.
func (d *day) revertInBetween() {
	if !slices.ContainsFunc(d.agents, func(a *modelAgent) bool { return a.call != nil || a.lingering != nil }) {
		d.revert()
	}
}

// revert takes back a turn and checks the promises. It reports whether there may be more to take back.
func (d *day) revert() bool {
	before := d.linesOf(modelFiles...)
	done, err := d.log.Revert(d.t.Context(), "", turn.RevertOptions{})
	after := d.linesOf(modelFiles...)
	d.note("revert of %s (%s): %v, left %v, kept %v, others %v, %v", done.Name, done.Turn.Text, changed(done.Changes), done.Left, done.Kept, done.Others, err)
	if conflict, is := errors.AsType[*fsdir.ConflictError](err); is {
		require.Equal(d.t, before, after)
		_, err = d.log.Revert(d.t.Context(), done.Name, turn.RevertOptions{MergeOptions: fsdir.MergeOptions{Select: &fsdir.Selection{Leave: conflict.Paths}}})
		require.NoError(d.t, err)
		done.Left = append(done.Left, conflict.Details...)
		after = d.linesOf(modelFiles...)
	}
	if errors.Is(err, turn.ErrNoTurnLeft) {
		require.Empty(d.t, without(after, without(after, slices.Concat(slices.Collect(maps.Values(d.written))...))), "no turn is left")
		return false
	}
	require.NoError(d.t, err)
	own := d.written[done.Turn.Text]
	for _, line := range without(before, after) {
		require.False(d.t, strings.HasPrefix(line, "person"), "%s is gone", line)
	}
	if len(done.Left) == 0 {
		require.Equal(d.t, after, without(after, own), "it has claimed a success")
	}
	delete(d.written, done.Turn.Text)
	return true
}
