package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// paceGarbageCollection lets the heap reach 32 MiB, not 4, before the first
// collection, which a short command then never pays for. After that the heap may
// grow by only a third between collections, where the default is to double.
func paceGarbageCollection() {
	const first, later = 800, 33
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(first)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, later)
}
