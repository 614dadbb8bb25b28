package fsdir

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/internal/worktree/git/reftable"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

// GitChange is how the state of one git repository differs, or was changed.
type GitChange struct {
	// Path is the repository's work tree, or its folder if it is bare, relative to the directory.
	Path string `json:"path"`
	// Summary is one line, in words that may change: "branch idea deleted, 1 stash dropped".
	Summary string `json:"summary"`
	// Whole says that a rollback has brought back a .git that was gone. An undo keeps that.
	Whole bool `json:"whole,omitempty"`
}

func (op *operation) repositories() repo.Reader {
	return repo.Reader{Fs: op.fs, Dir: op.path, Forest: op.forest, Loader: op.session}
}

// compareGit passes over a repository of which either state says nothing, as one of format 1 does.
func (op *operation) compareGit(ctx context.Context, before, after state) (changes []GitChange, err error) {
	var paths []meta.Text
	for _, rec := range slices.Concat(before.git, after.git) {
		paths = append(paths, rec.Path)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		summary, err := op.describeGit(ctx, path, before, after)
		if err != nil {
			return nil, err
		}
		if summary != "" {
			changes = append(changes, GitChange{Path: string(path), Summary: summary})
		}
	}
	return changes, nil
}

const newRepository = "a new repository"

func (op *operation) describeGit(ctx context.Context, path meta.Text, before, after state) (string, error) {
	was := repo.Find(before.git, path)
	is := repo.Find(after.git, path)
	if was != nil && is != nil {
		return op.repositories().Describe(ctx, was, is, false)
	}
	rec := was
	without := after
	summary := "the repository deleted"
	ifRemains := "the repository broken"
	if was == nil {
		rec = is
		without = before
		summary = newRepository
		ifRemains = summary
	}
	// Its .git may be a file that has stayed, while the folder that it leads to has gone.
	for _, path := range []string{repo.Name(rec.Path, rec.Folder), string(rec.Folder)} {
		if slash.IsAbs(path) {
			continue
		}
		e, err := op.forest.Find(ctx, without.root, path)
		if err != nil || e.Type == object.Absent {
			return summary, err
		}
		if e.Type != object.Folder {
			continue
		}
		if whole, err := op.hasSignsOfRepository(ctx, e); !whole {
			return ifRemains, err
		}
	}
	if is == nil && after.onDisk && op.isBroken(path) {
		return "the repository broken", nil
	}
	return "", nil
}

func (op *operation) isBroken(path meta.Text) bool {
	place, err := git.Locate(op.fs, slash.Join(op.path, string(path)))
	return err == nil && !place.IsRepository(op.fs)
}

// reportGit returns what the intent does to repositories, and warns of what can run code.
func (c *change) reportGit() (changes []GitChange) {
	var runs []string
	for _, g := range c.intent.Git {
		if g.Summary == "" {
			continue
		}
		changes = append(changes, GitChange{Path: string(g.Path), Summary: string(g.Summary), Whole: g.Whole})
		for _, path := range g.Runs {
			runs = append(runs, text.Name(string(path)))
		}
	}
	if len(runs) > 0 {
		c.warn("these restored files can make git run code: %s", strings.Join(runs, ", "))
	}
	return changes
}

// repositoriesIn returns the repositories in a scope that a rollback can lead to.
func repositoriesIn(in *scope.Scope, all []meta.Repository) []meta.Repository {
	return slices.DeleteFunc(slices.Clone(all), func(rec meta.Repository) bool {
		return rec.Broken || !in.At(repo.Name(rec.Path, rec.Folder)).In()
	})
}

// leaveUnsavedRepositories names the repositories that were there at a checkpoint which does not hold their state.
func (c *change) leaveUnsavedRepositories(cp *meta.Checkpoint, in *scope.Scope) {
	for _, o := range cp.LeftOut {
		path := string(o.Path)
		folder, name := vfs.Split(path)
		saved := slices.ContainsFunc(cp.Git, func(rec meta.Repository) bool {
			return !rec.Broken && (rec.Folder == o.Path || name == ".git" && string(rec.Path) == folder)
		})
		if (name == ".git" || o.Detail == scan.BareDetail) && !saved && in.At(path).In() {
			c.leave(path, fmt.Sprintf("checkpoint %d does not hold its state", cp.Number))
		}
	}
}

// warnIfGitDiffers says what a rollback of the files leaves as it is.
func (c *change) warnIfGitDiffers(target *meta.Checkpoint, differences []string) {
	var parts []string
	then := git.Head{Branch: string(target.Branch), Commit: string(target.Commit)}
	now := git.ReadHead(c.fs, c.path)
	name := func(h git.Head) string {
		return fmt.Sprintf("%s at %.12s", cmp.Or(h.Branch, "detached"), cmp.Or(h.Commit, "no commit"))
	}
	if then != now && then != (git.Head{}) && now != (git.Head{}) {
		parts = append(parts, fmt.Sprintf("git's HEAD has moved from %s to %s", name(then), name(now)))
	}
	if len(differences) > 0 {
		parts = append(parts, "git's state differs: "+strings.Join(differences, "; "))
	}
	refFiles := []string{".git/HEAD", ".git/packed-refs", ".git/" + reftable.List}
	asFiles := slices.ContainsFunc(c.plan.Steps, func(s plan.Step) bool {
		return !s.Git && !s.Idle && (slices.Contains(refFiles, s.Path) || strings.HasPrefix(s.Path, ".git/refs/"))
	})
	switch {
	case asFiles:
		c.warn("%s", strings.Join(append(parts, "this rollback takes git's history back too, since a rule makes ckpt save .git as plain files"), "; "))
	case len(parts) == 0:
	case len(differences) > 0:
		c.warn("%s; a rollback changes files, never git's history, unless it is given --git", strings.Join(parts, "; "))
	default:
		c.warn("%s; a rollback changes files, never git's history", parts[0])
	}
}
