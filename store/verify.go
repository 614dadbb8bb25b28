package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/parallel"
	"github.com/ckpt/ckpt/internal/base/progress"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/content/reach"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

// VerifyOptions adjusts [Store.Verify].
type VerifyOptions struct {
	// Data also reads every pack, and hashes every object.
	Data bool
}

// VerifyResult is what [Store.Verify] looked at, and what it found.
type VerifyResult struct {
	Checkpoints int  `json:"checkpoints"`
	Objects     int  `json:"objects"`
	Packs       int  `json:"packs"`
	Data        bool `json:"data"`
	// Problems are the damaged files of the store, in words.
	Problems []string `json:"problems"`
	// Hurt are the checkpoints that cannot be restored whole.
	Hurt []Hurt `json:"hurt"`
	// NeedsRepair is false if all that is wrong is what a repair has already
	// found to be lost.
	NeedsRepair bool `json:"needs_repair"`
}

// Hurt is a checkpoint that lacks content.
type Hurt struct {
	ID     ulid.ULID `json:"id"`
	Number uint64    `json:"number"`
	Dir    string    `json:"dir"`
	// Paths cannot be restored, nor can anything below them. All others can.
	Paths []string `json:"paths"`
}

// Verify checks the database, every record's checksum, and that each
// checkpoint's objects exist. It changes nothing, and other work goes on beside
// it. If it finds damage, the error matches [ErrDamaged] and the result says more.
func (s *Store) Verify(ctx context.Context, opts VerifyOptions) (VerifyResult, error) {
	res := VerifyResult{Data: opts.Data, Problems: []string{}, Hurt: []Hurt{}}
	err := s.engine().Do(ctx, res.fill)
	if errors.Is(err, ErrDamaged) {
		res.problem(err)
	} else if err != nil {
		return res, err
	}
	if len(res.Hurt) > 0 {
		return res, errs.Damaged("%s cannot be restored whole", text.Count(len(res.Hurt), "checkpoint"))
	}
	if len(res.Problems) > 0 {
		return res, errs.Damaged("%s found", text.Count(len(res.Problems), "problem"))
	}
	return res, nil
}

func (res *VerifyResult) problem(err error) {
	res.Problems = append(res.Problems, strings.TrimPrefix(err.Error(), ErrDamaged.Error()+": "))
	res.NeedsRepair = true
}

func (res *VerifyResult) fill(ctx context.Context, session *engine.Session) error {
	inv, err := takeInventory(ctx, session, nil)
	if err != nil {
		return err
	}
	packs := slices.DeleteFunc(inv.sortedPacks(), func(p meta.Pack) bool { return p.Doomed })
	res.Checkpoints = inv.count()
	res.Objects = len(inv.index)
	res.Packs = len(packs)

	var readable []meta.Pack
	for _, p := range packs {
		size, err := session.PackSize(p.ID)
		if err != nil {
			return err
		}
		if size != p.Size {
			res.problem(fmt.Errorf("pack %s %s", session.Layout.Pack(p.ID), sizeProblem(size, p.Size)))
		}
		if size > 0 {
			readable = append(readable, p)
		}
	}
	if res.Data {
		// A pack that the database does not know is a leftover, or on its way in.
		// Unless a power cut has torn it, collection reads it.
		unknown, err := inv.unknownPacks()
		if err != nil {
			return err
		}
		if err := res.hash(ctx, inv, append(readable, unknown...)); err != nil {
			return err
		}
	}
	lacks, err := inv.lacks(ctx, inv.present)
	res.Hurt = inv.hurt(lacks)
	for id, lacks := range lacks {
		res.NeedsRepair = res.NeedsRepair || inv.unexplained(id, lacks) != nil
	}
	return err
}

func sizeProblem(size, recorded int64) string {
	if size == 0 {
		return "is missing or empty"
	}
	return fmt.Sprintf("has %d bytes where %d are recorded", size, recorded)
}

// hash reads the packs, and takes every object that fails out of the inventory.
func (res *VerifyResult) hash(ctx context.Context, inv *inventory, packs []meta.Pack) error {
	var total int64
	for _, p := range packs {
		total += p.Size
	}
	phase := progress.Begin(ctx, "hashing", len(packs), total)
	var mu sync.Mutex
	proven := make(map[object.ID]bool)
	corrupt := make([]bool, len(packs))
	err := parallel.RunAtMost(ctx, packsInMemory, len(packs), func(jobs iter.Seq[int]) error {
		for i := range jobs {
			p, err := readPack(inv.session, packs[i].ID)
			if errors.Is(err, fs.ErrNotExist) {
				continue // a writer that failed has taken it back
			}
			if err != nil {
				return err
			}
			corrupt[i] = !p.Sound && p.Size == packs[i].Size && (inv.knows(p.Pack) || !p.Torn)
			mu.Lock()
			for _, item := range p.indexed() {
				proven[item.ID] = proven[item.ID] || inv.index[item.ID] == item.Location
			}
			mu.Unlock()
			phase.Add(1, p.Size)
		}
		return nil
	})
	for i, p := range packs {
		if corrupt[i] {
			res.problem(fmt.Errorf("pack %s is corrupt", inv.session.Layout.Pack(p.ID)))
		}
	}
	for id := range inv.index {
		if !proven[id] {
			delete(inv.index, id)
			res.NeedsRepair = true
		}
	}
	return err
}

// packsInMemory bounds how many whole packs are held at once.
const packsInMemory = 2

func (inv *inventory) hurt(lacks map[ulid.ULID][]reach.Lack) []Hurt {
	all := []Hurt{}
	for _, h := range inv.histories {
		for _, cp := range h.checkpoints {
			if len(lacks[cp.ID]) == 0 {
				continue
			}
			var paths []string
			for _, lack := range lacks[cp.ID] {
				paths = append(paths, lack.Path)
			}
			all = append(all, Hurt{ID: cp.ID, Number: cp.Number, Dir: string(h.dir.Path), Paths: slices.Compact(paths)})
		}
	}
	return all
}
