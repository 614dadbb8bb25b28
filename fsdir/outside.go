package fsdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
	"github.com/ckpt/ckpt/internal/worktree/filter/scope"
	"github.com/ckpt/ckpt/internal/worktree/git"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/statcache"
)

// A checkpoint may hold paths from outside its directory: those that an agent's call has named. This file
// scans them, each as the only entry of its folder. Their paths are absolute throughout.

// outsideLimits are for all that one checkpoint holds outside its directory.
var outsideLimits = scan.Limits{Bytes: 1 << 30, Entries: 100_000}

// outsideRequest asks for the scan of one such path.
type outsideRequest struct {
	path   string
	extent meta.Extent
	// edited, if set, narrows the scan to what some edits are about. Their paths start in the folder above.
	edited *root
}

// outsideRequests returns one request for each path of the options, in order.
func (op *operation) outsideRequests(opts *CreateOptions) (requests []outsideRequest, err error) {
	extents := make(map[string]meta.Extent)
	for _, path := range opts.Outside {
		extents[path] = meta.EntryAlone
	}
	for _, folder := range opts.OutsideFolders {
		extent := meta.WholeTree
		if folder.Checkout {
			extent = meta.Checkout
		}
		extents[folder.Path] = max(extents[folder.Path], extent)
	}
	paths := slices.Sorted(maps.Keys(extents))
	for _, path := range slices.Concat(paths, opts.OutsideRepositories) {
		_, inStore := vfs.Inside(op.fs, op.store.Path(), path)
		if !slash.IsAbs(path) || slash.Clean(path) != path || !meta.NamesAFile(path) || inStore {
			return nil, errs.New(errs.ErrInvalid, "%q is not the clean, absolute path of a file outside the store", path)
		}
	}
	for _, path := range paths {
		requests = append(requests, outsideRequest{path: path, extent: extents[path]})
	}
	return requests, nil
}

// outsideScanner scans the outside paths of one capture, within their common limits.
type outsideScanner struct {
	*operation
	newSink func() scan.Sink
	room    *scan.Room
	// cache, if set, opens a stat cache by its name. scans are the snapshots whose caches are to be saved.
	cache func(name string) (*statcache.Cache, scan.Confirm)
	scans map[string]*scan.Snapshot

	// left is what remains of the limits. With force it is zero, which is no limit.
	left    scan.Limits
	above   map[string]*rules.Above
	records []meta.OutsideFile
	leftOut []scan.Omission
}

func (op *operation) newOutsideScanner(force bool) outsideScanner {
	s := outsideScanner{operation: op, scans: make(map[string]*scan.Snapshot), above: make(map[string]*rules.Above)}
	if !force {
		s.left = outsideLimits
	}
	return s
}

// add records one path. If that cannot be saved, the record says why.
func (s *outsideScanner) add(ctx context.Context, asked outsideRequest) error {
	rec := meta.OutsideFile{Path: meta.Text(asked.path), Extent: asked.extent}
	reason, detail, err := s.scan(ctx, asked, &rec)
	if err != nil {
		return fmt.Errorf("save %s: %w", text.Name(asked.path), err)
	}
	if reason != 0 {
		rec.Failure = meta.Text(detail)
		s.noteLeftOut(asked.path, object.Entry{Type: object.Omitted, Reason: reason, Detail: detail})
	}
	s.records = append(s.records, rec)
	return nil
}

func (s *outsideScanner) noteLeftOut(path string, e object.Entry) {
	s.leftOut = append(s.leftOut, scan.Omission{Path: path, Entry: e})
}

func (s *outsideScanner) scan(ctx context.Context, asked outsideRequest, rec *meta.OutsideFile) (failure object.Reason, detail string, err error) {
	folder := slash.Dir(asked.path)
	switch _, err := vfs.Lstat(s.fs, folder); {
	case vfs.Gone(err):
		return 0, "", nil
	case err != nil:
		return object.Unreadable, unreadableFolder(err), nil
	case !vfs.FreeOfSymlinks(s.fs, folder):
		return object.Unreadable, "a symlink has taken the place of its folder", nil
	}
	if s.above[folder] == nil {
		s.above[folder] = rules.ReadAbove(s.fs, folder)
	}
	if above := s.above[folder]; above.Reason != 0 && asked.edited == nil {
		return above.Reason, above.Detail, nil
	}
	req, cacheName := s.request(ctx, asked)
	found, err := scan.Run(ctx, req)
	if errors.Is(err, ErrTooLarge) && asked.edited == nil {
		req, cacheName = s.request(ctx, asked)
		req.Rules = s.above[folder].WithoutCaches()
		found, err = scan.Run(ctx, req)
	}
	switch {
	case errors.Is(err, ErrTooLarge):
		return object.TooLarge, s.tooLarge(err), nil
	case vfs.Gone(err), errors.Is(err, fs.ErrPermission):
		return object.Unreadable, unreadableFolder(err), nil
	case err != nil:
		return 0, "", err
	}
	rec.Folder = meta.RootOf(&found.Root)
	for _, o := range found.LeftOut {
		if o.Reason != object.Unnamed {
			s.noteLeftOut(slash.Join(folder, o.Path), o.Entry)
		}
	}
	if cacheName != "" && found.Counts.Folders > 0 {
		s.scans[cacheName] = found
	}
	if s.left != (scan.Limits{}) {
		s.left.Bytes = max(s.left.Bytes-found.Counts.Bytes, 1)
		s.left.Entries = max(s.left.Entries-int64(found.Counts.Files+found.Counts.Folders+found.Counts.Symlinks), 1)
	}
	return 0, "", nil
}

func (s *outsideScanner) tooLarge(err error) string {
	if _, lacksRoom := errors.AsType[*scan.ExcessError](err); lacksRoom {
		return err.Error()
	}
	return fmt.Sprintf("it is past the limit of %s and %d entries outside the directory", text.Bytes(outsideLimits.Bytes), outsideLimits.Entries)
}

func unreadableFolder(err error) string {
	return "its folder cannot be read: " + vfs.Cause(err).Error()
}

func (s *outsideScanner) request(ctx context.Context, asked outsideRequest) (req *scan.Request, cacheName string) {
	folder, name := slash.Dir(asked.path), slash.Base(asked.path)
	req = &scan.Request{
		Fs: s.fs, Dir: folder, Store: s.session.Layout, Only: name, Scope: scope.Empty(), Rules: s.above[folder].Rules, Forest: s.forest,
		NewSink: s.newSink, Cache: new(statcache.Cache), Limits: s.left, Room: s.room, RepositoriesAsFiles: asked.extent != meta.Checkout,
	}
	switch {
	case asked.edited != nil:
		steps := asked.edited.edits.Outline()
		req.Scope = steps.Scope()
		req.Need = neededBy(steps)
	case asked.extent == meta.EntryAlone:
		req.Scope.Visit(name)
	default:
		req.Scope.Include(name)
	}
	if own, holdsDirectory := vfs.Within(folder, s.path); holdsDirectory && isWithin(asked.path, s.path) {
		req.Scope.Exclude(own)
	}
	if asked.extent == meta.Checkout {
		req.ExcludedFor = "git ignores it"
		req.Excluded = func(checkout string) ([]string, error) {
			if checkout == vfs.Root {
				return nil, nil
			}
			ignored, _ := git.Ignored(ctx, slash.Join(folder, checkout)) // in doubt, a path is saved
			return ignored, nil
		}
	}
	if s.cache != nil && asked.edited == nil && asked.extent != meta.EntryAlone {
		cacheName = layout.PassingCache + object.Sum(fmt.Append(nil, asked.path, asked.extent)).String()
		req.Cache, req.Confirm = s.cache(cacheName)
	}
	return req, cacheName
}

// saveOutside adds the paths that the options name to the capture.
func (c *capture) saveOutside(ctx context.Context, newSink func() scan.Sink) error {
	c.outside = c.op.newOutsideScanner(c.opts.force)
	c.outside.newSink = newSink
	c.outside.room = c.opts.room
	c.outside.cache = func(name string) (*statcache.Cache, scan.Confirm) { return c.cache(ctx, name) }
	for _, asked := range c.opts.outside {
		if err := c.outside.add(ctx, asked); err != nil {
			return err
		}
	}
	return nil
}

// warnOfUnsavedOutside names what the capture was to hold and does not, unless a rule leaves that out.
func (c *capture) warnOfUnsavedOutside() {
	const named = 3
	unsaved := slices.DeleteFunc(slices.Clone(c.outside.leftOut), func(o scan.Omission) bool {
		isNamed := meta.FindOutside(c.outside.records, o.Path) != nil
		return !o.Skipped() && (!isNamed || o.Reason == object.Ignored)
	})
	for _, o := range unsaved[:min(len(unsaved), named)] {
		c.op.warn("%s lies outside the directory, and is not saved: %s", text.Name(o.Path), o.Detail)
	}
	if len(unsaved) > named {
		c.op.warn("%d more paths outside the directory are not saved either", len(unsaved)-named)
	}
}

// outsideSinceHead counts the paths outside the directory that differ from the head's. A path that only the head has is
// no difference. A path that could not be saved may differ.
func (c *capture) outsideSinceHead(ctx context.Context) (paths int, differs bool) {
	for _, now := range c.outside.records {
		was := meta.FindOutside(c.op.head.Outside, string(now.Path))
		if was != nil && was.Folder.Tree == now.Folder.Tree && was.Failure+now.Failure == "" {
			continue
		}
		differs = true
		if was != nil {
			paths++
		}
	}
	_, repositories := splitRepositories(c.git.Saved)
	for _, now := range repositories {
		was := repo.Find(c.op.head.OutsideGit, now.Path)
		differs = differs || was == nil || c.git.Differ(ctx, []meta.Repository{*was}, []meta.Repository{now})
	}
	return paths, differs
}
