package workspace

import (
	"fmt"
	"strings"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/store"
)

// Row is one change, or an ignored folder in place of all the changes in it.
type Row struct {
	fsdir.Change
	Folded []fsdir.Change
}

// Name returns its path for a terminal, with a count of what is folded.
func (r Row) Name() string {
	if r.From != "" {
		return text.Name(r.From) + " -> " + text.Name(r.Path)
	}
	if r.Type != store.TypeFolder && r.Folded == nil {
		return text.Name(r.Path)
	}
	name := text.Name(r.Path + "/")
	if r.Folded == nil {
		return name
	}
	return fmt.Sprintf("%s (%s, ignored by git)", name, text.Count(CountFiles(r.Folded), "file"))
}

// Letter returns its status as git writes it.
func (r Row) Letter() string {
	return map[fsdir.Status]string{fsdir.Added: "A", fsdir.Modified: "M", fsdir.Removed: "D", fsdir.Renamed: "R"}[r.Status]
}

// Holds reports whether a row is a folder that came or went with the content that follows it.
func Holds(rows []Row, i int) bool {
	return rows[i].Status != fsdir.Modified && i+1 < len(rows) && strings.HasPrefix(rows[i+1].Path, rows[i].Path+"/")
}

// CountFiles counts the changes that are not of folders.
func CountFiles(changes []fsdir.Change) (n int) {
	for _, change := range changes {
		if change.Type != store.TypeFolder {
			n++
		}
	}
	return n
}
