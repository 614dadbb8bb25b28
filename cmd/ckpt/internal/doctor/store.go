package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/migrations"
	"github.com/ckpt/ckpt/store"
)

const (
	storeCheck = "the store"
	// verifyPatience bounds the check of a store that is very large, or that other work holds.
	verifyPatience = 5 * time.Second
	repairStore    = "'ckpt verify --data' names the damage, and 'ckpt repair' saves what it can"
)

// checkStore neither makes a store nor upgrades one.
func (v *visit) checkStore(ctx context.Context) {
	at := layout.Store(v.Store)
	format, err := at.ReadFormat()
	isNew := errors.Is(err, fs.ErrNotExist) && !vfs.Exists(afero.NewOsFs(), at.Database())
	switch unwritable := mayWrite(at); {
	case unwritable != nil:
		v.fail(ctx, storeCheck, fmt.Errorf("it cannot be written: %w", vfs.Cause(unwritable)), "make it yours again with chown or chmod, or choose another folder with CKPT_STORE")
	case isNew && at.Foreign():
		v.fail(ctx, storeCheck, errors.New("its folder has other files, and is no store"), "choose a new or empty folder, with CKPT_STORE")
	case isNew:
		v.pass(storeCheck, "there is none yet; the first checkpoint makes it")
	case err == nil && format > migrations.Current():
		v.fail(ctx, storeCheck, fmt.Errorf("it has format %d, which this ckpt is too old for", format), "install a newer ckpt")
	case err == nil && format < migrations.Current():
		v.Report(Finding{Check: storeCheck, State: Note, Detail: fmt.Sprintf("not checked, since it has the older format %d", format), Remedy: "'ckpt verify' upgrades and checks it"})
	default:
		v.verifyStore(ctx)
	}
}

// mayWrite returns an error if a checkpoint or a hook could not write some part of the store, or make that part.
func mayWrite(at layout.Store) error {
	folders := []string{at.Packs(), at.Caches(), at.Hooks(), at.Locks()}
	for _, folder := range folders {
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			return sys.ErrNotFolder
		}
	}
	parts := append([]string{string(at), at.Database()}, folders...)
	for _, folder := range []string{at.Hooks(), at.Locks()} {
		_ = fs.WalkDir(os.DirFS(folder), ".", func(path string, _ fs.DirEntry, _ error) error { // the folder need not be there yet
			parts = append(parts, slash.Join(folder, path))
			return nil
		})
	}
	for _, part := range parts {
		if err := sys.MayWrite(nearestExisting(part)); err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) verifyStore(ctx context.Context) {
	patient, cancel := context.WithTimeout(ctx, verifyPatience)
	defer cancel()
	found, cutOff, err := examine(patient, v.Store)
	switch {
	case errors.Is(err, store.ErrDamaged) && len(found.Hurt) == 0: // its own words may name paths in checkpoints
		v.fail(ctx, storeCheck, errors.New("it is damaged"), repairStore)
	case errors.Is(err, store.ErrDamaged):
		v.fail(ctx, storeCheck, fmt.Errorf("it is damaged, and %s cannot be restored whole", text.Count(len(found.Hurt), "checkpoint")), repairStore)
	case errors.Is(err, context.DeadlineExceeded):
		v.Report(Finding{Check: storeCheck, State: Note, Detail: "not checked, since it is too large or too busy for a quick look", Remedy: "run: ckpt verify"})
	case err != nil:
		v.fail(ctx, storeCheck, fmt.Errorf("it cannot be read: %w", vfs.Cause(err)), "'ckpt verify' says more")
	case cutOff > 0:
		v.fail(ctx, storeCheck, fmt.Errorf("it has %s that a crash has cut off", text.Count(cutOff, "rollback")), "run: ckpt recover")
	case !found.Data:
		v.Report(Finding{Check: storeCheck, State: Note, Detail: "no content is missing, but there is too much of it to hash in a quick look", Remedy: "run: ckpt verify --data"})
	default:
		v.pass(storeCheck, "it is sound, with %s, whose content was hashed", text.Count(found.Checkpoints, "checkpoint"))
	}
}

// examine verifies a store, with its content if there is time, and counts the rollbacks that wait for a recovery.
func examine(ctx context.Context, path string) (found store.VerifyResult, cutOff int, err error) {
	st, err := store.Open(path)
	if err != nil {
		return found, 0, err
	}
	defer st.Close()
	found, err = st.Verify(ctx, store.VerifyOptions{})
	if err != nil {
		return found, 0, err
	}
	waiting, err := fsdir.New(st).RecoverAll(ctx, fsdir.RecoverOptions{DryRun: true})
	if err != nil {
		return found, 0, err
	}
	hashed, err := st.Verify(ctx, store.VerifyOptions{Data: true})
	if errors.Is(err, context.DeadlineExceeded) {
		return found, len(waiting.Rollbacks), nil
	}
	return hashed, len(waiting.Rollbacks), err
}

func (v *visit) checkSpace(ctx context.Context) {
	const check = "free space"
	disk := sys.SpaceAt(nearestExisting(v.Store))
	switch kept := workspace.KeptFree(disk); {
	case disk.Total == 0:
		v.Report(Finding{Check: check, State: Note, Detail: "the store's disk does not say how much it has"})
	case disk.Free < kept:
		v.fail(ctx, check, fmt.Errorf("the store's disk has %s free, and hooks leave out large files while that is under %s", text.Bytes(disk.Free), text.Bytes(kept)),
			"free some space, perhaps with 'ckpt prune'")
	default:
		v.pass(check, "the store's disk has %s free, of which hooks leave %s", text.Bytes(disk.Free), text.Bytes(kept))
	}
}
