package meta

import (
	"crypto/rand"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/content/object"
)

// NewID returns a ULID whose last 80 bits are random. Its first bits tell the
// time, but nothing relies on their order.
func NewID() ulid.ULID { return ulid.MustNew(ulid.Now(), rand.Reader) }

// Text is a string that may hold any bytes, such as a path. JSON would replace
// those that are not UTF-8, so it is kept with Go's escapes.
type Text string

// MarshalText implements encoding.TextMarshaler.
func (t Text) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(t))
	return quoted[1 : len(quoted)-1], nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Text) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(`"` + string(text) + `"`)
	*t = Text(s)
	return err
}

// Dir is a directory that has had a checkpoint.
type Dir struct {
	ID      ulid.ULID `json:"id"`
	Path    Text      `json:"path"` // empty once it has given way to another
	Head    ulid.ULID `json:"head,omitzero"`
	Last    uint64    `json:"last"`              // the highest number given to a checkpoint
	Version uint64    `json:"version"`           // counts its updates, and so orders them
	Handler string    `json:"handler,omitempty"` // of its latest checkpoint
	// Inode is what the directory had at its latest checkpoint. It only suggests
	// which record another path to the same directory belongs to.
	Inode uint64 `json:"inode,omitempty"`
	// MissingSince is when a prune first found the directory gone.
	MissingSince time.Time `json:"missing_since,omitzero"`
}

// Checkpoint is the stored form of store.Checkpoint.
type Checkpoint struct {
	ID      ulid.ULID         `json:"id"`
	Dir     ulid.ULID         `json:"dir"`
	Number  uint64            `json:"number"`
	Parent  ulid.ULID         `json:"parent,omitzero"`
	Created time.Time         `json:"created"`
	Kind    string            `json:"kind"`
	Handler string            `json:"handler"`
	Message Text              `json:"message,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Root    Root              `json:"root"`
	Partial bool              `json:"partial,omitempty"`
	Counts  Counts            `json:"counts"`
	LeftOut []Omission        `json:"left_out,omitempty"`
	Branch  Text              `json:"branch,omitempty"`
	Commit  Text              `json:"commit,omitempty"`
}

// Root is a checkpoint's top folder.
type Root struct {
	Tree  object.ID `json:"tree"`
	Perm  uint32    `json:"perm"`
	UID   uint32    `json:"uid"`
	GID   uint32    `json:"gid"`
	Mtime int64     `json:"mtime"`
}

// RootOf is the inverse of Root.Entry.
func RootOf(e *object.Entry) Root {
	return Root{Tree: e.ID, Perm: e.Perm, UID: e.UID, GID: e.GID, Mtime: e.Mtime}
}

// Entry returns the folder as a tree would hold it.
func (r Root) Entry() *object.Entry {
	return &object.Entry{Type: object.Folder, ID: r.Tree, Perm: r.Perm, UID: r.UID, GID: r.GID, Mtime: r.Mtime}
}

// Counts is the stored form of store.Counts.
type Counts struct {
	Files    int   `json:"files"`
	Folders  int   `json:"folders"`
	Symlinks int   `json:"symlinks"`
	Bytes    int64 `json:"bytes"`
	Changed  int   `json:"changed"`
	Excluded int   `json:"excluded"`
	Skipped  int   `json:"skipped"`
}

// Omission is the stored form of store.Omission.
type Omission struct {
	Path    Text   `json:"path"`
	Reason  string `json:"reason"`
	Detail  Text   `json:"detail"`
	Skipped bool   `json:"skipped,omitempty"`
}

// Phase is how far an open rollback has come.
type Phase string

const (
	// Staging has not touched the directory's content, and can be dropped.
	Staging Phase = "staging"
	// Applying must be finished. Its staging folder may hold displaced files.
	Applying Phase = "applying"
	// Restaging must be finished. Its staging folder holds nothing but copies
	// from the store, which may be torn.
	Restaging Phase = "restaging"
)

// Intent is an open rollback, undo, merge or fork. Its plan is kept under its ID.
type Intent struct {
	ID     ulid.ULID `json:"id"`
	Path   Text      `json:"path"`
	Action string    `json:"action"`
	Phase  Phase     `json:"phase"`
	Target ulid.ULID `json:"target,omitzero"`
	Safety ulid.ULID `json:"safety,omitzero"`
	// Sources are further checkpoints that the plan takes content from.
	Sources []ulid.ULID `json:"sources,omitempty"`
	// Run is the guarded step that this rolls back. Its memory goes back in the
	// transaction that closes the intent.
	Run     ulid.ULID `json:"run,omitzero"`
	Handler string    `json:"handler"`
	// Identity tells the directory from another that has since taken its path.
	Identity string `json:"identity,omitempty"`
	// Result is the message of the checkpoint to make at the end. Without one,
	// Target becomes the head.
	Result    Text   `json:"result,omitempty"`
	KeepTimes bool   `json:"keep_times,omitempty"`
	Leave     []Text `json:"leave,omitempty"`
}
