package store_test

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A handler makes the checkpoints. The store lists, names and finds them.
func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "ckpt-example-")
	check(err)
	defer func() { check(os.RemoveAll(folder)) }()
	st, err := store.Open(folder)
	check(err)
	defer st.Close()

	work := afero.NewMemMapFs()
	check(work.Mkdir("/project", 0o755))
	h := fsdir.New(st, fsdir.WithFs(work))
	for _, message := range []string{"tests pass", "halfway through the refactor"} {
		_, err := h.Create(ctx, "/project", fsdir.CreateOptions{Message: message})
		check(err)
	}

	previous, err := st.Resolve(ctx, "/project", "@~1")
	check(err)
	check(st.Tag(ctx, "/project", "green", previous.ID, store.TagOptions{}))

	list, err := st.List(ctx, store.ListOptions{Dir: "/project"})
	check(err)
	for _, cp := range list {
		fmt.Println(cp.Number, cp.Message, cp.Tags)
	}
	// Output:
	// 2 halfway through the refactor []
	// 1 tests pass [green]
}
