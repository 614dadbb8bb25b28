// Command ckpt checkpoints a directory and rolls it back. Run "ckpt help" for
// its commands.
package main

import "os"

func main() {
	paceGarbageCollection()
	os.Exit(run(os.Args[1:]))
}
