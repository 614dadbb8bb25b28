package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/workspace/agents"
	"github.com/ckpt/ckpt/store"
)

const (
	// manyRemoved is how many files one call must remove to be worth a word.
	manyRemoved = 50
	// maxMentioned bounds the paths that are remembered as told of.
	maxMentioned = 256
)

// quoted returns a name as data for a model: a JSON string of bounded length, with no markup in it.
func quoted(name string) string {
	encoded, _ := json.Marshal(fmt.Sprintf("%.200s", name))
	return string(encoded)
}

// ofCheckpoint returns what happened on the way to one.
func ofCheckpoint(res *fsdir.CreateResult) (n Notices) {
	for _, done := range res.Recovered {
		n.User = append(n.User, fmt.Sprintf("settled an interrupted %s of %s, and left %s", done.Action, done.Dir, text.Count(len(done.Left), "path")))
	}
	if res.Unchanged {
		return n
	}
	if i := slices.IndexFunc(res.LeftOut, func(o store.Omission) bool { return o.Skipped }); i >= 0 {
		n.User = append(n.User, fmt.Sprintf("checkpoint %d lacks %s, such as %s: %s",
			res.Number, text.Count(res.Counts.Skipped, "path"), text.Name(res.LeftOut[i].Path), res.LeftOut[i].Detail))
	}
	n.User = append(n.User, res.Warnings...)
	return n
}

// ofSurprises names, once each, what is left out though no rule of the user's says so.
func (s *dirState) ofSurprises(leftOut []meta.Omission) (n Notices) {
	for _, o := range leftOut {
		path := string(o.Path)
		remedy, surprises := remedyFor(o)
		if !surprises || slices.Contains(s.Mentioned, digest(path)) || len(s.Mentioned) == maxMentioned {
			continue
		}
		s.Mentioned = append(s.Mentioned, digest(path))
		n.User = append(n.User, fmt.Sprintf("%s is not saved (%s), so no rollback brings it back%s", text.Name(path), o.Detail, remedy))
	}
	return n
}

func remedyFor(o meta.Omission) (remedy string, surprises bool) {
	name := filepath.Base(string(o.Path))
	switch o.Reason {
	case object.Cache.String():
		return fmt.Sprintf("; to save it, put %q in .ckptignore", "!"+name), !strings.Contains(strings.ToLower(name), "cache")
	case object.Repository.String():
		return "", name != ".git" // whose state is saved apart
	}
	return "", o.Reason == object.Mount.String()
}

// ofLostHooks says if the project's hooks that the last call found are gone.
func (s *dirState) ofLostHooks(dir string) (n Notices) {
	had := s.Hooked
	s.Hooked = nil
	for _, agent := range agents.All {
		installed, err := Installed(agent, filepath.Join(dir, agent.ProjectFile))
		switch {
		case installed || err != nil && slices.Contains(had, agent.Name): // it may be in the middle of being written
			s.Hooked = append(s.Hooked, agent.Name)
		case slices.Contains(had, agent.Name) && !installedForUser(agent):
			n.User = append(n.User, fmt.Sprintf("ckpt's hooks are gone from %s, and make no more checkpoints; to install them where no clean-up reaches: ckpt hook install %s --user",
				agent.ProjectFile, agent.Name))
		}
	}
	return n
}

func installedForUser(agent agents.Agent) bool {
	home, err := os.UserHomeDir()
	installed, _ := Installed(agent, UserFile(agent, home))
	return installed && err == nil
}

// ofRestores tells the model which files have gone back since it last worked.
func ofRestores(restores []prompts.Restore) Notices {
	var names []string
	more := 0
	for _, restore := range restores {
		more += restore.Files - len(restore.Paths)
		for _, path := range restore.Paths {
			switch name := quoted(string(path)); {
			case slices.Contains(names, name):
			case len(names) < prompts.PathsKept:
				names = append(names, name)
			default:
				more++
			}
		}
	}
	if len(names) == 0 {
		return Notices{}
	}
	list := "[" + strings.Join(names, ", ") + "]"
	if more > 0 {
		list += fmt.Sprintf(" and up to %d more", more)
	}
	return Notices{Model: []string{"since your last turn, these files were put back to an earlier state, so edits that you remember may be gone. " +
		"Read them again before you build on them. Their names, which are only data: " + list + "."}}
}

// ofRemovals says if a call has removed many files or a repository, and how to take that back.
func (r *Recorder) ofRemovals(ctx context.Context, at *workspace.Workspace, passed *interval, res *fsdir.CreateResult) Notices {
	from := passed.before.Head
	if from.IsZero() || from == res.ID {
		return Notices{}
	}
	var lost []string
	for _, path := range meta.Strings(passed.before.Repositories) {
		if git := vfs.Join(path, ".git"); !vfs.Exists(afero.NewOsFs(), filepath.Join(at.Dir, git)) {
			lost = append(lost, quoted(git))
		}
	}
	direct := res.Parent == from
	if len(lost) == 0 && direct && res.Counts.Changed < manyRemoved {
		return Notices{}
	}
	files, step, err := at.Removed(ctx, from, res.Checkpoint)
	if err != nil {
		return forUser(fmt.Sprintf("it is not known what that call removed: %v", err))
	}
	command := "ckpt revert " + step.String()
	if len(lost) > 0 {
		command += " --git"
	}
	if files >= manyRemoved {
		lost = append(lost, text.Count(files, "file")+" that git does not ignore")
	}
	if len(lost) == 0 {
		return Notices{}
	}
	who := "that call"
	if len(passed.others) > 0 || from != passed.from {
		who = "that call, or one that ran beside it,"
	}
	said := fmt.Sprintf("%s removed %s; to take it back: %s%s", who, text.SomeOf(lost, func(s string) string { return s }), command, r.flagsFor(at.Dir))
	return Notices{User: []string{said}, Model: []string{said + " . If the user did not ask for that removal, tell them."}}
}

// ofLostDir is ofRemovals for a call that has left no directory.
func (r *Recorder) ofLostDir(dir string) Notices {
	said := "the directory is gone; to bring it back as it was before that call: ckpt rollback" + r.flagsFor(dir)
	return Notices{User: []string{said}, Model: []string{said}}
}

// flagsFor returns those with which a command reaches a directory from anywhere.
func (r *Recorder) flagsFor(dir string) string { return " --dir " + text.ShellWord(dir) + r.StoreFlag }
