package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/store"
)

// ListResult is what a remote holds.
type ListResult struct {
	// Checkpoints are newest first, with the numbers and directories that they were
	// pushed from.
	Checkpoints []store.Checkpoint `json:"checkpoints"`
	// Locked counts those that are encrypted to other keys.
	Locked int `json:"locked"`
}

// List returns the checkpoints that can be read. If all are locked, the error is
// [ErrEncrypted]. With [ErrDamaged], the result still has the sound ones.
func (r *Remote) List(ctx context.Context) (ListResult, error) {
	ctx, stop := progress.Watch(ctx)
	defer stop()
	res := ListResult{Checkpoints: []store.Checkpoint{}}
	c, err := r.openCatalog(ctx)
	if err != nil {
		return res, r.failed("list", err)
	}
	records, err := c.readAll(ctx)
	for _, rec := range slices.Backward(records) {
		res.Checkpoints = append(res.Checkpoints, rec.describe())
	}
	res.Locked = c.locked
	return res, r.failed("list", err)
}

// catalog is a remote's checkpoints and tags at one moment.
type catalog struct {
	remote *Remote
	files  map[ulid.ULID][]file
	tags   map[ulid.ULID][]string
	// tagFault is why some tag could not be read.
	tagFault error
	locked   int // records met that no identity fits
}

func (r *Remote) openCatalog(ctx context.Context) (c *catalog, err error) {
	progress.Begin(ctx, "listing", 0, 0)
	c = &catalog{remote: r, tags: make(map[ulid.ULID][]string)}
	_, versionErr := r.checkVersion(ctx)
	if versionErr != nil && !errors.Is(versionErr, errNoRemote) {
		return nil, versionErr
	}
	c.files, err = r.recordFiles(ctx)
	switch {
	case err != nil:
		return nil, err
	case versionErr != nil && len(c.files) > 0:
		return nil, damaged("%s is missing", versionFile)
	case versionErr != nil:
		return nil, versionErr
	}
	return c, c.readTags(ctx)
}

// note records in fault an error that concerns one file only, and returns any other
// error. Of several, it keeps damage in preference to a wrong key.
func note(fault *error, err error) error {
	if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrEncrypted) {
		return err
	}
	if !errors.Is(*fault, ErrDamaged) {
		*fault = err
	}
	return nil
}

// read returns the records that it can, oldest first, and why it cannot read the others.
func (c *catalog) read(ctx context.Context, ids []ulid.ULID) (records []*record, fault, err error) {
	phase := progress.Begin(ctx, "listing", len(ids), 0)
	var mu sync.Mutex
	err = each(ctx, smallTransfers, len(ids), func(i int) error {
		rec, err := c.remote.getRecord(ctx, c.files[ids[i]])
		phase.Add(1, 0)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			rec.tags = c.tags[ids[i]]
			records = append(records, rec)
		} else if errors.Is(err, ErrEncrypted) {
			c.locked++
		}
		return note(&fault, err)
	})
	slices.SortFunc(records, oldestFirst)
	return records, fault, err
}

// readAll passes over what is locked, unless all is.
func (c *catalog) readAll(ctx context.Context) (records []*record, err error) {
	records, fault, err := c.read(ctx, slices.Collect(maps.Keys(c.files)))
	if err != nil {
		return nil, err
	}
	_ = note(&fault, c.tagFault)
	if errors.Is(fault, ErrEncrypted) && len(records) > 0 {
		fault = nil
	}
	return records, fault
}

// readNamed takes IDs, their last eight characters, and tags.
func (c *catalog) readNamed(ctx context.Context, names []string) ([]*record, error) {
	var ids []ulid.ULID
	for _, name := range names {
		var fits []string
		for id := range c.files {
			text := id.String()
			if strings.EqualFold(name, text) || strings.EqualFold(name, store.Checkpoint{ID: id}.ShortID()) || slices.Contains(c.tags[id], name) {
				ids = append(ids, id)
				fits = append(fits, text)
			}
		}
		slices.Sort(fits)
		if len(fits) > 1 {
			return nil, errs.New(errs.ErrAmbiguous, "%q fits %s", name, strings.Join(fits, " and "))
		}
		if len(fits) == 0 {
			return nil, c.missing(name)
		}
	}
	slices.SortFunc(ids, ulid.ULID.Compare)
	records, fault, err := c.read(ctx, slices.Compact(ids))
	return records, cmp.Or(err, fault)
}

func (c *catalog) missing(name string) error {
	if c.tagFault != nil {
		return fmt.Errorf("%q is no id there, nor a tag that can be read: %w", name, c.tagFault)
	}
	return errs.New(errs.ErrNotFound, "it has no checkpoint with the id or tag %q; see 'ckpt list --remote'", name)
}
