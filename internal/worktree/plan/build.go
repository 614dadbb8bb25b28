package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/server"
)

// Request asks for the way from one tree to another.
type Request struct {
	Forest          *object.Forest
	Loader          object.Loader
	Current, Target *object.Entry
	Scope           *scope.Scope
	// ObeyRules keeps all that the target's rule files exclude.
	ObeyRules bool
	// ObeyGit does the same for its .gitignore files.
	ObeyGit bool
	// KeepTimes restores recorded times throughout.
	KeepTimes bool
	// Force restores a server's data folder even from a state that may be torn.
	Force bool
	// Attributes says that Target knows of extended attributes. If not, those on the disk stay.
	Attributes bool
	// ReadFile returns a file of the directory that the target does not hold,
	// or nothing. It serves to find out what git ignores.
	ReadFile func(path string) []byte
	// Exists reports whether a path leads to anything on the disk. It is asked about
	// names that Current has in another spelling only.
	Exists func(path string) bool
	// IsDatabase reports whether the file at a path on the disk is a SQLite database.
	IsDatabase func(path string) bool
	// Fixed are paths inside the directory that must be found at every moment, as the store must.
	Fixed []string
}

type builder struct {
	*Request
	Plan
	self identity
	// mates are files whose content and attributes are right, but whose hard links may
	// not be.
	mates       []Step
	spellings   spellings
	hindrances  []Hindrance
	dataFolders []dataFolder
	recorded    Steps // those that are replayed, if any
}

// Build plans a rollback. It rests on two rules: only what Current holds is
// ever replaced or removed, and nothing that Target omitted is touched.
func Build(ctx context.Context, req *Request) (*Plan, error) {
	b, err := build(ctx, req, nil)
	if err != nil {
		return nil, err
	}
	return &b.Plan, nil
}

func build(ctx context.Context, req *Request, recorded Steps) (*builder, error) {
	// Diff loads the trees a level at a time, where the walk would ask for each.
	_, err := req.Forest.Diff(ctx, req.Current, req.Target, func(path string) bool { return !req.Scope.At(path).Out() })
	if err != nil {
		return nil, err
	}
	b := &builder{Request: req, self: thisProcess(), spellings: make(spellings), recorded: recorded}
	if _, err := b.visit(ctx, vfs.Root, req.Current, req.Target, place{scope: req.Scope, obey: req.ObeyRules}); err != nil {
		return nil, err
	}
	if err := b.relink(ctx); err != nil {
		return nil, err
	}
	if err := b.uniteDatabases(ctx); err != nil {
		return nil, err
	}
	if err := b.uniteServers(ctx); err != nil {
		return nil, err
	}
	if err := b.addFoldersOnTheWay(ctx); err != nil {
		return nil, err
	}
	for i := range b.Steps {
		b.self.dropForeignPrivilege(&b.Steps[i])
	}
	for _, h := range b.hindrances {
		b.Withdraw(h)
	}
	return b, b.chooseTimes(ctx)
}

// place is what a path inherits from the folders above it.
type place struct {
	scope *scope.Scope
	rules *rules.Set // the target's
	git   *rules.Set
	obey  bool
	// inDataFolder says that a server's data folder lies above.
	inDataFolder bool
}

// visit plans one path and all below it. If something will be there that the
// target does not have, it returns that path.
func (b *builder) visit(ctx context.Context, path string, cur, want *object.Entry, at place) (staying string, err error) {
	switch {
	case at.scope.Out():
		return present(path, cur), nil
	case *cur == *want:
		return "", nil
	case want.Type == object.Omitted:
		b.notInTarget(path, cur, want)
		return "", nil
	case cur.Type == object.Omitted:
		if want.Held() || cur.Skipped() {
			b.Left = append(b.Left, Note{path, "it cannot be saved first: " + cur.Detail})
		} else {
			b.Kept = append(b.Kept, Note{path, "it is excluded: " + cur.Detail})
		}
		return path, nil
	}

	folder, name := vfs.Split(path)
	if at.obey && cur.Held() && want.Type != object.Folder && (cur.Type == object.Folder || !want.Held()) {
		reason, detail := at.rules.Exclude(folder, name, cur.Type == object.Folder)
		if reason == 0 && at.git.Ignores(path, cur.Type == object.Folder) {
			reason = object.Ignored
			detail = "git ignores it"
		}
		inDatabase, err := b.besideWantedDatabase(ctx, path)
		if err != nil {
			return "", err
		}
		if reason != 0 && !inDatabase {
			if !want.Held() {
				b.Kept = append(b.Kept, Note{path, "the checkpoint excludes it: " + detail})
				return path, nil
			}
			at.obey = false // it stands in the way, and has been saved
		}
	}

	first := len(b.Steps)
	kept := len(b.Kept)
	inside, err := b.visitChildren(ctx, path, cur, want, at)
	switch {
	case err != nil:
		return "", err
	case !at.scope.In() && (cur.Type == object.Folder || len(b.Steps) == first):
		return present(path, cur), nil // merely on the way to a named path
	case inside != "" && want.Type != object.Folder:
		b.Kept = b.Kept[:kept] // naming the outermost folder is enough
		b.folderStays(path, inside, want, first)
		return inside, nil
	}
	b.add(path, cur, want)
	return "", nil
}

func present(path string, e *object.Entry) string {
	if e.Type == object.Absent {
		return ""
	}
	return path
}

func (b *builder) visitChildren(ctx context.Context, path string, cur, want *object.Entry, at place) (staying string, err error) {
	have, err := b.Forest.Children(ctx, cur)
	if err != nil {
		return "", err
	}
	wanted, err := b.Forest.Children(ctx, want)
	if err != nil {
		return "", err
	}
	kind := cmp.Or(server.In(wanted), server.In(have))
	if kind != nil && !at.inDataFolder {
		b.dataFolders = append(b.dataFolders, dataFolder{path, kind, cur, want})
		at.inDataFolder = true
	}
	if at.obey {
		at.rules, err = b.withRules(ctx, at.rules, path, wanted.Find(rules.FileName))
		if err != nil {
			return "", err
		}
		if b.ObeyGit {
			at.git, err = b.withRules(ctx, at.git, path, wanted.Find(gitignoreName))
			if err != nil {
				return "", err
			}
		}
	}
	obeys := at.obey
	for _, p := range b.pairs(path, have, wanted) {
		at.obey = obeys && !kind.HoldsData(cmp.Or(p.cur.Name, p.want.Name))
		if *p.cur == *p.want {
			continue
		}
		below := at
		below.scope = at.scope.Child(p.cur.Name) // as the scan did
		stays, err := b.visit(ctx, vfs.Join(path, p.want.Name), p.cur, p.want, below)
		if err != nil {
			return "", err
		}
		if staying == "" {
			staying = stays
		}
	}
	return staying, nil
}

// withRules adds a folder's rule file, if the entry is one.
func (b *builder) withRules(ctx context.Context, set *rules.Set, folder string, file *object.Entry) (*rules.Set, error) {
	if file.Type != object.File {
		return set, nil
	}
	content, err := readRuleFile(ctx, b.Loader, file)
	if errors.Is(err, errs.ErrDamaged) && b.Scope != nil {
		// The sound paths of a damaged checkpoint can still be had by name.
		// Its rules are unknown, so they may have excluded anything.
		content = []byte("*")
		err = nil
	}
	set, _ = set.With(folder, file.Name, content)
	return set, err
}

func readRuleFile(ctx context.Context, loader object.Loader, file *object.Entry) ([]byte, error) {
	var content []byte
	joiner := object.Joiner{Loader: loader}
	err := joiner.Join(ctx, file, true, func(data []byte, _ int64) error {
		content = append(content, data[:min(len(data), rules.MaxFileSize-len(content))]...)
		return nil
	})
	return content, err
}

func (b *builder) notInTarget(path string, cur, want *object.Entry) {
	switch {
	case want.Reason == object.Unnamed:
	case want.Skipped() && !want.SameStamp(cur) && (!want.Denied() || cur.Type == object.Absent):
		b.Left = append(b.Left, Unsaved(path, want.Detail))
	case cur.Type == object.Absent:
		if want.Reason != object.Special && want.Reason != object.Staging {
			b.Vanished = append(b.Vanished, Note{path, want.Detail})
		}
	case cur.Held() || want.Skipped():
		b.Kept = append(b.Kept, Note{path, "the checkpoint left that path out: " + want.Detail})
	}
}

// Unsaved is the note for a path that cannot go back, since the checkpoint failed to save it.
func Unsaved(path, why string) Note { return Note{path, "the checkpoint could not save it: " + why} }

// Yielded is the reason for which a revert keeps a path that is not worth a conflict, such as build output.
const Yielded = "it has changed again since, and stays"

// Overtaken is the note for a path that an agent may have changed before a checkpoint got to it.
func Overtaken(path string) Note {
	return Note{path, "the agent went on while the checkpoint was still being made, and may have changed this before it was saved"}
}

// folderStays names a folder that should go, but holds something that must not.
func (b *builder) folderStays(path, holds string, want *object.Entry, firstStep int) {
	if want.Held() {
		// The folder has to stay, so to remove the rest of its content would gain
		// nothing.
		b.Steps = b.Steps[:firstStep]
		b.Left = append(b.Left, Note{path, fmt.Sprintf("it is now a folder that holds %s, which must stay", holds)})
		return
	}
	b.Kept = append(b.Kept, Note{path, "it holds " + holds})
}

// attainable returns want, but with what this plan cannot or must not change taken from cur.
func (b *builder) attainable(cur, want *object.Entry) object.Entry {
	next := *want
	if !b.Attributes && cur.Type == want.Type {
		next.Attrs = cur.Attrs
	}
	if !b.self.mayGive(want) && cur.SameContentAndPerm(want) {
		next.UID = cur.UID
		next.GID = cur.GID
	}
	return next
}

// add plans a step, unless the entry is as right as it can be made.
func (b *builder) add(path string, cur, want *object.Entry) {
	step := Step{Path: path, Old: *cur, New: b.attainable(cur, want)}
	switch {
	case cur.Name == want.Name:
	case b.holdsFixed(path):
		b.Left = append(b.Left, Note{path, fmt.Sprintf("it holds the store, so it stays spelled %s", cur.Name)})
	default:
		step.OldName = cur.Name
		step.NewName = want.Name
	}
	switch {
	case !cur.Same(&step.New) || step.Respells() || b.KeepTimes && cur.Mtime != want.Mtime:
		b.Steps = append(b.Steps, step)
	case cur.Group != "" || want.Group != "":
		b.mates = append(b.mates, step)
	}
}

// addFoldersOnTheWay gives every step a step for its folder, and sorts them.
func (b *builder) addFoldersOnTheWay(ctx context.Context) error {
	planned := make(map[string]bool)
	for i := range b.Steps {
		if s := &b.Steps[i]; s.Old.Type == object.Folder || s.New.Type == object.Folder {
			planned[s.Path] = true
		}
	}
	for i := 0; i < len(b.Steps); i++ {
		folder, _ := vfs.Split(b.Steps[i].Path)
		if planned[folder] {
			continue
		}
		cur, err := b.Forest.Find(ctx, b.Current, b.spellings.present(folder))
		if err != nil {
			return err
		}
		planned[folder] = true
		b.Steps = append(b.Steps, Step{Path: folder, Old: *cur, New: *cur, Idle: true})
	}
	b.Steps.sort()
	return nil
}
