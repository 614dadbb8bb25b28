package vfs

import (
	"slices"
	"strings"
)

// Cursor reaches folders by path, one name at a time so that no symlink is
// followed. It keeps the end of the way to the last folder open, which makes
// visits in path order cheap. It serves one goroutine.
type Cursor struct {
	open []opened // the root, and then each below the one before
}

// CursorHandles is the most that a cursor has open, however deep it goes.
const CursorHandles = 7

type opened struct {
	path string
	dir  Dir
}

// NewCursor returns a cursor at root, which stays the caller's to close.
func NewCursor(root Dir) *Cursor {
	return &Cursor{open: []opened{{Root, root}}}
}

// Folder returns the folder at path. It is valid until the cursor's next call.
func (c *Cursor) Folder(path string) (Dir, error) {
	for {
		top := c.open[len(c.open)-1]
		if top.path == path {
			return top.dir, nil
		}
		rest, below := Within(top.path, path)
		if !below {
			c.pop()
			continue
		}
		name, _, _ := strings.Cut(rest, "/")
		sub, err := top.dir.Enter(name)
		if err != nil {
			return nil, err
		}
		c.open = append(c.open, opened{Join(top.path, name), sub})
		if len(c.open) > CursorHandles {
			c.open[1].dir.Close()
			c.open = slices.Delete(c.open, 1, 2)
		}
	}
}

// Parent returns the folder that holds path, and its name there.
func (c *Cursor) Parent(path string) (Dir, string, error) {
	folder, name := Split(path)
	d, err := c.Folder(folder)
	return d, name, err
}

// Close releases every folder that the cursor opened.
func (c *Cursor) Close() {
	for len(c.open) > 1 {
		c.pop()
	}
}

func (c *Cursor) pop() {
	last := len(c.open) - 1
	c.open[last].dir.Close()
	c.open = c.open[:last]
}
