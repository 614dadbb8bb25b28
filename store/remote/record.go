package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/store"
)

// record is a checkpoint as a remote has it, in checkpoints/REALM.ID.WRITE.
type record struct {
	Checkpoint meta.Checkpoint `json:"checkpoint"`
	Dir        meta.Text       `json:"dir"`
	Key        object.ID       `json:"key"`
	// Packs are those to look in first.
	Packs []ulid.ULID `json:"packs,omitempty"`

	tags    []string
	fetched bool // by this pull, with all that it needs
}

// putRecord gives the file a name of its own, so that none is ever replaced.
func (r *Remote) putRecord(ctx context.Context, rec *record) (size int64, err error) {
	portable := *rec
	portable.Dir = meta.Text(slash.Portable(string(rec.Dir)))
	data, err := json.Marshal(&portable)
	if err != nil {
		return 0, err
	}
	write := meta.NewID().String()
	if rec.hasGit() {
		write += gitSuffix
	}
	return r.putSecret(ctx, fileName(recordsFolder, r.keys.names.realm(), rec.Checkpoint.ID, write), data)
}

// gitSuffix ends the name of a record with git's state. A push, which may have no key to
// read records, can then tell whether one without it needs another.
const gitSuffix = "-git"

func (rec *record) hasGit() bool { return len(rec.Checkpoint.Git) > 0 }
func (f file) hasGit() bool      { return strings.HasSuffix(f.Name, gitSuffix) }

func (r *Remote) putSecret(ctx context.Context, name string, data []byte) (size int64, err error) {
	data, err = r.keys.appendEncrypted(nil, data)
	if err != nil {
		return 0, err
	}
	return r.putSealed(ctx, name, data)
}

func (r *Remote) getSecret(ctx context.Context, f file) ([]byte, error) {
	data, err := r.getSealed(ctx, f)
	if err != nil {
		return nil, err
	}
	data, err = r.keys.decrypt(f.realm, data)
	if err != nil && !errors.Is(err, ErrEncrypted) {
		return nil, damaged("%s cannot be decrypted: %v", f.Name, err)
	}
	return data, err
}

// recordFiles returns the files of each checkpoint on the remote, first those with git's state.
func (r *Remote) recordFiles(ctx context.Context) (map[ulid.ULID][]file, error) {
	files, err := r.list(ctx, recordsFolder, 1)
	byID := make(map[ulid.ULID][]file)
	for _, f := range files {
		at := len(byID[f.id])
		if f.hasGit() {
			at = 0
		}
		byID[f.id] = slices.Insert(byID[f.id], at, f)
	}
	return byID, err
}

func (r *Remote) readRecord(ctx context.Context, f file) (*record, error) {
	data, err := r.getSecret(ctx, f)
	if err != nil {
		return nil, err
	}
	rec := new(record)
	if json.Unmarshal(data, rec) != nil || !rec.plausible(f) {
		return nil, damaged("%s is no record of checkpoint %s", f.Name, f.id)
	}
	rec.Dir = meta.Text(slash.FromPortable(string(rec.Dir)))
	return rec, nil
}

// getRecord reads the first of a checkpoint's files that it can.
func (r *Remote) getRecord(ctx context.Context, files []file) (*record, error) {
	var worst error
	for _, f := range files {
		rec, err := r.readRecord(ctx, f)
		if err == nil {
			return rec, nil
		}
		if worst == nil || errors.Is(worst, ErrEncrypted) {
			worst = err
		}
	}
	return nil, worst
}

// plausible reports whether ckpt could have written the record.
func (rec *record) plausible(f file) bool {
	cp := &rec.Checkpoint
	n := &rec.Checkpoint.Counts
	dir := string(rec.Dir)
	return cp.ID == f.id && nameKey(rec.Key).realm() == f.realm &&
		slash.IsAbs(dir) && slash.Clean(dir) == dir && len(dir) <= 4096 && !strings.Contains(dir, "\x00") &&
		slices.Contains([]store.Kind{store.Manual, store.Automatic, store.Safety}, store.Kind(cp.Kind)) &&
		meta.CheckHandler(cp.Handler) == nil &&
		min(n.Files, n.Folders, n.Symlinks, n.Changed, n.Excluded, n.Skipped) >= 0 && n.Bytes >= 0 &&
		cp.WellFormed() && meta.CheckDescription(string(cp.Message), cp.Labels) == nil
}

// describe gives the number and the directory that the checkpoint was pushed from.
func (rec *record) describe() store.Checkpoint {
	c := &rec.Checkpoint
	cp := store.Checkpoint{
		ID: c.ID, Number: c.Number, Dir: string(rec.Dir), Parent: c.Parent, Created: c.Created, Kind: store.Kind(c.Kind),
		Handler: c.Handler, Message: string(c.Message), Labels: c.Labels, Tags: rec.tags, Partial: c.Partial,
		Counts: store.Counts(c.Counts), Branch: string(c.Branch), Commit: string(c.Commit), Repositories: c.RepositoryPaths(),
		Overtaken: meta.Strings(c.Overtaken),
	}
	for _, o := range c.LeftOut {
		cp.LeftOut = append(cp.LeftOut, store.Omission{Path: string(o.Path), Reason: o.Reason, Detail: string(o.Detail), Skipped: o.Skipped})
	}
	return cp
}

// oldestFirst keeps the order of a directory's checkpoints that were made in one instant.
func oldestFirst(a, b *record) int {
	x := &a.Checkpoint
	y := &b.Checkpoint
	return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.Number, y.Number), x.ID.Compare(y.ID))
}
