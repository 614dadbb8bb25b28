package resolver_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

func Example() {
	storeDir, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(storeDir) }()
	st, err := store.Open(storeDir)
	if err != nil {
		log.Panic(err)
	}
	defer st.Close()

	handlers := resolver.New(st)
	err = handlers.Register("small", func(context.Context) (resolver.Handler, error) {
		fmt.Println("building")
		return fsdir.New(st, fsdir.WithLimits(1000, 1<<20)), nil
	})
	if err != nil {
		log.Panic(err)
	}

	first, _ := handlers.Resolve(context.Background(), "small")
	second, _ := handlers.Resolve(context.Background(), "small")
	fmt.Println(first == second, handlers.Names())
	// Output:
	// building
	// true [fs-directory git-checkout small]
}
