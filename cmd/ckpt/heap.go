package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// putOffGarbageCollection lets the heap reach 32 MiB, not 4, before the first
// collection, which a short command then never pays for.
func putOffGarbageCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(800)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
