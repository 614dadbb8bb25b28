package a2a

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/resolver"
	"github.com/ckpt/ckpt/store"
)

// builtins is what ckpt's own operations share. Each reaches a directory only
// through in, and a checkpoint only through resolve.
type builtins struct {
	*Facade
	handlers *resolver.Resolver
	runner   *agent.Runner
	dir      string
	plans    map[string]agent.Plan
}

func newBuiltins(f *Facade, handlers *resolver.Resolver, opts Options) (*builtins, error) {
	b := &builtins{Facade: f, handlers: handlers, runner: agent.NewRunner(f.store, handlers), plans: make(map[string]agent.Plan)}
	if len(opts.Roots) == 0 {
		return nil, errs.New(errs.ErrInvalid, "at least one root is needed")
	}
	for _, root := range opts.Roots {
		path, err := existingDir(root)
		if err != nil {
			return nil, err
		}
		f.roots = append(f.roots, path)
	}
	if opts.Dir != "" {
		var err error
		if b.dir, err = existingDir(opts.Dir); err != nil {
			return nil, err
		}
	}
	for _, plan := range opts.Plans {
		if _, twice := b.plans[plan.Name]; twice || plan.Name == "" {
			return nil, errs.New(errs.ErrInvalid, "each plan needs a name of its own, which %q is not", plan.Name)
		}
		b.plans[plan.Name] = plan
	}
	return b, nil
}

func existingDir(dir string) (string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", errs.New(errs.ErrInvalid, "%q is not a directory", dir)
	}
	return vfs.Canonical(afero.NewOsFs(), dir)
}

func (b *builtins) allows(path string) bool {
	return slices.ContainsFunc(b.roots, func(root string) bool {
		_, inside := vfs.Within(root, path)
		return inside
	})
}

// target is a directory that a call may work on.
type target struct {
	fsdir.Location
	handler resolver.Handler
}

// in finds the directory that a call names. The answer for one outside the roots
// does not depend on what is there.
func (b *builtins) in(ctx context.Context, dir string) (context.Context, target, error) {
	var t target
	if !filepath.IsAbs(dir) {
		if b.dir == "" {
			return ctx, t, errs.New(errs.ErrInvalid, "dir must be an absolute path")
		}
		dir = b.dir + "/" + dir
	}
	path, err := vfs.Canonical(afero.NewOsFs(), dir)
	if err != nil || !b.allows(path) {
		return ctx, t, errs.New(errForbidden, "%s is outside the directories that may be reached", dir)
	}
	ctx = engine.Pin(ctx)
	if t.Location, err = fsdir.New(b.store).Locate(ctx, path, fsdir.LocateOptions{Exact: true}); err == nil {
		t.handler, err = b.handlers.Resolve(ctx, t.Handler)
	}
	return ctx, t, err
}

// resolve does not let on that an ID is another directory's.
func (b *builtins) resolve(ctx context.Context, t target, ref string) (store.Checkpoint, error) {
	// The name goes first by itself, since an error about its ancestors would tell of it.
	name, _, ancestor := strings.Cut(cmp.Or(ref, "@"), "~")
	cp, err := b.store.Resolve(ctx, t.Dir, name)
	if err == nil && ancestor {
		cp, err = b.store.Resolve(ctx, t.Dir, ref)
	}
	if _, foreign := errors.AsType[*store.OtherDirError](err); foreign {
		err = errs.New(errs.ErrNotFound, "%s has no checkpoint %q", t.Dir, name)
	}
	return cp, err
}

type dirParam struct {
	Dir string `json:"dir,omitempty" jsonschema:"the directory, as an absolute path; may be left out where there is a default"`
}

func (p dirParam) directory() string { return p.Dir }

// onDir is NewService for an operation on one directory.
func onDir[P interface{ directory() string }, R any](b *builtins, op Operation, fn func(context.Context, target, P) (R, error)) Service {
	return NewService(op, func(ctx context.Context, params P) (result R, err error) {
		ctx, t, err := b.in(ctx, params.directory())
		if err != nil {
			return result, err
		}
		return fn(ctx, t, params)
	})
}
