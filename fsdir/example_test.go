package fsdir_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Both the directory and the packs are in memory here. Without the two WithFs
// options they are on the real disk.
func Example() {
	ctx := context.Background()
	storeDir, err := os.MkdirTemp("", "store") // bbolt and the locks need a real folder
	check(err)
	defer func() { check(os.RemoveAll(storeDir)) }()

	st, err := store.Open(storeDir, store.WithFs(afero.NewMemMapFs()))
	check(err)
	defer st.Close()
	disk := afero.NewMemMapFs()
	h := fsdir.New(st, fsdir.WithFs(disk))

	check(afero.WriteFile(disk, "/project/main.go", []byte("package main"), 0o644))
	cp, err := h.Create(ctx, "/project", fsdir.CreateOptions{Message: "before the refactor"})
	check(err)

	check(afero.WriteFile(disk, "/project/main.go", []byte("oops"), 0o644))
	check(afero.WriteFile(disk, "/project/junk", nil, 0o644))

	res, err := h.Rollback(ctx, "/project", cp.ID, fsdir.RollbackOptions{})
	check(err)
	for _, change := range res.Changes {
		fmt.Println(change.Status, change.Path)
	}
	content, err := afero.ReadFile(disk, "/project/main.go")
	check(err)
	fmt.Println(string(content))

	check(h.Discard(ctx, "/project", cp.ID))
	// Output:
	// removed junk
	// modified main.go
	// package main
}
