package sys

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// descriptor is one that some process has of a file with a path.
type descriptor struct {
	pid    string
	path   string
	folder Dir // the process's fd in /proc
	number string
}

// allDescriptors yields them as far as /proc shows them: the descriptors of the same user, or for
// root all, in this container. Each is valid until the next.
func allDescriptors(yield func(descriptor) bool) {
	proc, err := OpenDir("/proc")
	if err != nil {
		return
	}
	defer proc.Close()
	names, _ := proc.Names()
	for _, name := range names {
		if isProcess := strings.Trim(name, "0123456789") == ""; isProcess && !descriptorsOf(proc, name, yield) {
			return
		}
	}
}

// descriptorsOf passes over a process that has ended, or is another user's.
func descriptorsOf(proc Dir, pid string, yield func(descriptor) bool) (more bool) {
	folder, err := proc.Enter(pid + "/fd")
	if err != nil {
		return true
	}
	defer folder.Close()
	numbers, _ := folder.Names()
	for _, number := range numbers {
		path, _ := folder.Readlink(number)
		if isFile := strings.HasPrefix(path, "/"); isFile && !yield(descriptor{pid, path, folder, number}) {
			return false
		}
	}
	return true
}

// writes goes by the link's own mode, which is the descriptor's mode.
func (d descriptor) writes() bool {
	const ownerWrite = 0o200
	link, _ := d.folder.Lstat(d.number)
	return link.Perm&ownerWrite != 0
}

// file does not ask a server. It is zero if not known.
func (d descriptor) file() FileID {
	st, _ := statx(d.folder.fd, d.number, unix.AT_STATX_DONT_SYNC)
	return st.ID()
}

// OpenForWriting returns the files that processes have open for writing.
func OpenForWriting() []OpenFile {
	var files []OpenFile
	for d := range allDescriptors {
		if d.writes() {
			files = append(files, OpenFile{Path: d.path, Dev: d.file().Dev})
		}
	}
	return files
}

// Holders returns the processes that have each of the files open, even if it has been removed.
//
// A child that this process is just starting has a copy of each of its descriptors, and its name, until it executes
// its own program. So Holders waits a little for such a child to let go.
func Holders(files ...FileID) map[FileID][]Holder {
	const tries, pause = 20, 25 * time.Millisecond
	closeUnshared()
	holders := holdersNow(files)
	for range tries {
		if !slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(holders))...), mayBeStarting) {
			break
		}
		time.Sleep(pause)
		holders = holdersNow(files)
	}
	return holders
}

func holdersNow(files []FileID) map[FileID][]Holder {
	holders := make(map[FileID][]Holder, len(files))
	for _, id := range files {
		holders[id] = nil
	}
	for d := range allDescriptors {
		id := d.file()
		found, wanted := holders[id]
		if !wanted || id.Ino == 0 {
			continue
		}
		pid, _ := strconv.Atoi(d.pid)
		holder := Holder{PID: pid, Name: nameOf(d.pid), Writes: d.writes()}
		if d.file() == id { // the process may have executed another program, or ended, before its name was read
			holders[id] = append(found, holder)
		}
	}
	return holders
}

func nameOf(pid string) string {
	name, _ := os.ReadFile("/proc/" + pid + "/comm")
	return strings.TrimSpace(string(name))
}

// mayBeStarting reports whether a holder had this process's name, and is its child or has ended since.
func mayBeStarting(holder Holder) bool {
	if holder.Name != nameOf("self") {
		return false
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", holder.PID))
	return err != nil || strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", os.Getpid()))
}

// OnlyAppendedTo reports whether a file has writers, and each that can be seen has it open only to write at its end. Such a one cannot map it.
func OnlyAppendedTo(file *Stat) bool {
	hasWriters := false
	for d := range allDescriptors {
		if !d.writes() || d.file() != file.ID() {
			continue
		}
		info, _ := os.ReadFile("/proc/" + d.pid + "/fdinfo/" + d.number) // without which it counts as open for reading too
		var position, flags int64
		_, _ = fmt.Sscanf(string(info), "pos: %d\nflags: %o", &position, &flags)
		if flags&unix.O_ACCMODE != unix.O_WRONLY || flags&unix.O_APPEND == 0 && position < file.Size {
			return false
		}
		hasWriters = true
	}
	return hasWriters
}
