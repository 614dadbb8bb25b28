package apply

import (
	"errors"
	"io/fs"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/vfs"
)

// openStaging finds or makes the staging folder. Its home is the root, or if
// that is someone else's, the first folder of the plan that can be written.
func (j *Job) openStaging() error {
	if j.resuming {
		if found, err := j.findStaging(); found || err != nil {
			return err
		}
	}
	err := fs.ErrPermission
	for _, i := range j.homes() {
		if err = j.inOrder([]int{i}, atPath((*worker).openFolder)); err != nil {
			return err
		}
		err = j.enterStaging(i, true)
		if !errors.Is(err, fs.ErrPermission) && (i == 0 || !vfs.Gone(err)) {
			break
		}
	}
	return err
}

// homes returns the folders that are there both before and after the job.
func (j *Job) homes() []int {
	homes := []int{0}
	for i := 1; i < len(j.steps); i++ {
		if s := &j.steps[i]; s.Old.Type == object.Folder && s.New.Type == object.Folder {
			homes = append(homes, i)
		}
	}
	return homes
}

// findStaging opens the staging folder that an earlier process left, if any.
func (j *Job) findStaging() (bool, error) {
	if j.staging != nil {
		return true, nil
	}
	for _, i := range j.homes() {
		if err := j.enterStaging(i, false); !vfs.Gone(err) && !errors.Is(err, fs.ErrPermission) {
			return err == nil, err
		}
	}
	return false, nil
}

func (j *Job) enterStaging(i int, create bool) (err error) {
	if j.home, err = j.toHome.Folder(j.steps[i].Path); err != nil {
		return err
	}
	if j.homeStep = i; create {
		if err := j.home.Mkdir(j.stagingName); err != nil {
			return err
		}
	}
	staging, err := j.home.Enter(j.stagingName)
	if err == nil {
		j.staging = staging
	}
	return err
}

// HasStaging is false only if the job's staging folder is certainly not there.
func (j *Job) HasStaging() bool {
	found, err := j.findStaging()
	return found || err != nil
}

// removeStaging is for when it holds nothing that the store lacks.
func (j *Job) removeStaging() error {
	if found, err := j.findStaging(); !found {
		return err
	}
	names, err := j.staging.Names()
	for i := 0; i < len(names) && err == nil; i++ {
		err = j.staging.Remove(names[i])
	}
	if err != nil {
		return err
	}
	j.staging.Close()
	j.staging = nil
	return j.home.Rmdir(j.stagingName)
}

// Drop takes back all that Stage did. It must not follow Apply.
func (j *Job) Drop() error {
	if err := j.removeStaging(); err != nil {
		return err
	}
	if err := j.inOrder(deepestFirst(j.homes()), ifPresent((*worker).closeFolder)); err != nil {
		return err
	}
	return j.inOrder([]int{0, j.homeStep}, ifPresent((*worker).syncFolder))
}
