package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/thin"
	"github.com/ckpt/ckpt/internal/platform/proc"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

const (
	scratchPattern = "ckpt-doctor-*"
	markVariable   = "CKPT_DOCTOR"
)

// scratch is two temporary folders: one for projects, on the directory's disk, and one for their store, on the store's disk.
type scratch struct{ forProjects, forStore string }

func (v *visit) makeScratch() (err error) {
	v.forProjects, err = v.folderOnDiskOf(v.Dir)
	if err != nil {
		return err
	}
	v.forStore, err = v.folderOnDiskOf(nearestExisting(slash.Dir(v.Store)))
	if err != nil { // the check of the store has named a disk that cannot be written
		v.forStore, err = v.folderOnDiskOf(v.Dir)
	}
	return err
}

// folderOnDiskOf makes a temporary folder on the disk that has some folder. It is inside that folder only if no other place will do.
func (v *visit) folderOnDiskOf(folder string) (made string, err error) {
	disk := afero.NewOsFs()
	wanted, err := vfs.Lstat(disk, folder)
	if err != nil {
		return "", err
	}
	temporary, _ := vfs.Canonical(disk, os.TempDir()) // one that is missing is on no disk
	for _, place := range []string{temporary, slash.Dir(folder), folder} {
		if st, err := vfs.Lstat(disk, place); err != nil || st.Dev != wanted.Dev {
			continue
		}
		made, err = os.MkdirTemp(place, scratchPattern)
		if err == nil {
			v.private[slash.Of(made)] = "SCRATCH"
			return slash.Of(made), nil
		}
	}
	return "", fmt.Errorf("no folder could be made on the directory's disk: %w", vfs.Cause(err))
}

func nearestExisting(path string) string {
	for !vfs.Exists(afero.NewOsFs(), path) && !slash.IsRoot(path) {
		path = slash.Dir(path)
	}
	return path
}

// removeScratch first ends any hook's worker that is still running, as after an interruption. That would make its folders again.
func (s scratch) removeScratch(ctx context.Context) error {
	if s.forProjects == "" {
		return nil
	}
	err := proc.KillMarked(ctx, markVariable, slash.Base(s.forProjects))
	for _, folder := range []string{s.forProjects, s.forStore} {
		if folder != "" {
			err = errors.Join(err, vfs.RemoveTree(folder))
		}
	}
	return err
}

func (s scratch) scratchStore() string { return slash.Join(s.forStore, "store") }

// environment marks each process of the checks, and has no hook start a watcher, which would outlast them.
func (s scratch) environment() []string {
	return append(os.Environ(), thin.Off+"=0", markVariable+"="+slash.Base(s.forProjects))
}

// command is ckpt, for a scratch project.
func (v *visit) command(ctx context.Context, p *project, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, v.Binary, append(args, "--store", v.scratchStore(), "--dir", p.dir)...)
	cmd.Dir = p.dir
	cmd.Env = v.environment()
	return cmd
}

// run returns an error, with all that ckpt has said, unless ckpt exits 0.
func (v *visit) run(ctx context.Context, p *project, args ...string) error {
	if said, err := v.command(ctx, p, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("'ckpt %s' ended with %w: %.500s", args[0], err, said)
	}
	return nil
}
