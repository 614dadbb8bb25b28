package turn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/notes"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// Totals sums up a turn's changes.
type Totals struct {
	// Files leaves out the build output, which is all in the folders that git ignores. Built counts those files.
	Files int `json:"files"`
	Built int `json:"built,omitempty"`
	// Added and Removed count the lines of Files.
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Unknown counts the paths that it may have changed too: the unsure ones, and the ones that are not saved.
	Unknown int `json:"unknown"`
	// Unsure counts the unsure paths alone.
	Unsure int `json:"unsure"`
	// Others counts the paths that someone else has changed meanwhile.
	Others int `json:"others"`
}

// isEmpty reports whether the turn is known to have changed no file.
func (t Totals) isEmpty() bool { return t.Files+t.Built+t.Unknown == 0 }

// totals counts what a turn has changed at some literal paths, or with none anywhere.
func (l *Log) totals(ctx context.Context, account Account, paths []string) (Totals, error) {
	folds := l.found.Folds(paths, workspace.Ends(account.Checkpoints)...)
	opts := fsdir.CompareOptions{Steps: account.Work().Steps, Paths: paths, Patch: folds.Filter(io.Discard), Outside: len(paths) == 0}
	res, err := l.found.Plain().Compare(ctx, l.dir, ulid.ULID{}, opts)
	rest := l.restOf(account, &fsdir.Selection{Paths: paths})
	unknown := len(res.Unknown) + len(rest.Unsure) + len(l.found.Among(account.Lost, paths, nil))
	sources := slices.DeleteFunc(slices.Clone(res.Changes), func(c fsdir.Change) bool { return folds.IsBuilt(ctx, c) })
	totals := Totals{Files: workspace.CountFiles(sources), Unknown: unknown, Unsure: len(rest.Unsure), Others: len(rest.Others)}
	totals.Built = workspace.CountFiles(res.Changes) - totals.Files
	for _, change := range sources {
		if change.Lines != nil {
			totals.Added += change.Lines.Added
			totals.Removed += change.Lines.Removed
		}
	}
	return totals, err
}

// Listed is a turn with its totals.
type Listed struct {
	Turn
	Dir string `json:"dir"`
	// Changed is null if some of its checkpoints were discarded.
	Changed *Totals `json:"changed"`
}

// List returns the turns, newest first, or those that have changed one of the options' paths.
// Of the options, Limit, Since and Paths count.
func (l *Log) List(ctx context.Context, opts store.ListOptions) (found []Listed, warnings []string, err error) {
	return l.list(ctx, opts, func(Turn) bool { return true })
}

func (l *Log) list(ctx context.Context, opts store.ListOptions, wanted func(Turn) bool) (found []Listed, warnings []string, err error) {
	paths, err := l.workspace().PathsToList(ctx, opts.Paths)
	if err != nil || paths.None {
		return []Listed{}, paths.Warnings, err
	}
	_ = l.catchUp(ctx) // as in Get
	turns, err := l.all(ctx)
	if err != nil {
		return nil, nil, err
	}
	turns = slices.DeleteFunc(turns, func(t Turn) bool { return t.Sent.Before(opts.Since) || !wanted(t) })
	found, err = l.withTotals(ctx, turns, paths.Literal, opts.Limit)
	return found, paths.Warnings, err
}

// withTotals leaves out the turns that have changed none of some literal paths, and stops at a limit unless that is 0.
func (l *Log) withTotals(ctx context.Context, turns []Turn, paths []string, limit int) ([]Listed, error) {
	found := []Listed{}
	if len(turns) == 0 {
		return found, nil
	}
	kept, err := l.readKeptTotals(ctx)
	if err != nil {
		return nil, err
	}
	defer kept.write(turns[0])
	for _, turn := range turns {
		if limit > 0 && len(found) == limit {
			break
		}
		totals, err := kept.of(ctx, turn, paths)
		switch {
		case errors.Is(err, store.ErrNotFound):
			found = append(found, Listed{Turn: turn, Dir: l.dir})
		case err != nil:
			return nil, err
		case len(paths) == 0 || !totals.isEmpty():
			found = append(found, Listed{Turn: turn, Dir: l.dir, Changed: &totals})
		}
	}
	return found, nil
}

// keptTotals has the totals that were worked out before, since to do so takes a look at every step of a turn.
type keptTotals struct {
	*Log
	// byTurn is a note of the directory's, and numbers are its checkpoints' numbers.
	byTurn  map[string]keptTotal
	numbers []uint64
	isNew   bool
}

// keptTotal is a turn's totals, and what they were worked out from.
type keptTotal struct {
	Totals Totals `json:"totals"`
	// Record changes with the turn's record.
	Record string `json:"record"`
	// Checkpoints counts those that had the numbers from First to Last, so that a discard shows.
	First       uint64 `json:"first"`
	Last        uint64 `json:"last"`
	Checkpoints int    `json:"checkpoints"`
}

func (l *Log) readKeptTotals(ctx context.Context) (*keptTotals, error) {
	k := &keptTotals{Log: l, byTurn: make(map[string]keptTotal)}
	maps.Copy(k.byTurn, notes.Read[map[string]keptTotal](l.notes.Path(l.dir, notes.Totals)))
	return k, engine.Of(l.store).View(ctx, func(tx *meta.Tx) error {
		dir, _ := tx.DirOrNew(l.dir)
		k.numbers = tx.Numbers(dir.ID)
		return nil
	})
}

func (k *keptTotals) between(first, last uint64) int {
	start, _ := slices.BinarySearch(k.numbers, first)
	end, _ := slices.BinarySearch(k.numbers, last+1)
	return end - start
}

// of returns a turn's totals at some literal paths. Only a whole turn's totals are kept.
func (k *keptTotals) of(ctx context.Context, t Turn, paths []string) (Totals, error) {
	p := &t.prompt
	record := notes.Digest(fmt.Sprint(p.Checkpoint, p.End, p.Steps, p.Unended, len(p.Ends), len(p.Losses)))[:16]
	found := k.byTurn[t.Name]
	if len(paths) == 0 && found.Record == record && found.Checkpoints == k.between(found.First, found.Last) {
		return found.Totals, nil
	}
	account, err := k.Account(ctx, t)
	if err != nil {
		return Totals{}, err
	}
	totals, err := k.totals(ctx, account, paths)
	if err == nil && len(paths) == 0 {
		k.byTurn[t.Name] = keptTotal{totals, record, account.first, account.last, k.between(account.first, account.last)}
		k.isNew = true
	}
	return totals, err
}

// write leaves out the totals of the turns that are too old to be on record, given the latest.
func (k *keptTotals) write(latest Turn) {
	if !k.isNew {
		return
	}
	maps.DeleteFunc(k.byTurn, func(name string, _ keptTotal) bool {
		number, _ := workspace.TurnNumber(name)
		return number+prompts.Kept <= latest.Number()
	})
	notes.Write(k.notes.Path(k.dir, notes.Totals), k.byTurn)
}

// keepLatestTotals works out the totals of the turn that has just ended, if that is quick. Otherwise the next list does.
func (r *recording) keepLatestTotals(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	turns, _, _ := r.find(ctx, 1, func(_ int, p *prompts.Prompt) bool { return p.Conversation == r.event.Conversation })
	k, err := r.readKeptTotals(ctx)
	if len(turns) == 1 && err == nil {
		_, _ = k.of(ctx, turns[0], nil) // a list reports the error
		k.write(turns[0])
	}
}
