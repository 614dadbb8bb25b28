package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// aspect is one kind of thing that a turn can wreck. It has a folder of its own in the project.
type aspect struct {
	name, folder string
	// proof says what has come back, if all goes well.
	proof string
	// build returns an error if this disk, or this user, cannot make such things.
	build func(*project) error
	wreck func(*project)
}

const (
	largeSize = 8 << 20
	// On a busy machine a turn may take longer, and ckpt is then right to be unsure who made its changes.
	longestSureCall = 1500 * time.Millisecond
)

var files = aspect{
	name: "files", folder: "files", proof: "edited, removed and added files come back, and your own later edit stays",
	build: func(p *project) error {
		p.write("files/edited", "one\ntwo\n")
		p.write("files/removed/é 日本", "text")
		p.write("files/replaced", "a file")
		return nil
	},
	wreck: func(p *project) {
		p.write("files/edited", "one\nTWO\n")
		p.remove("files/removed")
		p.remove("files/replaced")
		p.write("files/replaced/by a folder", "text")
	},
}

var allAspects = []aspect{files, {
	name: "modes", folder: "modes", proof: "executable, private and read-only files come back as they were",
	build: func(p *project) error {
		for _, name := range []string{"script", "secret", "frozen"} {
			p.write("modes/"+name, name)
		}
		return errors.Join(os.Chmod(p.at("modes/script"), 0o755), os.Chmod(p.at("modes/secret"), 0o600), os.Chmod(p.at("modes/frozen"), 0o444))
	},
	wreck: func(p *project) {
		p.remove("modes/script")
		p.chmod("modes/secret", 0o666)
		p.chmod("modes/frozen", 0o666)
	},
}, {
	name: "symlinks", folder: "symlinks", proof: "they come back as links, and are not followed",
	build: func(p *project) error {
		p.write("symlinks/target", "text")
		err := errors.Join(os.Symlink("target", p.at("symlinks/link")), os.Symlink("nowhere", p.at("symlinks/dangling")))
		_, missing := os.Readlink(p.at("symlinks/link"))
		return cmp.Or(err, missing)
	},
	wreck: func(p *project) {
		p.remove("symlinks/dangling")
		p.remove("symlinks/link")
		p.write("symlinks/link", "a file in its place")
	},
}, {
	name: "hard links", folder: "hard", proof: "two names of one file come back as one file",
	build: func(p *project) error {
		p.write("hard/one", "text")
		return os.Link(p.at("hard/one"), p.at("hard/two"))
	},
	wreck: func(p *project) { p.remove("hard") },
}, {
	name: "letter case", folder: "case", proof: "a file and a folder that changed only in case get their names back",
	build: func(p *project) error {
		p.write("case/Readme", "text")
		p.write("case/Src/file", "text")
		return nil
	},
	wreck: func(p *project) {
		for from, to := range map[string]string{"case/Readme": "case/README", "case/Src": "case/src"} {
			p.rename(from, "case/between")
			p.rename("case/between", to)
		}
	},
}, {
	name: "a large file", folder: "large", proof: "a file of " + text.Bytes(largeSize) + " comes back to the byte",
	build: func(p *project) error {
		p.write("large/file", noise(largeSize))
		return nil
	},
	wreck: func(p *project) { p.do(func() error { return os.Truncate(p.at("large/file"), largeSize/3) }) },
}}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.Read(content) // which never fails
	return string(content)
}

// trial is one turn that wrecks a project, its revert, and the undo of that.
type trial struct {
	// impossible has, by their names, the aspects that could not be built.
	impossible map[string]error
	// wrong are the paths that the revert or the undo has not put right.
	wrong []string
}

// tryTurn returns an error if the turn could not be sent, or if a command has failed.
func (v *visit) tryTurn(ctx context.Context, agent hooks.Rehearsal, aspects []aspect) (trial, error) {
	t := trial{impossible: make(map[string]error)}
	p := v.newProject()
	var built []aspect
	for _, a := range aspects {
		if err := a.build(p); err != nil {
			t.impossible[a.name] = err
			p.remove(a.folder)
			continue
		}
		built = append(built, a)
	}
	// From here on ckpt knows the project, so no hook takes a repository above it for the directory.
	p.do(func() error { return v.run(ctx, p, "create") })
	original := p.state()
	began := time.Now()
	p.do(func() error {
		return agent.Turn(ctx, p.dir, v.environment(), func() error {
			for _, a := range built {
				a.wreck(p)
			}
			return p.err
		})
	})
	revert := []string{"revert"}
	if time.Since(began) > longestSureCall {
		revert = append(revert, "--unsure")
	}
	const yours = "files/yours"
	p.write(yours, "typed after the turn")
	wrecked := p.state()
	original[yours] = wrecked[yours]

	p.do(func() error { return v.run(ctx, p, revert...) })
	t.wrong = original.differences(p.state())
	p.do(func() error { return v.run(ctx, p, "undo") })
	t.wrong = append(t.wrong, wrecked.differences(p.state())...)
	return t, p.err
}

// reportAspects gives a finding for each aspect of a trial that has run to its end.
func (v *visit) reportAspects(ctx context.Context, t trial) {
	for i, a := range allAspects {
		wrong := slices.DeleteFunc(slices.Clone(t.wrong), func(path string) bool { return aspectOf(path) != i })
		switch {
		case t.impossible[a.name] != nil:
			v.Report(Finding{Check: a.name, State: Note, Detail: "not tried, since they cannot be made here: " + v.withoutPaths(vfs.Cause(t.impossible[a.name]).Error())})
		case len(wrong) > 0:
			v.fail(ctx, a.name, wrongPaths(wrong), reportABug)
		default:
			v.pass(a.name, "%s", a.proof)
		}
	}
}

// aspectOf returns the index of a path's aspect. A path that is in no aspect's folder counts with the first.
func aspectOf(path string) int {
	top, _, _ := strings.Cut(path, "/")
	return max(0, slices.IndexFunc(allAspects, func(a aspect) bool { return a.folder == top }))
}

func wrongPaths(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return fmt.Errorf("ckpt reported success, but these are not as they should be: %s", text.Some(paths))
}
