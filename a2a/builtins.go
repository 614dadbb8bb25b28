package a2a

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/resolver"
)

// builtins is what ckpt's own operations share. Each must find its directory with the
// method named in, which checks the roots, and reach checkpoints only through the
// workspace that this returns.
type builtins struct {
	*Facade
	workspaces workspace.Finder
	runner     *agent.Runner
	dir        string
	plans      map[string]agent.Plan
}

func newBuiltins(f *Facade, handlers *resolver.Resolver, opts Options) (*builtins, error) {
	b := &builtins{
		Facade:     f,
		workspaces: workspace.Finder{Store: f.store, Handlers: handlers, HideOtherDirs: true},
		runner:     agent.NewRunner(f.store, handlers),
		plans:      make(map[string]agent.Plan),
	}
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
		b.dir, err = existingDir(opts.Dir)
		if err != nil {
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

// in finds the directory that a call names. The error for one outside the roots is the
// same whatever is there, so that a caller learns nothing about it.
func (b *builtins) in(ctx context.Context, dir string) (context.Context, *workspace.Workspace, error) {
	if !filepath.IsAbs(dir) {
		if b.dir == "" {
			return ctx, nil, errs.New(errs.ErrInvalid, "dir must be an absolute path")
		}
		dir = b.dir + "/" + dir
	}
	path, err := vfs.Canonical(afero.NewOsFs(), dir)
	if err != nil || !b.allows(path) {
		return ctx, nil, errs.New(errForbidden, "%s is outside the directories that may be reached", dir)
	}
	ctx = engine.Pin(ctx)
	w, err := b.workspaces.Exactly(ctx, path)
	return ctx, w, err
}

type dirParam struct {
	Dir string `json:"dir,omitempty" jsonschema:"the directory, as an absolute path; may be left out where there is a default"`
}

func (p dirParam) directory() string { return p.Dir }

// onDir is NewService for an operation on one directory.
func onDir[P interface{ directory() string }, R any](b *builtins, op Operation, fn func(context.Context, *workspace.Workspace, P) (R, error)) Service {
	return NewService(op, func(ctx context.Context, params P) (result R, err error) {
		ctx, w, err := b.in(ctx, params.directory())
		if err != nil {
			return result, err
		}
		return fn(ctx, w, params)
	})
}
