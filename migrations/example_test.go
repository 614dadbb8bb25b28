package migrations_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ckpt/ckpt/migrations"
	"github.com/ckpt/ckpt/store"
)

// Version looks at a store without making or upgrading it, as store.Open would.
func Example() {
	folder, err := os.MkdirTemp("", "ckpt-example-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()

	_, err = migrations.Version(folder)
	fmt.Println("no store yet:", errors.Is(err, fs.ErrNotExist))

	st, err := store.Open(folder)
	if err != nil {
		panic(err)
	}
	defer st.Close()

	version, err := migrations.Version(folder)
	fmt.Println("up to date:", err == nil && version == migrations.Current())
	// Output:
	// no store yet: true
	// up to date: true
}
