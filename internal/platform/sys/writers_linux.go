package sys

import "strings"

// OpenForWriting returns the paths that processes have open for writing, as far as
// /proc shows them: those of the same user, or for root all, in this container.
func OpenForWriting() []string {
	proc, err := OpenDir("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Names()
	var paths []string
	for _, name := range names {
		if isProcess := strings.Trim(name, "0123456789") == ""; isProcess {
			paths = appendWritten(paths, proc, name)
		}
	}
	return paths
}

// appendWritten passes over a process that has ended, or is another user's.
func appendWritten(paths []string, proc Dir, pid string) []string {
	const ownerWrite = 0o200
	descriptors, err := proc.Enter(pid + "/fd")
	if err != nil {
		return paths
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
			paths = append(paths, path)
		}
	}
	return paths
}
