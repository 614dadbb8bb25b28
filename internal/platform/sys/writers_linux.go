package sys

import (
	"strings"

	"golang.org/x/sys/unix"
)

// OpenForWriting returns the files that processes have open for writing, as far as
// /proc shows them: those of the same user, or for root all, in this container.
func OpenForWriting() []OpenFile {
	proc, err := OpenDir("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Names()
	var files []OpenFile
	for _, name := range names {
		if isProcess := strings.Trim(name, "0123456789") == ""; isProcess {
			files = appendWritten(files, proc, name)
		}
	}
	return files
}

// appendWritten passes over a process that has ended, or is another user's.
func appendWritten(files []OpenFile, proc Dir, pid string) []OpenFile {
	const ownerWrite = 0o200
	descriptors, err := proc.Enter(pid + "/fd")
	if err != nil {
		return files
	}
	defer descriptors.Close()
	numbers, _ := descriptors.Names()
	for _, number := range numbers {
		path, _ := descriptors.Readlink(number)
		if !strings.HasPrefix(path, "/") { // a socket or a pipe
			continue
		}
		// The link's own mode is that of the descriptor.
		link, _ := descriptors.Lstat(number)
		if link.Perm&ownerWrite != 0 {
			files = append(files, OpenFile{Path: path, Dev: descriptors.deviceBehind(number)})
		}
	}
	return files
}

// deviceBehind returns that of a link's target, without asking a server. It is zero if not known.
func (d Dir) deviceBehind(link string) uint64 {
	st, _ := statx(d.fd, link, unix.AT_STATX_DONT_SYNC)
	return st.Dev
}
