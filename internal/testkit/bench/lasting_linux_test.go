package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent/turn"
	finding "github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// server keeps a database of 100 MB and a log of 90 MB open. It writes one row for each line of its input, and answers with a line.
const server = `
import os, sqlite3, sys
db = sqlite3.connect("app.db", isolation_level=None)
db.executescript("""pragma journal_mode=wal; create table t(v); with recursive n(i) as (select 1 union all select i+1 from n where i<25000)
  insert into t select randomblob(4000) from n; pragma wal_checkpoint(truncate); insert into t values(1);""")
log = open("dev.log", "a")
for _ in range(900_000): log.write(os.urandom(50).hex()[:99] + "\n")
log.flush()
print(flush=True)
for line in sys.stdin:
    db.execute("insert into t values(randomblob(100))")
    print(flush=True)
`

// startServer returns once the server has made its files.
func (w *workspace) startServer() (writeRow, stop func()) {
	cmd := exec.CommandContext(w.b.Context(), "python3", "-c", server)
	cmd.Dir = w.dir
	in, err := cmd.StdinPipe()
	require.NoError(w.b, err)
	out, err := cmd.StdoutPipe()
	require.NoError(w.b, err)
	require.NoError(w.b, cmd.Start())
	answers := bufio.NewScanner(out)
	require.True(w.b, answers.Scan())
	writeRow = func() {
		_, err := fmt.Fprintln(in)
		require.NoError(w.b, err)
		require.True(w.b, answers.Scan())
	}
	return writeRow, func() {
		require.NoError(w.b, in.Close())
		require.NoError(w.b, cmd.Wait())
	}
}

func BenchmarkToolCallBesideAServer(b *testing.B) {
	tree := goTree(b)
	files := filesOf(b, tree)
	t := newTable(b, "a script that edits a file", "both closed", "open and idle", "times", "one row written", "times")
	for _, variable := range []string{"CKPT_WATCH=1", "CKPT_WATCH=0"} {
		var all []*hooked
		var writeRow func()
		for i := range 3 {
			h := installed(b, tree, "ckpt", *ckptBinary, variable)
			var stop func()
			writeRow, stop = h.startServer()
			if i == 0 {
				stop()
			} else {
				defer stop()
			}
			settle()
			h.hook("UserPromptSubmit", 0, use{})
			all = append(all, h)
		}
		var round int
		ms := medians(len(all), 31, func(_, next int) { round = next }, func(i int) {
			all[i].call(script, func() {
				all[i].appendTo(files[round])
				if i == 2 {
					writeRow()
				}
			})
		})
		t.print(variable, fmt.Sprintf("%.1f ms\t%.1f ms\t%.2f\t%.1f ms\t%.2f", ms[0], ms[1], ms[1]/ms[0], ms[2], ms[2]/ms[0]))
	}
}

// record adds turns of ten calls, each of which edits a file.
func (h *hooked) record(files []string, calls int) {
	st, err := store.Open(h.store)
	require.NoError(h.b, err)
	defer st.Close()
	found, err := finding.Finder{Store: st, Handlers: resolver.New(st)}.Exactly(h.b.Context(), h.dir)
	require.NoError(h.b, err)
	send := func(e turn.Event) {
		e.Conversation = "earlier"
		_, err := turn.In(found).Relay(h.b.Context(), e, finding.Delivery{})
		require.NoError(h.b, err)
	}
	for i := range calls {
		if i%10 == 0 {
			send(turn.Event{Kind: turn.Prompted, Agent: "claude", Text: "go on"})
		}
		call := turn.Call{ID: fmt.Sprint(i), Files: []string{files[i*37%len(files)]}}
		send(turn.Event{Kind: turn.Calling, Call: call})
		h.appendTo(call.Files[0])
		send(turn.Event{Kind: turn.Done, Call: call})
		if i%10 == 9 {
			send(turn.Event{Kind: turn.Ended})
		}
	}
}

func BenchmarkManyCalls(b *testing.B) {
	const rounds = 61
	w, files := madeUpTree(b, 1000)
	var all []*hooked
	for _, calls := range []int{10, 3000, 10_000} {
		h := installed(b, w.dir, "ckpt", *ckptBinary, "CKPT_WATCH=0")
		h.record(files, calls)
		h.busy = 0
		all = append(all, h)
	}
	t := newTable(b, "earlier calls, in 1,000 files", "10", "3,000", "10,000")
	row := func(name, format string, figure func(i int) float64) {
		t.print(name, fmt.Sprintf(format, figure(0)), fmt.Sprintf(format, figure(1)), fmt.Sprintf(format, figure(2)))
	}
	race := func(name string, rounds int, work func(h *hooked, round int)) {
		var round int
		ms := medians(len(all), rounds, func(_, next int) { round = next }, func(i int) { work(all[i], round) })
		row(name, "%.1f ms", func(i int) float64 { return ms[i] })
	}
	race("a script that edits a file", rounds, func(h *hooked, round int) { h.call(script, func() { h.appendTo(files[round]) }) })
	row("  its mean processor time", "%.1f ms", func(i int) float64 { return all[i].busy.Seconds() * 1000 / rounds })
	row("packs", "%.0f", func(i int) float64 {
		packs, err := os.ReadDir(filepath.Join(all[i].store, "packs"))
		require.NoError(b, err)
		return float64(len(packs))
	})
	race("list --turns", 5, func(h *hooked, _ int) { h.run(*ckptBinary, "list", "--turns") })
	race("a prune with nothing to do", 1, func(h *hooked, _ int) {
		h.weighs = true
		h.run(*ckptBinary, "prune")
	})
	row("  its peak memory", "%.0f MiB", func(i int) float64 { return float64(all[i].peak >> 20) })
}

// BenchmarkBlame has each of 200 turns edit three lines of one file of 1,000, among 1,000 other files.
func BenchmarkBlame(b *testing.B) {
	const turns, file = 200, "blamed.txt"
	w, _ := madeUpTree(b, 1000)
	lines := make([]string, 1000)
	for i := range lines {
		lines[i] = fmt.Sprintf("this is the line %d, as it was at first\n", i)
	}
	write := func(dir string) {
		require.NoError(b, os.WriteFile(filepath.Join(dir, file), []byte(strings.Join(lines, "")), 0o600))
	}
	write(w.dir)
	h := installed(b, w.dir, "ckpt", *ckptBinary, "CKPT_WATCH=0")
	for n := range turns {
		h.hook("UserPromptSubmit", 0, use{})
		edited := lines[n*5:][:3]
		old := strings.Join(edited, "")
		for i := range edited {
			edited[i] = fmt.Sprintf("this is the line %d of the turn %d\n", i, n)
		}
		h.call(use{"Edit", map[string]string{"file_path": file, "old_string": old, "new_string": strings.Join(edited, "")}}, func() { write(h.dir) })
		h.hook("Stop", 0, use{})
	}
	require.Equal(b, 3*turns, strings.Count(h.run(*ckptBinary, "blame", file), " claude: "))
	t := newTable(b, "a file that 200 turns have changed", "time")
	for _, args := range [][]string{{"blame", file}, {"list", "--turns", "-S", "of the turn 100"}} {
		t.row(strings.Join(args, " "), "%.0f ms", medians(1, 15, func(int, int) {}, func(int) { h.run(*ckptBinary, args...) })[0])
	}
}
