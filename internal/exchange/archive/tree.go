package archive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/worktree/filter/rules"
)

const (
	maxName = 255
	// maxPath has room for the deepest path of the longest names, twice over.
	maxPath = 2 * object.MaxDepth * (maxName + 1)
)

// Tree is an archive's entries. Nothing in it can lead out of its root.
type Tree struct {
	root *node
	size int64
	// pathBytes adds up the whole path of each node, and each symlink's target.
	pathBytes int64
}

type node struct {
	entry    object.Entry
	children map[string]*node
	inode    *inode // shared by hard links
}

type inode struct {
	names int
	first string
}

func newTree(root object.Entry) *Tree { return &Tree{root: &node{entry: root}} }

func split(path string) (names []string, why string) {
	if len(path) > maxPath {
		return nil, fmt.Sprintf("has a path of over %d bytes", maxPath)
	}
	names = slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" || name == "." })
	switch {
	case strings.HasPrefix(path, "/") || slices.ContainsFunc(names, func(name string) bool { return !object.ValidName(name) }):
		return nil, "leads out of the directory"
	case len(names) > object.MaxDepth:
		return nil, fmt.Sprintf("is over %d folders deep", object.MaxDepth)
	case slices.ContainsFunc(names, func(name string) bool { return len(name) > maxName }):
		return nil, fmt.Sprintf("has a name of over %d bytes", maxName)
	}
	return names, ""
}

// find returns the node at path. Inside an omitted folder it returns that folder's node,
// and for an unknown path nil.
func (t *Tree) find(path string) *node {
	names, why := split(path)
	if why != "" {
		return nil
	}
	n := t.root
	for _, name := range names {
		if n != nil && n.entry.Type != object.Omitted {
			n = n.children[name]
		}
	}
	return n
}

// add puts an entry in place of any earlier one, as tar would, and returns its
// node unless it is left out. why says why the archive must be refused.
func (t *Tree) add(path string, e object.Entry, twin *node) (n *node, why string) {
	names, why := split(path)
	if why != "" {
		return nil, why
	}
	n = t.root
	pathLength := 0
	for _, name := range names {
		if n.entry.Type != object.Folder {
			return nil, "lies under a symlink or a file"
		}
		pathLength += len(name) + 1
		if n.children[name] == nil {
			t.pathBytes += int64(pathLength)
		}
		n = t.child(n, name)
		if n.entry.Reason == object.Repository || n.entry.Reason == object.Staging {
			return nil, ""
		}
	}
	if e.Type != object.Folder && (n == t.root || len(n.children) > 0) {
		return nil, "would replace a folder"
	}
	t.pathBytes += int64(len(e.Target) - len(n.entry.Target))
	n.entry = e
	n.inode = new(inode)
	if twin != nil {
		n.inode = twin.inode
	}
	return n, ""
}

// child returns a folder's entry, or else a new folder. An archive's .git is left
// out like any other: a rollback would otherwise install its hooks.
func (t *Tree) child(parent *node, name string) *node {
	if parent.children == nil {
		parent.children = make(map[string]*node)
	}
	if parent.children[name] == nil {
		name = strings.Clone(name) // a substring would keep its whole header in memory
		e := t.root.entry
		e.Perm = 0o755
		// Some filesystems ignore case.
		if reason, detail := (*rules.Set)(nil).Exclude(vfs.Root, strings.ToLower(name), true); reason != 0 {
			e = object.Entry{Type: object.Omitted, Reason: reason, Detail: detail}
		} else if rules.IsStaging(name) {
			e = object.Entry{Type: object.Omitted, Reason: object.Staging, Detail: "ckpt's staging"}
		}
		parent.children[name] = &node{entry: e}
		t.size++
	}
	return parent.children[name]
}

// Seal hands the trees to put and to forest, and returns the root.
func (t *Tree) Seal(forest *object.Forest, put object.Put) (object.Entry, error) {
	t.root.countNames(vfs.Root)
	return t.root.seal(forest, put)
}

// countNames goes in the order of a scan, so that groups get the same names.
func (n *node) countNames(path string) {
	names := slices.Sorted(maps.Keys(n.children))
	for _, name := range names {
		if child := n.children[name]; child.entry.Type == object.File {
			child.inode.names++
			child.inode.first = cmp.Or(child.inode.first, vfs.Join(path, name))
		}
	}
	for _, name := range names {
		n.children[name].countNames(vfs.Join(path, name))
	}
}

func (n *node) seal(forest *object.Forest, put object.Put) (object.Entry, error) {
	e := n.entry
	if e.Type == object.File && n.inode.names > 1 {
		e.Group = n.inode.first
	}
	if e.Type != object.Folder {
		return e, nil
	}
	var tree object.Tree
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		child, err := n.children[name].seal(forest, put)
		if err != nil {
			return e, err
		}
		child.Name = name
		tree = append(tree, child)
	}
	var err error
	e.ID, err = tree.Encode(new([]byte), put)
	forest.Add(e.ID, tree)
	return e, err
}
