package apply

import (
	"cmp"
	"io/fs"
	"slices"

	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/sqlite"
)

// A database's own file is the first of its files to go and the last to come. So at no moment,
// also after a power cut, can a program open it beside a log that is not its own.

func isDatabase(s *plan.Step) bool { return !s.Idle && s.Database == s.Path }

// members returns the steps of the database whose own step is i, that one first.
func (j *Job) members(i int) (steps []int) {
	for _, path := range sqlite.Members(j.steps[i].Path) {
		if n, found := j.steps.Index(path); found && j.steps[n].Database == j.steps[i].Path {
			steps = append(steps, n)
		}
	}
	return steps
}

func (j *Job) anyLeft(steps []int) bool {
	return slices.ContainsFunc(steps, func(i int) bool { return j.states[i] == left })
}

// leaveDatabase gives up all of its steps under one note.
func (j *Job) leaveDatabase(i int, reason string) {
	j.leave(i, reason)
	for _, n := range j.members(i) {
		j.states[n] = left
	}
}

// takeOutDatabase moves all of a database's files into staging, and removes them there only
// once each has been seen to be saved. If one refuses or has changed, all go back.
func (w *worker) takeOutDatabase(i int, parent vfs.Dir, _ string) error {
	members := w.members(i)
	if w.anyLeft(members) {
		w.leaveDatabase(i, "a file of this database cannot be restored")
		return nil
	}
	var out []int
	var cause error
	for _, n := range members {
		moved, err := w.takeOut(n, parent)
		if moved {
			out = append(out, n)
		}
		if err != nil {
			cause = err
			break
		}
	}
	if cause != nil {
		return w.giveUpDatabase(i, parent, out, cause)
	}
	for _, n := range out {
		w.vacated[n] = true
		if err := w.discard(spare(n)); err != nil {
			return unsettled(err)
		}
	}
	return nil
}

func (w *worker) takeOut(i int, parent vfs.Dir) (moved bool, err error) {
	_, name := vfs.Split(w.steps[i].Path)
	st, err := parent.Lstat(name)
	if vfs.Gone(err) || err == nil && st.Kind == sys.Folder {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := parent.Move(name, w.staging, spare(i)); err != nil {
		return false, w.blameStaging(err)
	}
	if err := w.syncFolders(w.staging, parent); err != nil {
		return true, unsettled(err)
	}
	found, err := w.observe(i, w.staging, spare(i))
	if err != nil {
		return true, unsettled(err)
	}
	if !expected(&w.steps[i], &found) {
		return true, fs.ErrExist
	}
	return true, nil
}

func (w *worker) giveUpDatabase(i int, parent vfs.Dir, out []int, cause error) error {
	for _, n := range slices.Backward(out) {
		_, name := vfs.Split(w.steps[n].Path)
		err := w.staging.Move(spare(n), parent, name)
		if _, refused := reasonFor(err); refused {
			err = w.setAside(w.steps[n].Path, spare(n))
		}
		if err := cmp.Or(err, w.syncFolders(parent, w.staging)); err != nil {
			return unsettled(err)
		}
	}
	reason, refused := reasonFor(cause)
	if !refused {
		return cause
	}
	w.leaveDatabase(i, reason)
	return nil
}

// placeDatabases comes after the files beside them are in place.
func (j *Job) placeDatabases() error {
	placed := func(s *plan.Step) bool { return isDatabase(s) && placesLeaf(s) }
	return j.inOrder(j.selectSteps(placed), atPath(func(w *worker, i int, parent vfs.Dir, name string) error {
		if w.anyLeft(w.members(i)) {
			return refusal("a file of this database could not be restored")
		}
		if err := w.syncFolders(parent); err != nil {
			return unsettled(err)
		}
		return w.place(i, parent, name)
	}))
}
