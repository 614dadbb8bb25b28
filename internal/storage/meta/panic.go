package meta

import (
	"reflect"
	"runtime"
	"strings"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/panics"
)

// module starts the name of each of ckpt's functions.
var module = strings.TrimSuffix(reflect.TypeFor[DB]().PkgPath(), "internal/storage/meta")

// explainPanic returns the error for a panic, and must be called by the deferred
// function that has recovered it. It is damage if it was a fault on the file's
// memory map, or was raised by the code that reads the pages. All else is a bug,
// which no repair would help.
func explainPanic(cause any) error {
	_, fault := cause.(interface{ Addr() uintptr })
	site := panicSite()
	if fault || readsPages(site.Function) {
		return errs.Damaged("the database cannot be read: %v", cause)
	}
	return errs.New(panics.ErrPanic, "a bug in ckpt: panic in %s, line %d: %v", strings.TrimPrefix(site.Function, module), site.Line, cause)
}

func readsPages(function string) bool {
	return strings.HasPrefix(function, "go.etcd.io/bbolt") || strings.HasPrefix(function, module+"internal/storage/boltfile.")
}

// panicSite returns the innermost function of ckpt or bbolt that was running when
// the panic began. A deferred function runs on top of that stack.
func panicSite() runtime.Frame {
	var stack [128]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(0, stack[:])])
	panicking := false
	for {
		frame, more := frames.Next()
		known := readsPages(frame.Function) || strings.HasPrefix(frame.Function, module)
		if panicking && known || !more {
			return frame
		}
		panicking = panicking || frame.Function == "runtime.gopanic"
	}
}
