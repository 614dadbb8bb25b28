// Package variant lets a handler reuse all of fsdir while holding fewer paths.
package variant

import "context"

// The handlers' names, which stand in the store.
const (
	Plain = "fs-directory"
	Git   = "git-checkout"
)

// Variant is how a handler differs from fsdir's own.
type Variant struct {
	Name string
	// Excluded, if set, returns what git ignores in the repository at dir.
	Excluded func(ctx context.Context, dir string) ([]string, error)
}

type key struct{}

// With returns a context under which fsdir acts as v.
func With(ctx context.Context, v Variant) context.Context { return context.WithValue(ctx, key{}, v) }

// Of returns the variant that ctx asks for.
func Of(ctx context.Context) Variant {
	if v, ok := ctx.Value(key{}).(Variant); ok {
		return v
	}
	return Variant{Name: Plain}
}

type pinnedKey struct{}

// Pin returns a context under which a directory must be named by its canonical
// path. A caller that has checked a path can then be sure that no symlink put in
// its way since leads the work elsewhere.
func Pin(ctx context.Context) context.Context { return context.WithValue(ctx, pinnedKey{}, true) }

// Pinned reports whether ctx comes from Pin.
func Pinned(ctx context.Context) bool { return ctx.Value(pinnedKey{}) != nil }
