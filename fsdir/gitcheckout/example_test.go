package gitcheckout_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/fsdir/gitcheckout"
	"github.com/ckpt/ckpt/store"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	temp, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(temp)) }()
	dir := filepath.Join(temp, "project")
	git := exec.Command("git", "init", dir)
	git.Env = []string{"HOME=" + temp}
	check(git.Run())
	check(os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*.log\n"), 0o644))
	check(os.WriteFile(filepath.Join(dir, "build.log"), nil, 0o644))

	st, err := store.Open(filepath.Join(temp, "store"))
	check(err)
	defer st.Close()
	cp, err := gitcheckout.New(st).Create(context.Background(), dir, fsdir.CreateOptions{})
	check(err)
	for _, left := range cp.LeftOut {
		fmt.Printf("%s: %s\n", left.Path, left.Detail)
	}
	// Output:
	// .git: version control
	// build.log: git ignores it
}
