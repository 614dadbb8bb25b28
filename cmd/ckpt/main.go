// Command ckpt checkpoints a directory and rolls it back. Run "ckpt help" for
// its commands.
package main

import "os"

func main() {
	putOffGarbageCollection()
	os.Exit(run(os.Args[1:]))
}
