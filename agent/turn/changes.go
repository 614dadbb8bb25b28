package turn

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/exchange/lines"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/outside"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/sqlite"
)

// changes returns the paths that differ between two checkpoints, in the directory, in git's state and outside.
func (h *history) changes(ctx context.Context, from, to *meta.Checkpoint) (all []change, err error) {
	all, err = h.changesIn(ctx, from.Root.Entry(), to.Root.Entry(), from.Attributes && to.Attributes)
	if err != nil {
		return nil, err
	}
	if !from.Partial && !to.Partial {
		all = append(all, h.repositoryChanges(ctx, from.Git, to.Git)...)
	}
	beyond, err := h.outsideChanges(ctx, from, to)
	return append(all, beyond...), err
}

// changesIn returns the paths that differ between two trees.
func (h *history) changesIn(ctx context.Context, from, to *object.Entry, attributes bool) (all []change, err error) {
	pairs, err := h.forest.Diff(ctx, from, to, nil)
	times := make(map[string]time.Time) // of the folders that are still there, and else of the nearest above
	for _, p := range pairs {
		folder, _ := vfs.Split(p.Path)
		times[p.Path] = time.Unix(0, p.New.Mtime)
		if p.New.Type == object.Absent {
			times[p.Path] = times[folder]
		}
		if p.Known(attributes).Changed() || isUnsavedChange(p) {
			all = append(all, change{Pair: p, when: times[p.Path]})
		}
	}
	return all, err
}

// isUnsavedChange reports whether a path that one side has left out has come, gone or changed.
func isUnsavedChange(p object.Pair) bool {
	if p.Old.Reason == object.Unnamed || p.New.Reason == object.Unnamed || p.New.SameStamp(p.Old) {
		return false
	}
	comesOrGoes := p.Old.Type == object.Absent || p.New.Type == object.Absent
	return p.Old.IsLeftOutData() && comesOrGoes || p.New.IsLeftOutData() && comesOrGoes || p.Old.Skipped() != p.New.Skipped() || p.New.Stamped()
}

func (h *history) repositoryChanges(ctx context.Context, from, to []meta.Repository) (all []change) {
	reader := repo.Reader{Fs: afero.NewOsFs(), Dir: h.dir, Forest: h.forest, Loader: h.session}
	for _, was := range from {
		now := repo.Find(to, was.Path)
		pair := object.Pair{Path: repo.DotGit(was.Path), Old: &object.Entry{Type: object.Folder}, New: new(object.Entry)}
		if now != nil && !reader.Differ(ctx, []meta.Repository{was}, []meta.Repository{*now}) {
			continue
		}
		if now != nil && !now.Broken {
			pair.New = pair.Old
		}
		all = append(all, change{Pair: pair, gitFolder: repo.Name(was.Path, was.Folder)})
	}
	for _, now := range to {
		if repo.Find(from, now.Path) == nil {
			pair := object.Pair{Path: repo.DotGit(now.Path), Old: new(object.Entry), New: &object.Entry{Type: object.Folder}}
			all = append(all, change{Pair: pair, gitFolder: repo.Name(now.Path, now.Folder)})
		}
	}
	return all
}

// outsideChanges returns the changes in what both checkpoints hold outside the directory.
func (h *history) outsideChanges(ctx context.Context, from, to *meta.Checkpoint) (all []change, err error) {
	for _, s := range outside.Spans(h.forest, from.Outside, to.Outside) {
		if s.Failure != "" {
			unsaved := &object.Entry{Type: object.Omitted, Reason: object.TooLarge, Detail: s.Failure}
			all = append(all, change{Pair: object.Pair{Path: s.Path(), Old: unsaved, New: unsaved}})
			continue
		}
		changes, err := h.changesIn(ctx, s.From, s.To, false)
		if err != nil {
			return nil, err
		}
		for _, c := range changes {
			if c.Path != vfs.Root && !s.InLivingRepository(ctx, h.forest, c.Path) {
				c.Path = slash.Join(s.Folder, c.Path)
				all = append(all, c)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b change) int { return object.ComparePaths(a.Path, b.Path) })
	all = slices.CompactFunc(all, func(a, b change) bool { return a.Path == b.Path })
	for _, was := range from.OutsideGit {
		if now := repo.Find(to.OutsideGit, was.Path); now != nil {
			all = append(all, h.repositoryChanges(ctx, []meta.Repository{was}, []meta.Repository{*now})...)
		}
	}
	return all, nil
}

// text returns the content of a text file. An absent file is an empty text.
func (h *history) text(ctx context.Context, e *object.Entry) (content []byte, isText bool, err error) {
	if e.Type != object.File || e.Size > lines.MaxText {
		return nil, e.Type == object.Absent, nil
	}
	var buffer bytes.Buffer
	joiner := object.Joiner{Loader: h.session}
	err = joiner.Copy(ctx, &buffer, e)
	return buffer.Bytes(), err == nil && lines.IsText(buffer.Bytes()), err
}

// ignored reports whether git ignores a path, and whether the path is build output. That
// lies in an ignored folder, or is an ignored log, or an ignored file that is not text.
func (h *history) ignored(ctx context.Context, folds *workspace.Folds, c *change) (isIgnored, isBuilt bool, err error) {
	switch {
	case slash.IsAbs(c.Path) || c.Path == vfs.Root:
		return false, false, nil
	case c.Old.Leaf() && folds.IgnoresFile(ctx, c.Path) && folds.Tracks(c.Path):
		return false, false, nil
	case folds.Holding(ctx, c.Path) != "":
		return true, true, nil
	case c.Old.Type == object.Folder || c.New.Type == object.Folder:
		isBuilt = folds.Holding(ctx, vfs.Join(c.Path, "any name")) != ""
		return isBuilt, isBuilt, nil
	case !folds.IgnoresFile(ctx, c.Path):
		return false, false, nil
	case isLog(c.Path):
		return true, true, nil
	}
	_, isText, err := h.text(ctx, c.New)
	return true, !isText, err
}

func isLog(path string) bool { return slash.Ext(path) == ".log" }

// isOfADatabase reports whether a path is part of a SQLite database that a checkpoint holds. A person's own program may write rows
// there at any time. A hidden database, such as .coverage, is taken for a tool's.
func (h *history) isOfADatabase(ctx context.Context, cp *meta.Checkpoint, path string) (bool, error) {
	owner, _ := sqlite.Owner(path)
	database := cmp.Or(owner, path)
	if strings.HasPrefix(slash.Base(database), ".") {
		return false, nil
	}
	return sqlite.IsSaved(ctx, h.forest, h.session, cp.Root.Entry(), database)
}
