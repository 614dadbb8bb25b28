package plan

import (
	"context"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
)

const gitignoreName = ".gitignore"

// chooseTimes decides which entries get a time other than the present.
//
// A rewritten source must look new, so that build tools run again. A build
// product must not, or it would hide its own staleness; and what git ignores is
// the best guess at what is one. A file whose bytes stay keeps the time it has.
func (b *builder) chooseTimes(ctx context.Context) error {
	ignores := make(map[string]*rules.Set) // by folder
	for i := range b.Steps {
		s := &b.Steps[i]
		folder, _ := vfs.Split(s.Path)
		switch {
		case b.KeepTimes:
			s.SetTime = s.New.Held()
		case s.New.Type == object.Folder:
			set, err := b.gitignores(ctx, s.Path, ignores[folder])
			if err != nil {
				return err
			}
			ignores[s.Path] = set
		case !s.New.Leaf():
		case s.Old.SameContent(&s.New):
			s.SetTime = true
			s.New.Mtime = s.Old.Mtime
		default:
			s.SetTime = ignores[folder].Ignores(s.Path, false)
		}
	}
	return nil
}

// gitignores returns git's rules for a folder, as they will be afterwards.
func (b *builder) gitignores(ctx context.Context, folder string, set *rules.Set) (*rules.Set, error) {
	if folder == vfs.Root {
		set, _ = set.With(folder, "exclude", b.ReadFile(".git/info/exclude"))
	}
	path := vfs.Join(folder, gitignoreName)
	file, err := b.Forest.Find(ctx, b.Target, path)
	if err != nil {
		return nil, err
	}
	var content []byte
	switch {
	case file.Type == object.Omitted || !b.Scope.At(path).In():
		content = b.ReadFile(path)
	case file.Type == object.File:
		content, err = readRuleFile(ctx, b.Loader, file)
	}
	if len(content) > 0 {
		set, _ = set.With(folder, gitignoreName, content)
	}
	return set, err
}
