package a2a_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ckpt/ckpt/a2a"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A service of your own is built from ckpt's operations, and a subscriber sees them.
func ExampleFacade() {
	ctx := context.Background()
	temp, err := os.MkdirTemp("", "example-")
	check(err)
	defer func() { check(os.RemoveAll(temp)) }()
	dir := filepath.Join(temp, "project")
	check(os.Mkdir(dir, 0o755))
	st, err := store.Open(filepath.Join(temp, "store"))
	check(err)
	defer st.Close()

	facade, err := a2a.New(st, resolver.New(st), a2a.Options{Roots: []string{dir}, Dir: dir})
	check(err)
	type release struct {
		Version string `json:"version"`
	}
	check(facade.RegisterService(a2a.NewService(a2a.Operation{Name: "release"}, func(ctx context.Context, r release) (string, error) {
		params, _ := json.Marshal(map[string]string{"message": "release " + r.Version})
		_, err := facade.Dispatch(ctx, "checkpoint.create", params)
		return "saved " + r.Version, err
	})))

	events := facade.Subscribe(ctx)
	result, err := facade.Dispatch(ctx, "release", json.RawMessage(`{"version": "1.0"}`))
	check(err)
	fmt.Println(string(result))
	for event := range events {
		fmt.Println(event.Seq, event.Kind)
		break
	}
	// Output:
	// "saved 1.0"
	// 1 checkpoint
}
