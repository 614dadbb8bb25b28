package plan

import (
	"fmt"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/vfs"
)

// Hindrance is a reason not to make some steps, such as a database that is in use.
type Hindrance struct {
	Covers func(*Step) bool
	// Left or Kept names them, unless both are zero.
	Left, Kept Note
}

// Withdraw takes the hindered steps out of the plan, and the removal of the folders that they lie in.
func (p *Plan) Withdraw(h Hindrance) {
	withdrawn := false
	for i := range p.Steps {
		if step := &p.Steps[i]; !step.Idle && h.Covers(step) {
			withdrawn = true
			held := step.Old.Held()
			step.Cancel()
			if held {
				p.keepFoldersAbove(step.Path)
			}
		}
	}
	if withdrawn && h.Left != (Note{}) {
		p.Left = append(p.Left, h.Left)
	}
	if withdrawn && h.Kept != (Note{}) {
		p.Kept = append(p.Kept, h.Kept)
	}
}

func (p *Plan) keepFoldersAbove(path string) {
	for folder := path; folder != vfs.Root; {
		folder, _ = vfs.Split(folder)
		step := p.Steps.Find(folder)
		if step.New.Type == object.Folder {
			return
		}
		if step.New.Held() {
			p.Left = append(p.Left, Note{folder, fmt.Sprintf("it is now a folder that holds %s, which must stay", path)})
		}
		step.Cancel()
	}
}
