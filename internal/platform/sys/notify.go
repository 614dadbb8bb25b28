package sys

// Happening is what an Event reports.
type Happening uint8

// The happenings.
const (
	Changed   Happening = iota // in content or attributes
	Born                       // made, or linked
	Deleted                    // unlinked
	MovedOut                   // followed by MovedIn with the same cookie, if that is in sight
	MovedIn                    // perhaps over another entry
	Unwatched                  // the watch has ended
	Overflow                   // events were lost
)

// Event is one change in a watched folder.
type Event struct {
	What     Happening
	Watch    int
	Name     string // empty for the folder itself
	IsFolder bool
	Cookie   uint32
}

// OpenFile is a file that some process has open, by the path that it used.
type OpenFile struct {
	Path string
	Dev  uint64
}
