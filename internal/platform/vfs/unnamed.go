package vfs

import "os"

// UnnamedFile returns a temporary file that is gone once it is closed.
func UnnamedFile() (*os.File, error) {
	f, err := os.CreateTemp("", "ckpt-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
