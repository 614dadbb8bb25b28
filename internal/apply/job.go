// Package apply carries out a plan on a directory. Rollback, undo and fork all
// come through here.
//
// Stage writes the new content into a staging folder and changes nothing else.
// Apply then only renames. What a step displaces lands in the staging folder
// and is removed only once it has been seen to be what the plan says, which the
// store holds. Every step may be made twice, so after a crash Resume, Stage and
// Apply finish the same plan.
package apply

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"sync"
	"syscall"

	"github.com/ckpt/ckpt/internal/object"
	"github.com/ckpt/ckpt/internal/parallel"
	"github.com/ckpt/ckpt/internal/plan"
	"github.com/ckpt/ckpt/internal/progress"
	"github.com/ckpt/ckpt/internal/text"
	"github.com/ckpt/ckpt/internal/vfs"
)

const changedMeanwhile = "it changed after it was saved"

type state uint8

const (
	pending state = iota
	inPlace       // only its attributes change, so nothing is staged
	done
	left
)

// Job is one plan on its way into one directory.
type Job struct {
	root        vfs.Dir
	stagingName string
	staging     vfs.Dir
	home        vfs.Dir // the folder that holds staging
	homeStep    int
	toHome      *vfs.Cursor
	loader      object.Loader
	steps       plan.Steps
	states      []state // each is written only by the worker that has its step
	resuming    bool

	mu    sync.Mutex
	notes []plan.Note
}

// NewJob returns a job, which the caller must close before root.
func NewJob(root vfs.Dir, stagingName string, steps plan.Steps, loader object.Loader) *Job {
	return &Job{
		root: root, stagingName: stagingName, toHome: vfs.NewCursor(root),
		loader: loader, steps: steps, states: make([]state, len(steps)),
	}
}

// Close releases the job's handles. It changes nothing.
func (j *Job) Close() {
	if j.staging != nil {
		j.staging.Close()
	}
	j.toHome.Close()
}

// Outcome returns the steps as they were really made, and why some were not.
func (j *Job) Outcome() (plan.Steps, []plan.Note) {
	for i := range j.steps {
		if j.states[i] == left {
			j.steps[i].Cancel()
		}
	}
	slices.SortStableFunc(j.notes, func(a, b plan.Note) int { return object.ComparePaths(a.Path, b.Path) })
	return j.steps, j.notes
}

func (j *Job) note(path, reason string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.notes = append(j.notes, plan.Note{Path: path, Reason: reason})
}

// leave gives a step up.
func (j *Job) leave(i int, reason string) {
	if j.states[i] != left && !j.steps[i].Idle {
		j.states[i] = left
		j.note(j.steps[i].Path, reason)
	}
}

// settle turns an error that is about one path into a step left undone. Any
// other, such as a full disk, stops the job, which can be resumed.
func (j *Job) settle(i int, err error) error {
	switch cause := vfs.Cause(err); {
	case err == nil:
	case errors.Is(err, syscall.ENOTEMPTY):
		j.leave(i, "it holds something that must stay")
	case errors.Is(err, fs.ErrExist), errors.Is(err, syscall.EISDIR), vfs.Gone(err):
		j.leave(i, changedMeanwhile)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.EXDEV),
		errors.Is(err, syscall.EBUSY), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EINVAL),
		errors.Is(err, syscall.EILSEQ):
		j.leave(i, cause.Error())
	default:
		return &fs.PathError{Op: "restore", Path: text.Name(j.steps[i].Path), Err: err}
	}
	return nil
}

// worker is the state of one goroutine.
type worker struct {
	*Job
	cursor   *vfs.Cursor
	splitter object.Splitter
	joiner   object.Joiner
}

func (j *Job) newWorker() *worker {
	return &worker{Job: j, cursor: vfs.NewCursor(j.root), joiner: object.Joiner{Loader: j.loader}}
}

// selectSteps returns the steps that are not over yet and that want accepts.
func (j *Job) selectSteps(want func(*plan.Step) bool) []int {
	var chosen []int
	for i := range j.steps {
		if j.states[i] < done && want(&j.steps[i]) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

// inParallel does steps that do not depend on each other.
func (j *Job) inParallel(ctx context.Context, phase string, steps []int, do func(*worker, int) error) error {
	meter := progress.Begin(ctx, phase, len(steps), 0)
	return parallel.Run(ctx, len(steps), func(jobs iter.Seq[int]) error {
		w := j.newWorker()
		defer w.cursor.Close()
		for n := range jobs {
			if err := do(w, steps[n]); err != nil {
				return err
			}
			meter.Add(1, 0)
		}
		return nil
	})
}

// inOrder does steps one after the other.
func (j *Job) inOrder(steps []int, do func(*worker, int) error) error {
	w := j.newWorker()
	defer w.cursor.Close()
	for _, i := range steps {
		if err := do(w, i); err != nil {
			return err
		}
	}
	return nil
}

// atPath adapts work on a step's own path, whose errors are settled.
func atPath(do func(w *worker, i int, parent vfs.Dir, name string) error) func(*worker, int) error {
	return func(w *worker, i int) error {
		parent, name, err := w.cursor.Parent(w.steps[i].Path)
		if err == nil {
			err = do(w, i, parent, name)
		}
		return w.settle(i, err)
	}
}

// ifPresent is atPath for work that is done if the path is not there.
func ifPresent(do func(w *worker, i int, parent vfs.Dir, name string) error) func(*worker, int) error {
	return func(w *worker, i int) error {
		parent, name, err := w.cursor.Parent(w.steps[i].Path)
		if err == nil {
			err = do(w, i, parent, name)
		}
		if vfs.Gone(err) {
			return nil
		}
		return w.settle(i, err)
	}
}

func deepestFirst(steps []int) []int {
	slices.Reverse(steps)
	return steps
}

// syncMany makes n things durable. Past a few dozen, one sync of the whole
// filesystem is cheaper, although it also waits for other programs' writes.
func (j *Job) syncMany(ctx context.Context, steps []int, each func(*worker, int) error) error {
	const few = 48
	if len(steps) > few {
		progress.Begin(ctx, "syncing", 0, 0)
		if err := j.root.SyncAll(); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return j.inParallel(ctx, "syncing", steps, each)
}
