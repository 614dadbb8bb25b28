package reach_test

import (
	"context"
	"maps"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/reach"
)

// objects is a store in memory.
type objects map[object.ID][]byte

func (objects) Locate(context.Context, []object.ID) error { return nil }

func (o objects) Read(_ context.Context, id object.ID, _ []byte) ([]byte, error) {
	return o[id], o.visit("", id)
}

func (o objects) visit(_ string, id object.ID) error {
	if _, ok := o[id]; !ok {
		return errs.Damaged("missing")
	}
	return nil
}

func (o objects) file(name string, data []byte) object.Entry {
	o[object.Sum(data)] = data
	return object.Entry{Name: name, Type: object.File, ID: object.Sum(data), Size: int64(len(data))}
}

func (o objects) folder(name string, entries ...object.Entry) object.Entry {
	return object.Entry{Name: name, Type: object.Folder, ID: o.file(name, object.Tree(entries).Append(nil)).ID}
}

func lacking(t *testing.T, w *reach.Walker, root object.Entry) (paths []string) {
	t.Helper()
	lacks, err := w.Walk(t.Context(), maps.All(map[string]*object.Entry{".": &root}))
	require.NoError(t, err)
	for _, lack := range lacks {
		require.ErrorIs(t, lack.Cause, errs.ErrDamaged)
		paths = append(paths, lack.Path)
	}
	return paths
}

func TestWholeFolderIsWalkedOnceButALackIsNamedEachTime(t *testing.T) {
	o, visits := make(objects), make(map[string]int)
	lost := o.file("lost", []byte("lost"))
	delete(o, lost.ID)
	root := o.folder("", o.folder("a", lost), o.folder("b", lost), o.folder("whole", o.file("file", []byte("content"))))
	w := reach.New(o, func(path string, id object.ID) error {
		visits[path]++
		return o.visit(path, id)
	})

	for range 2 {
		require.Equal(t, []string{"a/lost", "b/lost"}, lacking(t, w, root))
	}
	require.Equal(t, 1, visits["whole/file"])
}

func TestFileWithTheBytesOfATreeDoesNotHideThatTreesChildren(t *testing.T) {
	o := make(objects)
	lost := o.file("lost", []byte("lost"))
	delete(o, lost.ID)
	folder := o.folder("b", lost)

	require.Equal(t, []string{"b/lost"}, lacking(t, reach.New(o, o.visit), o.folder("", o.file("a", o[folder.ID]), folder)))
}

func TestTreeThatIsMalformedOrEndlessIsALack(t *testing.T) {
	o := make(objects)
	malformed := object.Entry{Name: "bad", Type: object.Folder, ID: o.file("", []byte("garbage")).ID}
	require.Equal(t, []string{"bad"}, lacking(t, reach.New(o, o.visit), o.folder("", malformed)))

	loop := object.Entry{Name: "x", Type: object.Folder, ID: object.ID{1}}
	o[loop.ID] = object.Tree{loop}.Append(nil)
	require.Len(t, lacking(t, reach.New(o, o.visit), loop), 1)
}

func TestErrorThatIsNotDamageEndsTheWalk(t *testing.T) {
	o := make(objects)
	root := o.folder("", o.file("file", []byte("content")))
	for _, failing := range []string{".", "file"} {
		_, err := reach.New(o, func(path string, _ object.ID) error {
			if path == failing {
				return syscall.EMFILE
			}
			return nil
		}).Walk(t.Context(), maps.All(map[string]*object.Entry{".": &root}))
		require.ErrorIs(t, err, syscall.EMFILE)
	}
}
