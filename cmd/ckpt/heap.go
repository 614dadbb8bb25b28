package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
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
	const never = -1
	laterPercent.Store(never)
	debug.SetGCPercent(never)
	keepLimitAboveLiveHeap(struct{}{})
}

// keepLimitAboveLiveHeap sets the limit anew after each collection. Under a fixed one, a large tree would have it collect without pause.
func keepLimitAboveLiveHeap(none struct{}) {
	const (
		least       = 20 << 20
		runtimesOwn = 8 << 20 // the limit also counts stacks and the collector's tables
	)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(least, runtimesOwn+int64(live[0].Value.Uint64())*4/3))
	runtime.AddCleanup(new(*int), keepLimitAboveLiveHeap, none)
}
