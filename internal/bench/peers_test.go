package bench

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	slowRounds  = 3
	quickRounds = 15
	filesEdited = 10
)

// goTree returns a copy of the Go distribution's source without its .gitignore
// files, so that every tool saves the same.
func goTree(b *testing.B) string {
	if *ckptBinary == "" {
		b.Skip(`run "make bench"`)
	}
	root, err := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output()
	require.NoError(b, err)
	w := newWorkspace(b, filepath.Join(strings.TrimSpace(string(root)), "src")+"/.")
	w.run("chmod", "-R", "u+w", ".")
	w.run("find", ".", "-name", ".gitignore", "-delete")
	return w.dir
}

// contest runs tools in turns on identical copies of a tree.
type contest struct {
	b      *testing.B
	tree   string
	files  []string
	tools  []tool
	spaces []*workspace
	first  []string // each tool's checkpoint of the untouched tree
	table  *tabwriter.Writer
}

func newContest(b *testing.B, tree string, tools ...tool) *contest {
	c := &contest{b: b, tree: tree, tools: tools, first: make([]string, len(tools)), table: tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)}
	require.NoError(b, filepath.WalkDir(tree, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			c.files = append(c.files, path[len(tree):])
		}
		return err
	}))
	header := []string{fmt.Sprintf("\n%d files", len(c.files))}
	for _, t := range tools {
		c.spaces, header = append(c.spaces, newWorkspace(b, tree)), append(header, t.name)
	}
	c.print(append(header, "best other / ckpt")...)
	time.Sleep(2 * time.Second) // no tool trusts the stat of a file that was just written
	return c
}

func (c *contest) print(cells ...string) { _, _ = fmt.Fprintln(c.table, strings.Join(cells, "\t")) }

// row prints one figure for each tool. Less is better.
func (c *contest) row(name, format string, figures []float64) {
	cells := []string{name}
	for _, figure := range figures {
		cells = append(cells, fmt.Sprintf(format, figure))
	}
	c.print(append(cells, fmt.Sprintf("%.2f", slices.Min(figures[1:])/figures[0]))...)
}

// race prints the median time of measure. prepare is not timed, and no tool
// pays for another's unwritten pages.
func (c *contest) race(name string, rounds int, prepare func(i, round int), measure func(i int)) {
	times := make([][]float64, len(c.tools))
	for round := range rounds {
		for i := range c.tools {
			syscall.Sync()
			prepare(i, round)
			began := time.Now()
			measure(i)
			times[i] = append(times[i], time.Since(began).Seconds()*1000)
		}
	}
	medians := make([]float64, len(times))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2]
	}
	c.row(name, "%.0f ms", medians)
}

// edit appends a line to files that are spread over the tree, and differ by round.
func (c *contest) edit(i, round int) {
	for n := range filesEdited {
		path := c.spaces[i].dir + c.files[(n*len(c.files)/filesEdited+round*37)%len(c.files)]
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(c.b, err)
		_, err = fmt.Fprintln(f, "// edited at", time.Now().UnixNano())
		require.NoError(c.b, err)
		require.NoError(c.b, f.Close())
	}
}

func (c *contest) rollBack(i int) { c.tools[i].rollback(c.spaces[i], c.first[i]) }

func (c *contest) checkRestored() {
	for _, w := range c.spaces {
		w.run("diff", "-rq", "--no-dereference", c.tree, ".")
	}
}

func (w *workspace) storeMiB() float64 {
	kib, err := strconv.Atoi(strings.Fields(w.run("du", "-sk", w.store))[0])
	require.NoError(w.b, err)
	return float64(kib) / 1024
}

func (c *contest) run() {
	c.race("first checkpoint", slowRounds, func(i, _ int) {
		require.NoError(c.b, os.RemoveAll(c.spaces[i].store))
		c.tools[i].setUp(c.spaces[i])
		syscall.Sync()
	}, func(i int) { c.first[i] = c.tools[i].checkpoint(c.spaces[i]) })

	var sizes []float64
	for _, w := range c.spaces {
		sizes = append(sizes, w.storeMiB())
	}
	c.row("store after it", "%.1f MiB", sizes)

	c.race("checkpoint, 10 files edited", quickRounds, c.edit, func(i int) { c.tools[i].checkpoint(c.spaces[i]) })
	for i := range c.tools {
		c.rollBack(i)
	}
	c.race("rollback of 10 edited files", quickRounds, c.edit, c.rollBack)
	c.checkRestored()
	require.NoError(c.b, c.table.Flush())
	fmt.Printf("peak memory of ckpt: %d MiB\n", c.spaces[0].peak>>20)
}

func BenchmarkGoTree(b *testing.B) { newContest(b, goTree(b), ckpt, git).run() }
