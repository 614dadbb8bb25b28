package scan

import (
	"time"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/statcache"
	"github.com/ckpt/ckpt/internal/sys"
)

// setClock finds a time that the filesystem's clock had certainly reached
// before any file was read. A later write gets a later ctime than that.
func (s *Snapshot) setClock(began int64, local bool) {
	if local {
		s.filesSettled, s.foldersSettled = began, began
		return
	}
	// A server's clock may lag ours, but not the newest time that it has handed
	// out. That was learnt during the listings, so it says nothing for them.
	for f := range s.files(everyFolder) {
		s.filesSettled = max(s.filesSettled, min(f.stat().Ctime, began))
	}
}

// settled returns st if any change after now must give a different stat.
func settled(st *sys.Stat, now int64) *sys.Stat {
	margin := 3 * clockTick
	if st.Ctime%1e9 == 0 {
		margin += 2 * time.Second // perhaps the filesystem counts in such steps
	}
	if st.Ctime == 0 || max(st.Ctime, st.Mtime) >= now-int64(margin) {
		return nil
	}
	return st
}

// confirmCached has those cached files read whose content the store has lost.
func (s *Snapshot) confirmCached() error {
	if s.req.Confirm == nil {
		return nil
	}
	var files []file
	var entries []*object.Entry
	for f := range s.files(everyFolder) {
		if f.entry().ID != (object.ID{}) {
			files, entries = append(files, f), append(entries, f.entry())
		}
	}
	held, err := s.req.Confirm(entries)
	if err != nil {
		return err
	}
	for i, f := range files {
		if !held[i] {
			f.unread = append(f.unread, f.i)
		}
	}
	return nil
}

// Revision returns the stat cache as this scan leaves it.
func (s *Snapshot) Revision() *statcache.Revision {
	revision := s.req.Cache.Revise()
	var record statcache.Record
	for _, f := range s.folders {
		if f.asCached {
			revision.Keep(f.path)
			continue
		}
		record = record.Begin(settled(&f.stat, s.foldersSettled), f.entry.ID, len(f.entries))
		for i := range f.entries {
			var st *sys.Stat
			if f.entries[i].Held() {
				st = settled(&f.stats[i], s.filesSettled)
			}
			record = record.Add(f.entries[i].Name, st, &f.entries[i].ID)
		}
		revision.Put(f.path, record)
	}
	return revision
}
