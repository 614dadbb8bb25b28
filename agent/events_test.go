package agent_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent"
)

const longestLine = 16 << 10

func say(name string, writes ...string) agent.Step {
	return agent.Step{Name: name, Func: func(_ context.Context, _ string, out io.Writer) error {
		for _, text := range writes {
			if _, err := io.WriteString(out, text); err != nil {
				return err
			}
		}
		return nil
	}}
}

func TestOutputComesInLinesAndIsLoggedAsItWas(t *testing.T) {
	f := newFixture(t)
	full := strings.Repeat("x", longestLine)
	for name, c := range map[string]struct{ writes, want []string }{
		"pieces":             {[]string{"a", "b\nc\n\n", "d"}, []string{"ab", "c", "", "d"}},
		"CRLF":               {[]string{"a\r\n\r\nb\r\n"}, []string{"a", "", "b"}},
		"CRLF in two writes": {[]string{"a\r", "\n\r", "\nb\r\r\n"}, []string{"a", "", "b"}},
		"progress bar":       {[]string{"\r10%\r50%", "\r100%\n"}, []string{"10%", "50%", "100%"}},
		"raw bytes":          {[]string{"\x1b[31m\xff\x00%s\n"}, []string{"\x1b[31m\xff\x00%s"}},
		"long line":          {[]string{full + full + "y\n"}, []string{full, full, "y"}},
		"longest line":       {[]string{full + "\ny\n"}, []string{full, "y"}},
		"cut in a character": {[]string{full[2:] + "長い\n"}, []string{full[2:], "長い"}},
	} {
		t.Run(name, func(t *testing.T) {
			end := f.run(say("../step", c.writes...))
			require.NoError(t, end.err)
			require.Equal(t, c.want, end.texts("../step", agent.Output))
			require.Equal(t, strings.Join(c.writes, ""), end.log(t, "../step"))
		})
	}
}

func TestAStepMayWriteFromManyGoroutinesButNotAfterItsEnd(t *testing.T) {
	f := newFixture(t)
	var kept io.Writer
	end := f.run(agent.Step{Name: "step", Func: func(_ context.Context, _ string, out io.Writer) error {
		kept = out
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() { _, _ = io.WriteString(out, "a whole line\n") })
		}
		all.Wait()
		return nil
	}})
	require.Equal(t, strings.Split(strings.Repeat(",a whole line", 50), ",")[1:], end.texts("step", agent.Output))
	_, err := io.WriteString(kept, "late\n")
	require.Error(t, err)
}

func TestAReaderThatFallsBehindStallsNothingAndIsToldWhatItMissed(t *testing.T) {
	t.Parallel()
	const lines = 1200
	f := newFixture(t)
	output := strings.Repeat(strings.Repeat("x", longestLine-1)+"\n", lines)
	x := f.start(t.Context(), say("flood", output), say("next"))
	await(x, agent.Started)
	end := finish(x)
	require.NoError(t, end.err)
	missed := lines - len(end.texts("flood", agent.Output))
	require.Positive(t, missed)
	require.Equal(t, []string{fmt.Sprint(missed, " lines of output came too fast to show; the logs have them")}, end.texts("", agent.Note))
	require.Equal(t, "started done", end.story("next"), "only output is ever dropped")
	require.Len(t, end.log(t, "flood"), len(output))
}
