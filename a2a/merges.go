package a2a

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/workspace"
)

// mergeOptions are the parameters that a merge and a revert share.
type mergeOptions struct {
	Leave   []string `json:"leave,omitempty" jsonschema:"paths to neither save nor touch"`
	DryRun  bool     `json:"dry_run,omitempty" jsonschema:"only say what would change"`
	Patch   bool     `json:"patch,omitempty" jsonschema:"with dry_run, return that as a patch too"`
	Markers bool     `json:"markers,omitempty" jsonschema:"go on in spite of conflicts, and write git's markers"`
	Force   bool     `json:"force,omitempty" jsonschema:"go on in spite of conflicts, and overwrite those files and any that are open for writing; they are saved first"`
}

type mergeResult struct {
	fsdir.RollbackResult
	patch
}

// merging gives run the options, for these paths.
func (b *builtins) merging(p mergeOptions, paths []string, run func(fsdir.MergeOptions) (fsdir.RollbackResult, error)) (res mergeResult, err error) {
	if p.Patch && !p.DryRun || p.Markers && p.Force {
		return res, errs.New(errs.ErrInvalid, "patch goes only with dry_run, and markers not with force")
	}
	res.patch, err = withPatch(p.Patch, func(patch io.Writer) (err error) {
		res.RollbackResult, err = b.rolledBack(run(fsdir.MergeOptions{
			Select: &fsdir.Selection{Paths: paths, Leave: p.Leave}, Lines: true, DryRun: p.DryRun, Markers: p.Markers, Force: p.Force, Patch: patch,
		}))
		return err
	})
	return res, err
}

type revertParams struct {
	conversationParam
	Ref       string   `json:"ref,omitempty" jsonschema:"a turn such as @t7, one checkpoint's step by its number, id or tag, or a range A..B; by default the latest turn that changed something and has not been taken back"`
	Paths     []string `json:"paths,omitempty" jsonschema:"only these, relative to the directory"`
	Git       bool     `json:"git,omitempty" jsonschema:"take back what it did to git's state too"`
	Unsure    bool     `json:"unsure,omitempty" jsonschema:"also take back the turn's unsure changes, which may be the user's own; ask the user first"`
	AnyBranch bool     `json:"any_branch,omitempty" jsonschema:"go on although another of git's branches has been checked out since the turn"`
	mergeOptions
}

type revertResult struct {
	mergeResult
	// Turn is the name of the turn that was taken back, if the REF is no checkpoint's.
	Turn string `json:"turn,omitempty"`
	// Prompt is what that turn was asked to do.
	Prompt string `json:"prompt,omitempty"`
	turn.Rest
}

func (b *builtins) revert(ctx context.Context, w *workspace.Workspace, p revertParams) (reverted revertResult, err error) {
	isTurn := p.Ref == "" || workspace.IsTurn(p.Ref)
	if p.Unsure && !isTurn {
		return reverted, errs.New(errs.ErrInvalid, "unsure goes only with a turn")
	}
	reverted.mergeResult, err = b.merging(p.mergeOptions, p.Paths, func(opts fsdir.MergeOptions) (res fsdir.RollbackResult, err error) {
		opts.Git = p.Git
		if !isTurn {
			_, res, err = w.RevertRange(ctx, p.Ref, opts)
			return res, err
		}
		done, err := turn.In(w).Revert(ctx, p.Ref, turn.RevertOptions{MergeOptions: opts, Unsure: p.Unsure, AnyBranch: p.AnyBranch})
		reverted.Turn = done.Name
		reverted.Prompt = done.Turn.Text
		reverted.Rest = done.Rest
		return done.RollbackResult, err
	})
	return reverted, err
}

type forkParams struct {
	refParam
	NewDir string `json:"new_dir" jsonschema:"where the copy goes: a new or empty directory; over MCP, a plain name lies beside the directory, and ./name inside it; the result has the path to use as dir"`
	Git    bool   `json:"git,omitempty" jsonschema:"make it a git repository of its own"`
}

// forkNamed returns the path of a fork. One that does not start with "/", "./" or "../" lies in the folder of forks, if there is such a folder.
func (b *builtins) forkNamed(name string) string {
	if b.forks == "" || name == "" || slash.IsAbs(name) || name == "." || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
		return name
	}
	return slash.Join(b.forks, name)
}

func (b *builtins) fork(ctx context.Context, w *workspace.Workspace, p forkParams) (res fsdir.RollbackResult, err error) {
	paths, err := b.reachAll("new_dir", b.forkNamed(p.NewDir))
	if err != nil {
		return res, err
	}
	_, res, err = w.Fork(ctx, p.ref(), paths[0], fsdir.ForkOptions{Git: p.Git})
	return res, err
}

type mergeParams struct {
	dirParam
	Forks []string `json:"forks" jsonschema:"the directories that forks were made in"`
	mergeOptions
}

func (b *builtins) merge(ctx context.Context, w *workspace.Workspace, p mergeParams) (res mergeResult, err error) {
	for i, name := range p.Forks {
		if vfs.Exists(afero.NewOsFs(), b.forkNamed(name)) {
			p.Forks[i] = b.forkNamed(name)
		}
	}
	forks, err := b.reachAll("forks", p.Forks...)
	if err != nil {
		return res, err
	}
	return b.merging(p.mergeOptions, nil, func(opts fsdir.MergeOptions) (fsdir.RollbackResult, error) { return w.Merge(ctx, forks, opts) })
}
