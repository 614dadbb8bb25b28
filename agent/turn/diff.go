package turn

import (
	"context"
	"slices"

	"github.com/ckpt/ckpt/fsdir"
)

// DiffOptions adjusts [Log.Diff]. Of the comparison's options, To and Steps do not count.
type DiffOptions struct {
	fsdir.CompareOptions
	// Unsure counts the unsure changes as the agent's.
	Unsure bool
}

// Diff is what an agent has changed in a turn. The unsure and the lost paths are among the result's Unknown.
type Diff struct {
	fsdir.CompareResult
	// Turn is the turn's name.
	Turn string `json:"turn,omitempty"`
	Rest
}

// Rest is the changes in a turn that are not known to be the agent's. Its fields are as in [Account].
type Rest struct {
	Unsure []fsdir.Note `json:"unsure,omitempty"`
	Others []string     `json:"others,omitempty"`
}

// Diff returns what the agent has changed in a turn.
func (l *Log) Diff(ctx context.Context, ref string, opts DiffOptions) (Diff, error) {
	t, err := l.Get(ctx, ref)
	if err != nil {
		return Diff{}, err
	}
	account, err := l.Account(ctx, t)
	if err != nil {
		return Diff{}, err
	}
	diff, err := l.diffAccount(ctx, account, opts)
	diff.Turn = t.Name
	return diff, err
}

func (l *Log) diffAccount(ctx context.Context, account Account, opts DiffOptions) (diff Diff, err error) {
	if opts.Unsure {
		account = account.withUnsureAsOwn()
	}
	w := l.workspace()
	selected := fsdir.MergeOptions{Select: &fsdir.Selection{Paths: opts.Paths}}
	if _, err := w.Select(ctx, &selected, account.Checkpoints); err != nil {
		return diff, err
	}
	diff.Rest = l.restOf(account, selected.Select)
	diff.CompareResult, err = w.CompareWork(ctx, account.Work(), account.Checkpoints, opts.CompareOptions)
	diff.Unknown = slices.Concat(diff.Unknown, diff.Unsure, w.Among(account.Lost, selected.Select.Paths, selected.Select.Leave))
	return diff, err
}

// restOf returns an account's unsure changes and others' changes at some literal paths.
func (l *Log) restOf(account Account, selected *fsdir.Selection) Rest {
	counts := l.found.Counter(selected.Paths, selected.Leave)
	return Rest{
		Unsure: l.found.Among(account.Unsure, selected.Paths, selected.Leave),
		Others: slices.DeleteFunc(slices.Clone(account.Others), func(path string) bool { return !counts(path) }),
	}
}
