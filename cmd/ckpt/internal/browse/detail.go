package browse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// maxPatch is how many bytes of patches one screen reads. Further files are only named.
const maxPatch = 4 << 20

// detail is some changes, ready to be shown and marked.
type detail struct {
	files []file
	lines []line
	// folders came or went with their content, and so are not among the files.
	folders []string
}

// file is one change, or a folded folder.
type file struct {
	workspace.Row
	first int // of its lines
	// parts counts what can be marked in it: each hunk, or else only the whole.
	parts int
}

// part is the least that can be marked.
type part struct{ file, hunk int }

// nowhere is the part of a line that belongs to no file.
var nowhere = part{file: -1}

type line struct {
	part
	text string
	kind kind
}

type kind uint8

const (
	plain kind = iota
	heading
	hunkStart
	added
	removed
	remark
	warning
)

// patches collects a patch by file.
type patches struct {
	folds *workspace.Folds
	path  string
	size  int
	of    map[string]string
}

func newPatches(w *workspace.Workspace, checkpoints ...ulid.ULID) *patches {
	return &patches{folds: w.Folds(nil, checkpoints...), of: make(map[string]string)}
}

func (p *patches) Wants(ctx context.Context, path string) bool {
	p.path = path
	if p.folds.Holding(ctx, path) != "" {
		return false
	}
	if p.size > maxPatch {
		p.of[path] = "too much has changed to show it all here; see 'ckpt diff'\n"
	}
	return p.size <= maxPatch
}

func (p *patches) Write(patch []byte) (int, error) {
	p.of[p.path] += string(patch)
	p.size += len(patch)
	return len(patch), nil
}

// shown is the changes of one entry.
type shown struct {
	key
	serial  int // of the request
	account turn.Account
	detail
}

func readShown(ctx context.Context, w *workspace.Workspace, e entry) *shown {
	s := &shown{key: e.key}
	var err error
	s.account, err = e.account(ctx, w)
	if err != nil {
		s.note(remark, err.Error())
		return s
	}
	p := newPatches(w, workspace.Ends(s.account.Checkpoints)...)
	res, err := turn.In(w).DiffAccount(ctx, s.account, turn.DiffOptions{CompareOptions: fsdir.CompareOptions{Patch: p, Git: true}})
	if errors.Is(err, store.ErrNotFound) {
		err = errors.New("the checkpoint before it was discarded, so its changes are not known")
	}
	if err != nil {
		s.note(warning, err.Error())
		return s
	}
	s.notes("unsure", res.Unsure)
	s.notes("not compared:", slices.DeleteFunc(slices.Clone(res.Unknown), func(note fsdir.Note) bool { return slices.Contains(res.Unsure, note) }))
	if len(res.Others) > 0 {
		s.note(remark, "changed by someone else: "+text.Some(res.Others))
	}
	for _, git := range res.Git {
		s.note(remark, "git: "+git.Summary)
	}
	if len(res.Changes)+len(res.Unknown) == 0 {
		s.note(remark, "no file was changed")
	}
	s.add(ctx, res.Changes, p)
	return s
}

func (d *detail) note(k kind, text string) { d.lines = append(d.lines, line{nowhere, text, k}) }

func (d *detail) notes(prefix string, notes []fsdir.Note) {
	for _, note := range notes {
		d.note(warning, fmt.Sprintf("%s %s: %s", prefix, text.Name(note.Path), note.Reason))
	}
}

func (d *detail) add(ctx context.Context, changes []fsdir.Change, p *patches) {
	rows := p.folds.Rows(ctx, changes)
	for i, row := range rows {
		if workspace.Holds(rows, i) {
			d.folders = append(d.folders, row.Path)
		} else {
			d.addFile(row, p.of[row.Path])
		}
	}
}

func (d *detail) addFile(row workspace.Row, patch string) {
	f := file{Row: row, first: len(d.lines), parts: 1}
	at := part{file: len(d.files)}
	d.lines = append(d.lines, line{at, fmt.Sprintf("%s %s", row.Status, row.Name()), heading})
	byHunks := row.Status == fsdir.Modified && row.Type == store.TypeFile && !strings.Contains(patch, "\ndiff --git ")
	hunks := 0
	inHunk := false
	for raw := range strings.Lines(patch) {
		l := line{text: strings.TrimSuffix(raw, "\n"), kind: remark}
		switch {
		case strings.HasPrefix(raw, "diff --git "):
			inHunk = false
			continue
		case strings.HasPrefix(raw, "@@"):
			inHunk = true
			l.kind = hunkStart
			hunks++
		case inHunk:
			l.kind = kindOf(raw[0])
		case isSaidByHeading(raw):
			continue
		}
		if byHunks && hunks > 0 {
			at.hunk = hunks - 1
			f.parts = hunks
		}
		l.part = at
		d.lines = append(d.lines, l)
	}
	d.files = append(d.files, f)
}

func kindOf(sign byte) kind {
	switch sign {
	case '+':
		return added
	case '-':
		return removed
	}
	return plain
}

func isSaidByHeading(header string) bool {
	word, _, _ := strings.Cut(header, " ")
	return word == "---" || word == "+++" || word == "index" || strings.Contains(header, " file mode ")
}

// partsOf returns the parts of one file.
func (d *detail) partsOf(file int) (parts []part) {
	for hunk := range d.files[file].parts {
		parts = append(parts, part{file, hunk})
	}
	return parts
}

// allParts returns the parts of every file.
func (d *detail) allParts() (parts []part) {
	for file := range d.files {
		parts = append(parts, d.partsOf(file)...)
	}
	return parts
}
