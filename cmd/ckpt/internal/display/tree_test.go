package display

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
)

func treeOf(events ...agent.Event) *tree {
	t := new(tree)
	for _, e := range events {
		t.apply(e)
	}
	return t
}

func TestAShortScreenKeepsFailedAndRunningRowsInOrder(t *testing.T) {
	plan := treeOf(event(agent.Done, "a", ""), event(agent.Started, "b", ""), event(agent.Queued, "c", ""),
		event(agent.Failed, "d", ""), event(agent.Skipped, "e", ""))
	for height, want := range map[int][]string{
		1: {"and 5 more"},
		2: {"failed    d", "and 4 more"},
		3: {"running   b", "failed    d", "and 3 more"},
		4: {"running   b", "queued    c", "failed    d", "and 2 more"},
		5: {"done      a", "running   b", "queued    c", "failed    d", "skipped   e"},
	} {
		require.Equal(t, want, plan.frame(Screen{80, height}, time.Time{}, false))
	}
}

func TestARowKeepsItsLatestLineThatShowsAnything(t *testing.T) {
	plan := treeOf(event(agent.Started, "a", ""), event(agent.Output, "a", "old"), event(agent.Output, "a", "\x1b[1mnew"),
		event(agent.Output, "a", " \t"), event(agent.Output, "a", "\x1b[0m"))
	require.Equal(t, []string{"running   a          new"}, plan.frame(Screen{80, 24}, time.Time{}, false))
}

func TestALongNameLeavesRoomForTimeAndOutput(t *testing.T) {
	name, began := strings.Repeat("語", 50), time.Now()
	plan := treeOf(agent.Event{Kind: agent.Started, Step: []string{name}, Time: began}, event(agent.Output, name, "hello"))
	require.Equal(t, []string{"running   " + strings.Repeat("語", 20) + "   1m31s  hello"},
		plan.frame(Screen{80, 24}, began.Add(90600*time.Millisecond), false))
}

func TestFitNeverCutsInsideACharacter(t *testing.T) {
	const line = "e\u0301語👩‍👩‍👧z"
	for width, want := range []string{"", "e\u0301", "e\u0301", "e\u0301語", "e\u0301語", "e\u0301語👩‍👩‍👧", line, line} {
		require.Equal(t, want, fit(line, width))
	}
}
