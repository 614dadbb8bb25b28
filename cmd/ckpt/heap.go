package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

// laterPercent is how far the heap may grow between collections, after the first.
var laterPercent atomic.Int64

// paceGarbageCollection lets the heap reach 32 MiB, not 4, before the first
// collection, which a short command then never pays for. After that the heap may
// grow by only a third between collections, where the default is to double.
func paceGarbageCollection() {
	const first, later = 800, 33
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(first)
	laterPercent.Store(later)
	runtime.AddCleanup(new(*int), func(percent *atomic.Int64) { debug.SetGCPercent(int(percent.Load())) }, &laterPercent)
}

// collectOnlyAtLimit is for a process that stays in the background, and collects while nobody waits for it.
func collectOnlyAtLimit() {
	const never, limit = -1, 30 << 20
	laterPercent.Store(never)
	debug.SetGCPercent(never)
	debug.SetMemoryLimit(limit)
}
