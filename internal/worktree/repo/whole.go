package repo

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

const broughtBack = "the repository brought back"

// BringBack plans to make a repository that is gone again, as it was saved. It only adds to what
// may be left of its folder. If that cannot be reached, all is added.
func (r Reader) BringBack(ctx context.Context, want *meta.Repository, reachable bool) (*Restoration, error) {
	saved, err := r.load(ctx, want)
	if err != nil {
		return nil, err
	}
	folder := ""
	if reachable {
		folder = OnDisk(r.Dir, want.Folder)
	}
	res := newRestoration(want)
	res.Summary = broughtBack
	res.Whole = true
	return res, r.fill(ctx, res, want, r.newEdits(folder, want, nil), saved.entries)
}

func (r Reader) fill(ctx context.Context, res *Restoration, want *meta.Repository, ed edits, entries map[string]*object.Entry) error {
	for path, e := range entries {
		if ed.onDisk(path).Type == object.Absent {
			ed.set(path, *e)
		}
	}
	err := r.addObjects(ctx, want, ed, res)
	res.Steps = ed.steps()
	res.noteCode()
	return err
}

// placeSetting matches the lines of a config that tie it to its work tree, or say that it has none.
var placeSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^[ \t]*(worktree[ \t]*=.*|bare([ \t]*=[ \t]*(true|yes|on|1))?[ \t\r]*)$\n?`)
})

// Copy plans a repository of its own in a fork, with a folder .git and no other worktree. That of a
// linked worktree gets all that it shared, and its own HEAD and index.
func (r Reader) Copy(ctx context.Context, want *meta.Repository) (*Restoration, error) {
	saved, err := r.load(ctx, want)
	if err != nil {
		return nil, err
	}
	res := newRestoration(&meta.Repository{Path: want.Path, Folder: meta.Text(DotGit(want.Path))})
	res.Summary = "the repository copied"
	entries := make(map[string]*object.Entry)
	for path, e := range saved.entries {
		to, copied := pathInCopy(want, path, e)
		if !copied {
			continue
		}
		entries[to] = e
		if to != "config" && to != "config.worktree" {
			continue
		}
		config, err := r.read(ctx, want, path)
		if err != nil {
			return nil, err
		}
		entries[to] = new(res.Made.AddFile(*e, placeSetting().ReplaceAll(config, nil)))
	}
	return res, r.fill(ctx, res, want, r.newEdits("", want, nil), entries)
}

func pathInCopy(rec *meta.Repository, path string, e *object.Entry) (to string, copied bool) {
	if rec.Worktree == "" {
		return path, !hasAnyPrefix(path+"/", "worktrees/")
	}
	if own, isOwn := strings.CutPrefix(path, git.OwnPath(string(rec.Worktree), "")); isOwn {
		return own, !slices.Contains([]string{"gitdir", "commondir", "locked"}, own) && !strings.HasPrefix(own, "reftable")
	}
	name := strings.TrimPrefix(path, logs)
	if e.Type == object.Folder {
		name += "/"
	}
	isMains := isOwn(name) && name != tables || strings.HasPrefix(name, "sharedindex.")
	return path, !isMains && !strings.HasPrefix(name, "worktrees/")
}

// PointerStep returns the step that brings back a .git which is a file or a symlink, by its
// path in the directory. Its content goes to made.
func PointerStep(want *meta.Repository, made object.Loose) plan.Step {
	like := *want.State.Entry()
	like.Perm &= 0o666
	step := plan.Step{Path: DotGit(want.Path), New: made.AddFile(like, []byte(want.Pointer)), Git: true}
	if want.Link != "" {
		step.New = object.Entry{Type: object.Symlink, Perm: 0o777, UID: like.UID, GID: like.GID, Target: string(want.Link)}
	}
	return step
}

// Shielded returns what a plan must not do to a .git that is saved as files, by "!.git", while
// other worktrees depend on it: take their objects, their own state, or their branches.
func Shielded(fsys afero.Fs, dir, folder string) []plan.Hindrance {
	place := git.Place{Folder: filepath.Join(dir, folder)}
	worktrees := place.Worktrees(fsys)
	if len(worktrees) == 0 {
		return nil
	}
	below := func(paths ...string) func(*plan.Step) bool {
		return func(s *plan.Step) bool {
			return !s.Git && slices.ContainsFunc(paths, func(path string) bool {
				_, inside := vfs.Within(vfs.Join(folder, path), s.Path)
				return inside
			})
		}
	}
	note := func(path, reason string) plan.Note { return plan.Note{Path: vfs.Join(folder, path), Reason: reason} }
	inObjects := below("objects")
	all := []plan.Hindrance{{
		Covers: func(s *plan.Step) bool { return s.Old.Held() && inObjects(s) },
		Kept:   note("objects", "other worktrees may need the newer ones"),
	}}
	for _, name := range worktrees {
		all = append(all, plan.Hindrance{Covers: below("worktrees/" + name), Kept: note("worktrees/"+name, "it is another worktree's")})
	}
	for _, branch := range slices.Sorted(maps.Keys(place.OthersBranches(fsys))) {
		all = append(all, plan.Hindrance{Covers: below(branch, logs+branch), Kept: note(branch, "another worktree has this branch checked out")})
		if !vfs.Exists(fsys, filepath.Join(place.Folder, branch)) {
			all = append(all, plan.Hindrance{Covers: below("packed-refs"), Left: note("packed-refs", "it has the branch of another worktree")})
		}
	}
	return all
}
