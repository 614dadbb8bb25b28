package apply_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/oddfs"
	"github.com/ckpt/ckpt/internal/worktree/apply"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/scan"
	"github.com/ckpt/ckpt/internal/worktree/statcache"
)

func TestMain(m *testing.M) {
	oddfs.ServeIfAsked()
	m.Run()
}

const stagingName = ".ckpt-staging-01ARZ3NDEKTSV4RRFFQ69G5FAV"

// bench plans and applies with no store but a map of objects.
type bench struct {
	t       *testing.T
	objects *testkit.Objects
	forest  *object.Forest
}

func newBench(t *testing.T) *bench {
	objects := new(testkit.Objects)
	return &bench{t: t, objects: objects, forest: object.NewForest(objects)}
}

func (b *bench) scan(dir testkit.Dir) *object.Entry {
	snapshot, err := scan.Run(b.t.Context(), &scan.Request{
		Fs: dir.Fs, Dir: dir.Path, Store: layout.Store(dir.At("../no store")), Cache: new(statcache.Cache), Forest: b.forest,
		NewSink: func() scan.Sink { return b.objects },
	})
	require.NoError(b.t, err)
	return &snapshot.Root
}

func (b *bench) plan(dir testkit.Dir, target *object.Entry) plan.Steps {
	p, err := plan.Build(b.t.Context(), &plan.Request{
		Forest: b.forest, Loader: b.objects, Current: b.scan(dir), Target: target,
		ReadFile: func(string) []byte { return nil },
		Exists:   dir.Exists,
	})
	require.NoError(b.t, err)
	steps, err := plan.Decode(p.Steps.Encode()) // as a later process has them
	require.NoError(b.t, err)
	return steps
}

// job returns one whose calls that change or sync anything are first put to before.
func (b *bench) job(dir testkit.Dir, steps plan.Steps, before func(call string) error) *apply.Job {
	root, err := vfs.Open(afero.NewOsFs(), dir.Path)
	require.NoError(b.t, err)
	job := apply.NewJob(spy{root, before}, stagingName, slices.Clone(steps), b.objects)
	b.t.Cleanup(func() {
		job.Close()
		root.Close()
	})
	return job
}

func allow(string) error { return nil }

// finish does what the next process does.
func (b *bench) finish(dir testkit.Dir, steps plan.Steps) apply.Outcome {
	ctx := context.Background()
	job := b.job(dir, steps, allow)
	require.NoError(b.t, job.Resume(ctx, false))
	require.NoError(b.t, job.Stage(ctx))
	require.NoError(b.t, job.Apply(ctx))
	return job.Outcome()
}

var errDead = errors.New("the process has died")

// lifetime lets so many calls through, once it has been started.
type lifetime struct {
	mu      sync.Mutex
	started bool
	left    int
}

func (l *lifetime) before(string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.started {
		return nil
	}
	if l.left == 0 {
		return errDead
	}
	l.left--
	return nil
}

// spy is a folder whose calls can be counted or failed.
type spy struct {
	vfs.Dir
	before func(call string) error
}

func (s spy) after(call string, do func() error) error {
	if err := s.before(call); err != nil {
		return err
	}
	return do()
}

func (s spy) Enter(name string) (vfs.Dir, error) {
	sub, err := s.Dir.Enter(name)
	return spy{sub, s.before}, err
}

func (s spy) Move(name string, to vfs.Dir, newName string) error {
	return s.after("move", func() error { return s.Dir.Move(name, to.(spy).Dir, newName) })
}

func (s spy) Exchange(name string, with vfs.Dir, other string) error {
	return s.after("exchange", func() error { return s.Dir.Exchange(name, with.(spy).Dir, other) })
}

func (s spy) Remove(name string) error {
	return s.after("remove", func() error { return s.Dir.Remove(name) })
}

func (s spy) Rmdir(name string) error {
	return s.after("rmdir", func() error { return s.Dir.Rmdir(name) })
}

func (s spy) Flush() error   { return s.after("flush", s.Dir.Flush) }
func (s spy) SyncAll() error { return s.after("sync all", s.Dir.SyncAll) }

// CanSyncAll is true where before allows the question.
func (s spy) CanSyncAll(int64) bool { return s.before("can sync all") == nil }
