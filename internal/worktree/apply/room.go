package apply

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/ckpt/ckpt/internal/base/parallel"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// roomName is a file in staging that holds the space which Apply will need.
const roomName = "room"

// Claim makes sure of what Apply could still run out of, once all content is
// staged. It is the last step that may fail with nothing changed.
func (j *Job) Claim() error {
	if err := j.claimSpace(); err != nil {
		return fmt.Errorf("make room for the new names: %w", err)
	}
	if err := j.tryDescriptors(); err != nil {
		return fmt.Errorf("open the folders to work in: %w", err)
	}
	return nil
}

func (j *Job) claimSpace() error {
	size := j.folderGrowth()
	if size == 0 {
		return nil
	}
	f, err := j.staging.Create(roomName)
	if err != nil {
		return err
	}
	_, err = io.CopyN(io.NewOffsetWriter(f, 0), rand.Reader, size) // zeros might take no space
	return errors.Join(err, f.Close())
}

// folderGrowth returns about the most that folders can grow by as they get their new names.
func (j *Job) folderGrowth() (size int64) {
	const (
		block    = 4096
		perEntry = 16
	)
	added := make(map[string]int64)
	for i := range j.steps {
		if s := &j.steps[i]; !s.Old.Held() && s.New.Held() && s.Path != vfs.Root {
			folder, name := vfs.Split(s.Path)
			added[folder] += 2 * int64(len(name)+perEntry) // a block that has split is half full
		}
	}
	for folder, bytes := range added {
		// A new folder has its first block already. Any other may be full, and to
		// split its block it may need an index too.
		if j.steps.Find(folder).Old.Type == object.Folder || bytes > block {
			size += bytes + 2*block
		}
	}
	return size
}

// releaseSpace gives the claimed space to the steps that follow.
func (j *Job) releaseSpace() error {
	err := j.staging.Remove(roomName)
	if vfs.Gone(err) {
		return nil
	}
	return err
}

// tryDescriptors opens as many file descriptors as Apply and the commit after it will
// need at once, so that a low limit is met before anything has changed.
func (j *Job) tryDescriptors() error {
	const forTheStore = 4
	for range parallel.Width()*(vfs.CursorHandles+1) + forTheStore {
		handle, err := j.staging.Enter(vfs.Root)
		if err != nil {
			return err
		}
		defer handle.Close()
	}
	return nil
}
