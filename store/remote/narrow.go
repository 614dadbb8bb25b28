package remote

import (
	"context"
	"fmt"
	"slices"

	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/pack"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// layout1Handlers are the only names that a reader of layout 1 accepts. The first is the plain one.
var layout1Handlers = []string{"fs-directory", "git-checkout"}

// narrow takes out of the records what is not to be sent, and what a reader of the
// remote's layout could not read. The latter it names.
func (p *push) narrow(ctx context.Context, loader object.Loader) error {
	p.rewritten = make(object.Loose)
	stripper := object.Stripper{Forest: object.NewForest(loader), Put: p.rewritten.Put}
	var lostGit, lostAttrs, lostHandler int
	for _, rec := range p.records {
		cp := &rec.Checkpoint
		cp.Outside = nil
		if !p.Git {
			cp.Git = nil
		}
		if p.layout > 1 {
			continue
		}
		root, err := stripper.Strip(ctx, *cp.Root.Entry())
		if err != nil {
			return fmt.Errorf("read checkpoint %d: %w", cp.Number, err)
		}
		if meta.RootOf(&root) != cp.Root {
			lostAttrs++
		}
		if rec.hasGit() {
			lostGit++
		}
		if !slices.Contains(layout1Handlers, cp.Handler) {
			lostHandler++
			cp.Handler = layout1Handlers[0]
		}
		cp.Rewrite(&root)
		cp.Attributes = false
		cp.Git = nil
	}
	p.warnOfLoss("extended attributes", lostAttrs)
	p.warnOfLoss("git state", lostGit)
	p.warnOfLoss("handler's name", lostHandler)
	return nil
}

func (p *push) warnOfLoss(what string, checkpoints int) {
	if checkpoints > 0 {
		p.warn("the remote has layout 1, which has no place for the %s of %s; a new remote has", what, text.Count(checkpoints, "checkpoint"))
	}
}

// frameSize returns about the coded length of an object that is to be sent. It is never far too little,
// as the share of a block would be for files that are much alike.
func (p *push) frameSize(id object.ID) int64 {
	const usualRatio = 4
	if data, ok := p.rewritten[id]; ok {
		return int64(len(data))
	}
	at := p.objects.Place(id)
	return max(at.Weight(), int64(at.Size)/usualRatio)
}

// readFrame is engine.Reader.ReadFrame, for the trees that narrow has made too.
func (p *push) readFrame(ctx context.Context, id object.ID, frame *[]byte, buf []byte) ([]byte, error) {
	if data, ok := p.rewritten[id]; ok {
		*frame = pack.AppendFrame((*frame)[:0], data)
		return buf, nil
	}
	return p.objects.ReadFrame(ctx, id, frame, buf)
}
