package turn

import (
	"bytes"
	"context"
	"slices"

	"github.com/ckpt/ckpt/agent/turn/internal/judge"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
)

// hearing puts the evidence on each of a turn's changes before the judge.
type hearing struct {
	*history
	turn  Turn
	spans []span
	folds *workspace.Folds

	// linesIn has the changes in which a call's lines have turned up, and linesFound the files in which they have.
	linesIn    map[callsChange]bool
	linesFound map[callsPath]bool
	// undone has each text that the turn's calls have edited, with only their lines taken back. It
	// is not there if that is the text from before.
	undone map[*change][]byte
	// unexplained has each edited text with the lines of all turns' calls taken back, unless that is the text from before.
	unexplained map[*change][]byte
	// traced has the calls that are known by their work to have run, and touched the paths that changed while each ran.
	traced  map[callID]bool
	touched map[callsPath]bool
	// hit has the edits that have changed a file which they name.
	hit map[callID]bool
	// othersChanged has the paths that someone else has changed in the turn.
	othersChanged map[string]bool
}

type (
	callID    struct{ conversation, id string }
	callsPath struct {
		callID
		path string
	}
	callsChange struct {
		callID
		change *change
	}
)

func idOf(call *prompts.Call) callID { return callID{call.Conversation, call.ID} }

// judged is a change and its verdict.
type judged struct {
	*change
	judge.Verdict
	// undone is the file with only the turn's own lines taken back. It is nil if the whole change counts.
	undone []byte
	// yields says that the change is never worth a conflict: it is build output, or an ignored file that no call named.
	yields bool
}

// hear returns the verdicts on the changes of each span.
func (h *hearing) hear(ctx context.Context) ([][]judged, error) {
	h.linesIn = make(map[callsChange]bool)
	h.linesFound = make(map[callsPath]bool)
	h.unexplained = make(map[*change][]byte)
	h.undone = make(map[*change][]byte)
	h.traced = make(map[callID]bool)
	h.hit = make(map[callID]bool)
	h.touched = make(map[callsPath]bool)
	h.othersChanged = make(map[string]bool)
	for i := range h.spans {
		h.findTraces(&h.spans[i])
	}
	for i := range h.spans {
		if err := h.findAllLines(ctx, &h.spans[i]); err != nil {
			return nil, err
		}
	}
	// The first round finds out which paths others have changed, and the second counts that as evidence.
	verdicts, err := h.judgeAll(ctx)
	for i, inSpan := range verdicts {
		for _, j := range inSpan {
			if (j.Author == judge.Other || j.undone != nil && j.Reason == "") && !h.turn.isOverBy(h.spans[i].step) {
				h.othersChanged[j.Path] = true
			}
		}
	}
	if err != nil || len(h.othersChanged) == 0 {
		return verdicts, err
	}
	return h.judgeAll(ctx)
}

// findTraces looks in a span for the removals that its calls have named, and notes what has changed while they ran.
func (h *hearing) findTraces(s *span) {
	for _, c := range s.changes {
		for j := range s.step.Calls {
			call := &s.step.Calls[j]
			removes := func(named meta.Text) bool { return isWithin(string(named), c.Path) }
			if c.isRemoval() && slices.ContainsFunc(call.Removes, removes) {
				h.traced[idOf(call)] = true
			}
			if call.Named {
				h.touched[callsPath{idOf(call), c.Path}] = true
			}
			if slices.ContainsFunc(call.Files, func(named meta.Text) bool { return isWithin(string(named), c.Path) }) {
				h.hit[idOf(call)] = true
			}
		}
	}
}

func (h *hearing) findAllLines(ctx context.Context, s *span) error {
	for i := range s.changes {
		for j := range s.step.Calls {
			if err := h.findLines(ctx, &s.step.Calls[j], &s.changes[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasStrayed reports whether one of the turn's edits has reported success, though no file that it names has changed. Its
// tool may have taken the path to mean another file.
func (h *hearing) hasStrayed(call *prompts.Call) bool {
	timing, finished := h.turn.endOf(call)
	return call.IsEdit() && !h.turn.isOthers(*call) && finished && !timing.Failed && !h.hit[idOf(call)]
}

func linesFor(call *prompts.Call, path string) *prompts.Lines {
	i := slices.IndexFunc(call.Lines, func(said prompts.Lines) bool { return string(said.Path) == path })
	if i < 0 {
		return nil
	}
	return &call.Lines[i]
}

func (h *hearing) findLines(ctx context.Context, call *prompts.Call, c *change) error {
	said := linesFor(call, c.Path)
	if len(call.Lines) == 1 && h.hasStrayed(call) && slash.Base(string(call.Lines[0].Path)) == slash.Base(c.Path) {
		said = &call.Lines[0]
	}
	if said == nil || c.isRemoval() || h.linesFound[callsPath{idOf(call), c.Path}] {
		return nil
	}
	before, wasText, err := h.text(ctx, c.Old)
	if err != nil {
		return err
	}
	after, isText, err := h.text(ctx, c.New)
	if err != nil || !isText || !wasText && said.Whole == 0 {
		return err
	}
	takeBack := func(texts map[*change][]byte) bool {
		present, has := texts[c]
		if !has {
			present = after
		}
		undone, found := judge.Undo(*said, before, present)
		if found && bytes.Equal(undone, before) {
			delete(texts, c)
		} else if found {
			texts[c] = append([]byte{}, undone...)
		}
		return found
	}
	found := takeBack(h.unexplained)
	if !h.turn.isOthers(*call) {
		found = takeBack(h.undone)
	}
	if found {
		h.linesIn[callsChange{idOf(call), c}] = true
		h.linesFound[callsPath{idOf(call), c.Path}] = true
		h.traced[idOf(call)] = true
	}
	return nil
}

func (h *hearing) judgeAll(ctx context.Context) (verdicts [][]judged, err error) {
	for i := range h.spans {
		s := &h.spans[i]
		inSpan := make([]judged, len(s.changes))
		for j := range s.changes {
			inSpan[j], err = h.judgeOne(ctx, s, &s.changes[j])
			if err != nil {
				return nil, err
			}
		}
		verdicts = append(verdicts, inSpan)
	}
	return verdicts, nil
}

func (h *hearing) judgeOne(ctx context.Context, s *span, c *change) (judged, error) {
	evidence := judge.Change{
		Path: s.pathToJudge(c), Removed: c.isRemoval(), When: c.when, OthersChanged: h.othersChanged[c.Path], MoreLines: h.unexplained[c] != nil,
		Overtaken: isOvertaken(s.from, c.Path) || isOvertaken(s.to, c.Path),
	}
	isIgnored, isBuilt := false, false
	if len(s.step.Calls) > 0 && !c.isRepository() {
		var err error
		isIgnored, isBuilt, err = h.ignored(ctx, h.folds, c)
		if err != nil {
			return judged{}, err
		}
	}
	if isBuilt && h.folds.Holding(ctx, c.Path) == "" {
		isData, err := h.isOfADatabase(ctx, s.from, c.Path)
		if err != nil {
			return judged{}, err
		}
		isBuilt = !isData
	}
	isNewFolder := c.New.Type == object.Folder && c.Old.Type == object.Absent
	evidence.Harmless = isBuilt || isNewFolder

	calls := make([]judge.Call, len(s.step.Calls))
	for i := range calls {
		calls[i] = h.witness(&s.step.Calls[i], c)
	}
	j := judged{change: c, Verdict: judge.Judge(evidence, calls)}
	j.yields = isBuilt || isIgnored && !j.Named
	if j.ByLines {
		j.undone = h.undone[c]
	}
	return j, nil
}

// pathToJudge returns the change's path. A repository changes as a whole, so for that it is any of its parts that a call has named.
func (s *span) pathToJudge(c *change) string {
	if !c.isRepository() {
		return c.Path
	}
	for _, call := range s.step.Calls {
		for _, named := range meta.Strings(slices.Concat(call.Removes, call.Files, call.Writes, call.Trees)) {
			if isWithin(c.gitFolder, named) {
				return named
			}
		}
	}
	return c.Path
}

// isOvertaken reports whether a checkpoint came too late for a path, or for the list of the folder that holds it.
func isOvertaken(cp *meta.Checkpoint, path string) bool {
	folder, _ := vfs.Split(path)
	return slices.Contains(cp.Overtaken, meta.Text(path)) || slices.Contains(cp.Overtaken, meta.Text(folder)) || slices.Equal(cp.Overtaken, []meta.Text{vfs.Root})
}

// witness returns a call with all that the record says of it, as far as one change goes. For
// another turn's call, the record is only the step that the two turns share.
func (h *hearing) witness(call *prompts.Call, c *change) judge.Call {
	id := idOf(call)
	w := judge.Call{Call: call, Own: !h.turn.isOthers(*call), Finished: call.Ends, Timing: call.Timing, LeftTraces: h.traced[id]}
	if w.Own {
		w.Timing, w.Finished = h.turn.endOf(call)
	}
	switch {
	case h.linesIn[callsChange{id, c}]:
		w.Lines = judge.InThisChange
	case linesFor(call, c.Path) == nil:
	case h.linesFound[callsPath{id, c.Path}] || !w.Own && !call.Ends:
		w.Lines = judge.InAnotherChange
	default:
		w.Lines = judge.Nowhere
	}
	isNamesake := func(named meta.Text) bool {
		return slash.Base(string(named)) == slash.Base(c.Path) && !h.touched[callsPath{id, string(named)}]
	}
	w.Misses = h.hasStrayed(call) && !h.traced[id]
	for _, named := range [][]meta.Text{call.Files, call.Writes, call.Trees, call.Removes} {
		w.Misses = w.Misses || call.Named && w.Finished && slices.ContainsFunc(named, isNamesake)
	}
	return w
}

// endOf returns the timing of one of the turn's calls, and whether the call has reported its end.
func (t Turn) endOf(call *prompts.Call) (timing prompts.Timing, finished bool) {
	timing, isLater := t.prompt.Ends[call.ID]
	if !isLater {
		timing = call.Timing
	}
	return timing, !slices.Contains(t.prompt.Unended, call.ID)
}

func (t Turn) isOthers(call prompts.Call) bool { return call.Prompt != t.Number() }

// isOverBy reports whether the turn had ended before a step. The step is then on its record only
// for a call that was cut off, or that had gone to the background.
func (t Turn) isOverBy(step *prompts.Step) bool {
	isAlive := func(call prompts.Call) bool {
		_, finished := t.endOf(&call)
		return !t.isOthers(call) && (!call.Past || finished && !call.Lingers)
	}
	return len(step.Calls) > 0 && !slices.ContainsFunc(step.Calls, isAlive)
}
