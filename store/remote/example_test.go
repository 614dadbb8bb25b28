package remote_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
	"github.com/ckpt/ckpt/store/remote"
)

func must[V any](v V, err error) V {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A checkpoint goes from one store to another through a folder. With S3, only the
// argument of Open would differ.
func Example() {
	ctx, tmp := context.Background(), must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(tmp) }()
	work := must(os.MkdirTemp(tmp, "work"))
	must(0, os.WriteFile(filepath.Join(work, "notes.txt"), []byte("hello"), 0o644))

	r := must(remote.Open(filepath.Join(tmp, "remote"), remote.Options{}))
	defer r.Close()

	here := must(store.Open(filepath.Join(tmp, "here")))
	defer here.Close()
	cp := must(fsdir.New(here).Create(ctx, work, fsdir.CreateOptions{Tags: []string{"green"}}))
	must(r.Push(ctx, here, remote.PushOptions{IDs: []ulid.ULID{cp.ID}}))

	there := must(store.Open(filepath.Join(tmp, "there")))
	defer there.Close()
	pulled := must(r.Pull(ctx, there, remote.PullOptions{Names: []string{"green"}}))
	must(fsdir.New(there).Fork(ctx, pulled.Checkpoints[0].ID, filepath.Join(tmp, "copy")))

	fmt.Println(string(must(os.ReadFile(filepath.Join(tmp, "copy", "notes.txt")))))
	// Output: hello
}
