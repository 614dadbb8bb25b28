// Command remember gives an agent a memory in the store that its argument names.
package main

import (
	"context"
	"log"
	"os"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/store"
)

func main() {
	st, err := store.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	memory, err := agent.NewMemory(st, "builder")
	if err == nil {
		err = memory.Set(context.Background(), "goal", []byte("ship it"))
	}
	if err != nil {
		log.Fatal(err)
	}
}
