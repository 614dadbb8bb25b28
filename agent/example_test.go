package agent_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// scratch returns a new store and an empty directory.
func scratch() (st *store.Store, dir string, remove func()) {
	temp, err := os.MkdirTemp("", "example-")
	check(err)
	dir = filepath.Join(temp, "project")
	check(os.Mkdir(dir, 0o755))
	st, err = store.Open(filepath.Join(temp, "store"))
	check(err)
	return st, dir, func() { check(errors.Join(st.Close(), os.RemoveAll(temp))) }
}

// An agent counts words in its memory, several at a time.
func ExampleAgent() {
	ctx := context.Background()
	st, _, remove := scratch()
	defer remove()
	memory, err := agent.NewMemory(st, "counter")
	check(err)

	counter := agent.New(ctx, func(ctx context.Context, word string) (int, error) {
		return len(word), memory.Update(ctx, word, func(tally []byte, _ bool) ([]byte, error) {
			return append(tally, '|'), nil
		})
	}, agent.Options{Parallelism: 3})
	go func() {
		defer counter.Close()
		for word := range strings.FieldsSeq("to be or not to be") {
			check(counter.Send(ctx, word))
		}
	}()
	letters := 0
	for outcome := range counter.Outcomes() {
		check(outcome.Err)
		letters += outcome.Result
	}

	tally, _, err := memory.Get(ctx, "be")
	check(err)
	fmt.Printf("%d letters; be: %s\n", letters, tally)
	// Output: 13 letters; be: ||
}

func ExampleRunner_Guard() {
	ctx := context.Background()
	st, dir, remove := scratch()
	defer remove()
	memory, err := agent.NewMemory(st, "editor")
	check(err)
	notes := filepath.Join(dir, "notes.txt")
	check(os.WriteFile(notes, []byte("a draft"), 0o644))

	runner := agent.NewRunner(st, resolver.New(st))
	_, err = runner.Guard(ctx, dir, agent.GuardOptions{Name: "the rewrite", Memory: memory}, func(ctx context.Context) error {
		check(os.WriteFile(notes, []byte("nonsense"), 0o644))
		check(memory.Set(ctx, "rewritten", []byte("yes")))
		return errors.New("the tests fail")
	})
	fmt.Println(err)

	text, err := os.ReadFile(notes)
	check(err)
	_, remembered, err := memory.Get(ctx, "rewritten")
	check(err)
	fmt.Printf("%s, %v\n", text, remembered)
	// Output:
	// the tests fail
	// a draft, false
}

// Two sub-plans work in forks of the directory, and the next step sees the work of both.
func ExamplePlan() {
	st, dir, remove := scratch()
	defer remove()
	plan := agent.Plan{Name: "greet", Steps: []agent.Step{
		{Name: "write", Parallel: []agent.Plan{
			{Name: "command", Steps: []agent.Step{{Run: "echo hello > a.txt"}}},
			{Name: "function", Steps: []agent.Step{{Func: func(_ context.Context, dir string, _ io.Writer) error {
				return os.WriteFile(filepath.Join(dir, "b.txt"), []byte("world\n"), 0o644)
			}}}},
		}},
		{Name: "read", Run: "cat a.txt b.txt"},
	}}

	execution, err := agent.NewRunner(st, resolver.New(st)).Start(context.Background(), dir, plan)
	check(err)
	for event := range execution.Events() {
		if event.Kind == agent.Output {
			fmt.Println(event.Step, event.Text)
		}
	}
	status, err := execution.Wait()
	check(err)
	fmt.Println(status.State)
	// Output:
	// [read] hello
	// [read] world
	// done
}
