package repo

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/internal/worktree/plan"
)

// choose returns the parts to restore, and names those that cannot be.
func (x *restorer) choose(ctx context.Context, req Request) ([]string, error) {
	expected := make(map[string]object.ID)
	for _, part := range req.Only {
		expected[string(part.Name)] = part.Value
	}
	taken := x.place.OthersBranches(x.Fs)
	var chosen []string
	for _, name := range differing(x.now, x.want) {
		value, named := expected[name]
		path := x.now.pathOf(name, "")
		if isRemote(name) || req.Only != nil && !named {
			continue
		}
		if taken[name] {
			x.Kept = append(x.Kept, x.note(path, "another worktree has this branch checked out"))
			continue
		}
		if named && x.now.value(name) != value && x.now.value(name) != x.want.value(name) && !req.Force {
			x.Conflicts = append(x.Conflicts, x.note(path, "").Path)
			continue
		}
		reason, err := x.obstacle(ctx, name, taken)
		if err != nil {
			return nil, err
		}
		if reason != "" {
			x.Left = append(x.Left, x.note(path, reason))
			continue
		}
		chosen = append(chosen, name)
	}
	for before := -1; len(chosen) != before; {
		before = len(chosen)
		chosen = x.inStepWithHead(x.withoutClashes(chosen))
	}
	return chosen, nil
}

// withoutClashes takes out each new ref whose name is a folder in that of one that stays, or the
// other way round, and a HEAD whose branch will not be there.
func (x *restorer) withoutClashes(chosen []string) []string {
	planned := make(map[string]bool)
	for _, name := range chosen {
		planned[name] = true
	}
	staying := make(map[string]bool)
	folders := make(map[string]string) // and one ref in each
	keep := func(ref string) {
		if planned[ref] && !x.want.has(ref) {
			return
		}
		staying[ref] = true
		for folder := parentOf(ref); folder != vfs.Root; folder = parentOf(folder) {
			folders[folder] = ref
		}
	}
	for ref := range x.now.packed {
		keep(ref)
	}
	for ref, e := range x.now.entries {
		if e.Leaf() && strings.HasPrefix(ref, "refs/") {
			keep(ref)
		}
	}
	return slices.DeleteFunc(chosen, func(name string) bool {
		other := folders[name]
		for folder := parentOf(name); folder != vfs.Root; folder = parentOf(folder) {
			if staying[folder] {
				other = folder
			}
		}
		branch := string(x.want.Branch)
		switch {
		case other != "" && x.want.has(name):
			x.Left = append(x.Left, x.note(name, "git cannot have it beside "+refName(other)))
		case name == head && x.want.has(branch) && !x.now.has(branch) && !planned[branch]:
			x.Left = append(x.Left, x.note(x.now.pathOf(head, ""), "its branch cannot be restored"))
		default:
			return false
		}
		return true
	})
}

// inStepWithHead takes out what must not change under a HEAD that stays: the existence of its
// branch, and the index if HEAD should have changed.
func (x *restorer) inStepWithHead(chosen []string) []string {
	if slices.Contains(chosen, head) {
		return chosen
	}
	headPath := x.note(x.now.pathOf(head, ""), "").Path
	headLeft := slices.ContainsFunc(x.Left, func(n plan.Note) bool { return n.Path == headPath })
	return slices.DeleteFunc(chosen, func(name string) bool {
		orphans := name == string(x.now.Branch) && x.now.Branch != x.want.Branch && !x.want.has(name)
		if !orphans && (name != index || !headLeft) {
			return false
		}
		x.Left = append(x.Left, x.note(x.now.pathOf(name, ""), "it goes with HEAD, which stays"))
		return true
	})
}

// noteShared names what a linked worktree has lost of that which it shares, and has no say over.
func (x *restorer) noteShared(ctx context.Context, restored []string) error {
	asMain := func(s *state) (*state, error) {
		rec := *s.Repository
		rec.Worktree = ""
		return x.load(ctx, &rec)
	}
	now, nowErr := asMain(x.now)
	want, wantErr := asMain(x.want)
	if err := errors.Join(nowErr, wantErr); err != nil {
		return err
	}
	for _, name := range differing(now, want) {
		lost := want.has(name) && (name == stash || !now.has(name) && hasAnyPrefix(name, "refs/heads/", "refs/tags/"))
		if lost && !slices.Contains(restored, name) {
			x.Kept = append(x.Kept, x.note(name, "it differs, but all worktrees share it; a fork with --git has it as it was"))
		}
	}
	return nil
}

// obstacle returns why a part cannot be restored, or nothing.
func (x *restorer) obstacle(ctx context.Context, name string, taken map[string]bool) (string, error) {
	branch := string(x.want.Branch)
	switches := name == head && x.now.Branch != x.want.Branch
	switch {
	case name == tables:
		return "its refs are kept in a reftable, which comes back only with a .git that is gone", nil
	case switches && taken[branch]:
		return fmt.Sprintf("another worktree has %s checked out", refName(branch)), nil
	case switches && branch != "" && !x.now.has(branch):
		name = branch // HEAD is of no use without it
	}
	if HasObjects(x.want.Repository) || !x.want.has(name) {
		return "", nil
	}
	objects, err := x.objectsOf(ctx, name)
	if errors.Is(err, git.ErrIndex) || err == nil && !x.place.HasObjects(ctx, objects) {
		return "the checkpoint left the objects out, and git does not have all that this needs", ctx.Err()
	}
	return "", err
}

// objectsOf returns those that a wanted part names.
func (x *restorer) objectsOf(ctx context.Context, name string) (objects []string, err error) {
	const submodule = 0o160000
	switch {
	case name == index:
		staged, err := x.readIndex(ctx, x.want.Repository)
		for _, tree := range staged.Trees {
			objects = append(objects, hex.EncodeToString([]byte(tree)))
		}
		for _, e := range staged.Entries {
			if e.Mode != submodule {
				objects = append(objects, hex.EncodeToString([]byte(e.Object)))
			}
		}
		return objects, err
	case name == stash:
		return x.logged(ctx, x.want, stash)
	case !strings.HasPrefix(name, "refs/") && !strings.HasSuffix(name, head):
		return nil, nil
	}
	content, err := x.read(ctx, x.want.Repository, x.want.pathOf(name, ""))
	words := append(strings.Fields(string(content)), x.want.parts[name].packed)
	return slices.DeleteFunc(words, func(word string) bool { return !isObjectName(word) }), err
}

func parentOf(path string) string {
	folder, _ := vfs.Split(path)
	return folder
}
