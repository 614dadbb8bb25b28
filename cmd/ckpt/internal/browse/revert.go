package browse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/workspace"
)

// preview is what a revert would do. The user confirms that very work.
type preview struct {
	serial int // of the request
	work   []fsdir.Work
	opts   fsdir.MergeOptions
	// unknown may have been the marked turns' too, and stays.
	unknown []fsdir.Note
	// whole are the turns that are marked with all their files.
	whole []turn.Turn
	detail
	summary  string
	possible bool
}

func readPreview(ctx context.Context, w *workspace.Workspace, marked []mark, within string) *preview {
	p := &preview{opts: fsdir.MergeOptions{Lines: true, Within: within}}
	p.opts.Message = "revert of " + text.Count(len(marked), "marked change")
	if len(marked) == 1 && marked[0].parts == nil {
		p.opts.Message = fmt.Sprintf("revert of %.200s", marked[0].name())
	}
	err := p.gather(ctx, w, marked)
	if err == nil {
		err = p.try(ctx, w)
	}
	if conflict, ok := errors.AsType[*fsdir.ConflictError](err); ok {
		p.summary = "That would overwrite later work. Mark less; or 'ckpt revert REF --markers'."
		p.notes("conflict in", conflict.Details)
	} else if err != nil {
		p.summary = "That cannot be taken back."
		p.note(warning, err.Error())
	}
	return p
}

// gather turns marks into work, newest first.
func (p *preview) gather(ctx context.Context, w *workspace.Workspace, marked []mark) error {
	type dated struct {
		fsdir.Work
		last uint64
	}
	var all []dated
	for _, m := range marked {
		account, files, err := m.work(ctx, w)
		if err != nil {
			return err
		}
		if files == nil {
			p.unknown = slices.Concat(p.unknown, account.Lost, account.Unsure)
		}
		if files == nil && m.isTurn() {
			p.whole = append(p.whole, m.record)
		}
		if n := len(account.Steps); n > 0 {
			work := account.Work()
			work.Files = files
			all = append(all, dated{work, account.Steps[n-1].Number})
		}
	}
	slices.SortFunc(all, func(a, b dated) int { return cmp.Compare(b.last, a.last) })
	for _, d := range all {
		p.work = append(p.work, d.Work)
	}
	return nil
}

func (m *mark) work(ctx context.Context, w *workspace.Workspace) (turn.Account, map[string][]int, error) {
	if m.parts != nil {
		return m.shown.account, m.files(), nil
	}
	account, err := m.account(ctx, w)
	return account, nil, err
}

func (p *preview) try(ctx context.Context, w *workspace.Workspace) error {
	patches := newPatches(w)
	dry := p.opts
	dry.DryRun = true
	dry.Patch = patches
	res, err := w.RevertWork(ctx, p.work, dry)
	if err != nil {
		return err
	}
	p.notes("left", slices.Concat(res.Left, p.unknown))
	p.notes("kept", res.Kept)
	for _, message := range res.Warnings {
		p.note(warning, message)
	}
	p.add(ctx, res.Changes, patches)
	p.possible = len(res.Changes) > 0
	p.summary = "There is nothing to take back."
	if p.possible {
		p.summary = fmt.Sprintf("This changes %s. Take it back?", text.Count(workspace.CountFiles(res.Changes), "file"))
	}
	return nil
}

func (p *preview) carryOut(ctx context.Context, w *workspace.Workspace) Revert {
	res, err := w.RevertWork(ctx, p.work, p.opts)
	for _, t := range p.whole {
		if err == nil && len(res.Changes) > 0 {
			err = turn.In(w).NoteRevert(context.WithoutCancel(ctx), t, res.Safety)
		}
	}
	res.Left = append(res.Left, p.unknown...)
	return Revert{Name: p.opts.Message, RollbackResult: res, Err: err}
}

// summary is for the status line. The command tells all once it has the terminal back.
func (r Revert) summary() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	done := "changed " + text.Count(workspace.CountFiles(r.Changes), "file")
	if len(r.Left) > 0 {
		done += fmt.Sprintf(", and left %s", text.Count(len(r.Left), "path"))
	}
	if len(r.Changes) == 0 {
		return done
	}
	return done + "; 'ckpt undo' takes that back"
}
