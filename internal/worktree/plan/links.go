package plan

import (
	"context"
	"slices"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
)

// relink adds steps for unchanged files whose hard links are not as they should
// be. A group is always made anew as a whole: no existing inode is written to
// or linked, and undo finds all its names in the plan.
func (b *builder) relink(ctx context.Context) error {
	linked := func(s Step) bool { return s.Old.Group != "" || s.New.Group != "" }
	if len(b.mates) == 0 && !slices.ContainsFunc(b.Steps, linked) {
		return nil
	}
	if err := b.findEqualMates(ctx, vfs.Root, b.Current, b.Target, b.Scope); err != nil {
		return err
	}

	// A group's name depends on what else was scanned, so names cannot be
	// compared. What counts is whether present and wanted groups pair off.
	now := make(pairing)
	wanted := make(pairing)
	for _, s := range b.Steps {
		if linked(s) {
			now[groupOf(s.Path, &s.Old)] = broken
			wanted[groupOf(s.Path, &s.New)] = broken
		}
	}
	for _, s := range b.mates {
		from := groupOf(s.Path, &s.Old)
		to := groupOf(s.Path, &s.New)
		now.pair(from, to)
		wanted.pair(to, from)
	}
	for _, s := range b.mates {
		if now[groupOf(s.Path, &s.Old)] == broken || wanted[groupOf(s.Path, &s.New)] == broken {
			b.Steps = append(b.Steps, s)
		}
	}
	return nil
}

// groupOf treats a file without links as a group of its own.
func groupOf(path string, e *object.Entry) string {
	if e.Group == "" {
		return "/" + path
	}
	return e.Group
}

// pairing maps a group to its one counterpart, or to broken.
type pairing map[string]string

const broken = ""

func (p pairing) pair(group, other string) {
	if known, ok := p[group]; ok && known != other {
		other = broken
	}
	p[group] = other
}

// findEqualMates adds the linked files that the plan's walk passed over because
// they are exactly equal on both sides.
func (b *builder) findEqualMates(ctx context.Context, path string, cur, want *object.Entry, in *scope.Scope) error {
	if cur.Type != object.Folder || want.Type != object.Folder || in.Out() {
		if cur.Group != "" && *cur == *want && in.In() {
			b.mates = append(b.mates, Step{Path: path, Old: *cur, New: *want})
		}
		return nil
	}
	have, err := b.Forest.Children(ctx, cur)
	if err != nil {
		return err
	}
	wanted, err := b.Forest.Children(ctx, want)
	if err != nil {
		return err
	}
	for _, p := range b.pairs(path, have, wanted) {
		if err := b.findEqualMates(ctx, vfs.Join(path, p.want.Name), p.cur, p.want, in.Child(p.cur.Name)); err != nil {
			return err
		}
	}
	return nil
}
