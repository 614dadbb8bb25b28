package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/resolver"
)

// The errors of a bisection that has no change from passing to failing to look for.
var (
	ErrFailsAtStart = errors.New("the command fails at the start too")
	ErrPassesAtEnd  = errors.New("the command does not fail at the end")
)

// Verdict is the result of one test.
type Verdict uint8

// The verdicts. Skip is for a state that cannot be tested.
const (
	Pass Verdict = iota + 1
	Fail
	Skip
)

// Trial is one state to test.
type Trial struct {
	// Dir is a copy of the directory in that state. It is the same folder in each trial, and keeps what earlier tests have built.
	Dir string
	// Checkpoint is the state's number, and Name its place, such as "after @t7".
	Checkpoint uint64
	Name       string
	// Left is about how many trials will follow.
	Left int
	// Warnings are about the copy.
	Warnings []string
}

// BisectOptions adjusts [Log.Bisect].
type BisectOptions struct {
	// Good and Bad are the REFs of the ends. A turn stands for the state after it. By default, they are the state before the oldest turn on
	// record, and the present state. That is saved first, as a checkpoint that does not become the head.
	Good, Bad string
}

// Bisect finds the change after which a test fails: first the turn, and then the call within it. The test runs in
// a temporary fork, which is removed afterwards. If the test returns an error, Bisect ends with that.
func (l *Log) Bisect(ctx context.Context, opts BisectOptions, test func(context.Context, Trial) (Verdict, error)) (_ Culprit, err error) {
	b := &bisection{Log: l, test: test, verdicts: make(map[int]Verdict)}
	if err := b.lineUp(ctx, opts); err != nil {
		return Culprit{}, err
	}
	b.fork, err = l.newScratchFork(b.recordBegan)
	if err != nil {
		return Culprit{}, err
	}
	defer func() { err = errors.Join(err, b.fork.remove(context.WithoutCancel(ctx))) }()
	return b.run(ctx)
}

// bisection knows its states by their index.
type bisection struct {
	*Log
	test func(context.Context, Trial) (Verdict, error)
	fork *scratchFork
	// states are oldest first. names has the names of those at which a turn begins or ends.
	states []*meta.Checkpoint
	names  map[int]string
	// isBetweenTurns has the named states at which no other turn was under way.
	isBetweenTurns map[int]bool
	verdicts       map[int]Verdict
	// good is not known to fail, and bad not known to pass.
	good, bad int
	// recordBegan is the time of the oldest checkpoint, which may lie before the good state.
	recordBegan time.Time
}

// lineUp finds the states from the good one to the bad one.
func (b *bisection) lineUp(ctx context.Context, opts BisectOptions) error {
	_ = b.catchUp(ctx) // as in Get
	good, err := b.stateOf(ctx, opts.Good)
	if err != nil {
		return err
	}
	bad, err := b.stateOf(ctx, opts.Bad)
	if err != nil {
		return err
	}
	isNow := bad.IsZero()
	if isNow {
		bad, err = b.saveAside(ctx)
	}
	if err != nil {
		return err
	}
	return b.inquire(ctx, func(_ context.Context, q *inquiry) error {
		line, err := q.catalog.ancestry(bad)
		if err != nil {
			return err
		}
		b.states = slices.DeleteFunc(line, func(cp *meta.Checkpoint) bool { return cp.Partial })
		if len(b.states) > 0 {
			b.recordBegan = b.states[0].Created
		}
		start := b.indexOf(good)
		if start < 0 && !good.IsZero() {
			return errs.New(errs.ErrInvalid, "the bad state was not built on %s, which came later or was rolled back", opts.Good)
		}
		for i := 0; start < 0 && i < len(q.turns); i++ {
			start = b.indexOf(q.turns[i].Checkpoint)
		}
		b.states = b.states[max(start, 0):]
		if len(b.states) < 2 {
			return errs.New(errs.ErrInvalid, "nothing has changed between the good state and the bad one")
		}
		b.nameStates(q.turns)
		if isNow && b.names[len(b.states)-1] == "" {
			b.names[len(b.states)-1] = "as it is now"
		}
		return nil
	})
}

// saveAside returns a checkpoint of the present state. The head stays, since a plain rollback goes there.
func (b *bisection) saveAside(ctx context.Context) (now ulid.ULID, err error) {
	w := b.workspace()
	_, err = w.Change(ctx, false, func(ctx context.Context, handler resolver.Handler) (none fsdir.RollbackResult, err error) {
		head, err := w.Resolve(ctx, workspace.Head)
		if err != nil {
			return none, err
		}
		saved, err := handler.Create(ctx, b.dir, fsdir.CreateOptions{Automatic: true, IfChanged: true, Message: "the state when bisect began"})
		now = saved.ID
		if err != nil || now == head.ID {
			return none, err
		}
		var dir meta.Dir
		err = engine.Of(b.store).View(ctx, func(tx *meta.Tx) error {
			dir, _ = tx.DirOrNew(b.dir)
			return nil
		})
		if err != nil || dir.Head != now {
			return none, err
		}
		dir.Head = head.ID
		return none, engine.Of(b.store).Commit(context.WithoutCancel(ctx), meta.MoveHead(dir))
	})
	return now, err
}

// stateOf returns zero for no REF.
func (b *bisection) stateOf(ctx context.Context, ref string) (ulid.ULID, error) {
	if ref == "" {
		return ulid.ULID{}, nil
	}
	if workspace.IsTurn(ref) {
		t, err := b.get(ctx, ref)
		return t.after(), err
	}
	cp, err := b.workspace().Resolve(ctx, ref)
	return cp.ID, err
}

// after returns the state at the turn's end, or after its last call if its end is not on record.
func (t Turn) after() ulid.ULID {
	if t.prompt.End.IsZero() {
		return t.reach()
	}
	return t.prompt.End
}

func (b *bisection) indexOf(id ulid.ULID) int {
	return slices.IndexFunc(b.states, func(cp *meta.Checkpoint) bool { return cp.ID == id })
}

func (b *bisection) nameStates(turns []*heardTurn) {
	byID := make(map[ulid.ULID]string)
	for _, t := range slices.Backward(turns) {
		byID[t.Checkpoint] = "before " + t.Name
		if t.after() != t.Checkpoint {
			byID[t.after()] = "after " + t.Name
		}
	}
	b.names = make(map[int]string)
	b.isBetweenTurns = make(map[int]bool)
	for i, cp := range b.states {
		name, isNamed := byID[cp.ID]
		if !isNamed {
			continue
		}
		b.names[i] = name
		isUnderWay := func(t *heardTurn) bool { return t.Checkpoint.Compare(cp.ID) < 0 && cp.ID.Compare(t.after()) < 0 }
		b.isBetweenTurns[i] = !slices.ContainsFunc(turns, isUnderWay)
	}
}

func (b *bisection) run(ctx context.Context) (Culprit, error) {
	last := len(b.states) - 1
	b.bad = last
	if verdict, err := b.try(ctx, 0); err != nil || verdict == Fail {
		return Culprit{}, cmp.Or(err, b.failsAtStart(0))
	}
	if verdict, err := b.try(ctx, last); err != nil || verdict == Pass {
		return Culprit{}, cmp.Or(err, ErrPassesAtEnd)
	}
	for {
		culprit, err := b.findCulprit(ctx)
		if err != nil {
			return Culprit{}, err
		}
		// A change that was taken back is not why the test fails at the end, if the test passed again after that.
		undone, err := b.undoingOf(ctx, &culprit)
		if err != nil || undone >= last {
			return culprit, err
		}
		if verdict, err := b.try(ctx, undone); err != nil || verdict != Pass {
			return culprit, err
		}
		b.good = undone
		b.bad = last
	}
}

// findCulprit tests only the ends of turns at first, since a state in the middle of a turn is often broken for a moment.
func (b *bisection) findCulprit(ctx context.Context) (Culprit, error) {
	if err := b.narrow(ctx, func(i int) bool { return b.isBetweenTurns[i] }); err != nil {
		return Culprit{}, err
	}
	if err := b.narrow(ctx, func(int) bool { return true }); err != nil {
		return Culprit{}, err
	}
	switch {
	case b.verdicts[b.bad] != Fail:
		return Culprit{}, fmt.Errorf("%w, which was skipped, nor in any other state that was tested", ErrPassesAtEnd)
	case b.verdicts[b.good] != Pass:
		return Culprit{}, b.failsAtStart(b.bad)
	}
	return b.culpritAmong(ctx, b.states[b.good:b.bad+1])
}

// narrow moves good and bad together until no candidate that can be tested lies between them.
func (b *bisection) narrow(ctx context.Context, isCandidate func(int) bool) error {
	for {
		var candidates []int
		for i := b.good + 1; i < b.bad; i++ {
			if isCandidate(i) && b.verdicts[i] != Skip {
				candidates = append(candidates, i)
			}
		}
		if len(candidates) == 0 {
			return nil
		}
		middle := candidates[len(candidates)/2]
		verdict, err := b.try(ctx, middle)
		switch {
		case err != nil:
			return err
		case verdict == Pass:
			b.good = middle
		case verdict == Fail:
			b.bad = middle
		}
	}
}

// try tests a state, unless it was tested before.
func (b *bisection) try(ctx context.Context, i int) (Verdict, error) {
	if verdict, isKnown := b.verdicts[i]; isKnown {
		return verdict, nil
	}
	cp := b.states[i]
	warnings, err := b.fork.moveTo(ctx, cp)
	if err != nil {
		return 0, fmt.Errorf("copy checkpoint %d: %w", cp.Number, err)
	}
	trial := Trial{Dir: b.fork.dir, Checkpoint: cp.Number, Name: b.nameOf(i), Warnings: warnings}
	trial.Left = bits.Len(uint(b.bad-b.good-1)) + max(2-len(b.verdicts), 0) - 1
	verdict, err := b.test(ctx, trial)
	if err == nil && (verdict < Pass || verdict > Skip) {
		err = errs.New(errs.ErrInvalid, "the test has returned neither a verdict nor an error")
	}
	b.verdicts[i] = verdict
	return verdict, cmp.Or(ctx.Err(), err)
}

func (b *bisection) nameOf(i int) string {
	return cmp.Or(b.names[i], fmt.Sprintf("at checkpoint %d", b.states[i].Number))
}

// undoingOf returns the first later state in which ckpt has restored one of a culprit's files, or at the end of
// a turn all are as before it. With none, it returns an index past the last.
func (b *bisection) undoingOf(ctx context.Context, culprit *Culprit) (i int, err error) {
	const enough = 20
	changes := culprit.Changes[:min(len(culprit.Changes), enough)]
	err = b.inquire(ctx, func(ctx context.Context, q *inquiry) error {
		for i = b.bad + 1; i < len(b.states); i++ {
			if !b.isBetweenTurns[i] && !b.states[i].IsResult() {
				continue
			}
			if isUndone, err := q.isUndoneIn(ctx, b.states[i], b.states[b.good], changes); isUndone || err != nil {
				return err
			}
		}
		return nil
	})
	return i, err
}

func (q *inquiry) isUndoneIn(ctx context.Context, cp, before *meta.Checkpoint, changes []Credit) (bool, error) {
	areAsBefore := true
	for _, change := range changes {
		if isRestored, err := q.isRestored(ctx, cp, change.Path); isRestored || err != nil {
			return isRestored, err
		}
		differs, err := q.differs(ctx, before, cp, change.Path)
		if err != nil {
			return false, err
		}
		areAsBefore = areAsBefore && !differs
	}
	return areAsBefore, nil
}

// failsAtStart names what the fork lacks, since that is often why.
func (b *bisection) failsAtStart(first int) error {
	lacks := "the files outside the directory"
	var leftOut []string
	for _, omission := range b.states[first].LeftOut {
		leftOut = append(leftOut, string(omission.Path))
	}
	if len(leftOut) > 0 {
		lacks = text.Some(leftOut) + ", and " + lacks
	}
	where := b.nameOf(first)
	if first > 0 {
		where += ", the earliest state that could be tested"
	}
	return fmt.Errorf("%w (%s); it runs in a fork, which lacks %s", ErrFailsAtStart, where, lacks)
}
