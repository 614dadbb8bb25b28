package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/internal/worktree/git"
)

// turnRevert is "ckpt revert" for a turn.
type turnRevert struct {
	*app
	// ref is empty for the next turn, until that is known. paths are as the user has typed them.
	ref   string
	paths []string
	opts  turn.RevertOptions
	// declined are the paths that the user has chosen to keep, and agreed are the flags that a yes stands for.
	declined []fsdir.Note
	agreed   []string
	done     turn.Reverted
}

func (a *app) revertTurn(ctx context.Context, ref string, paths []string, f mergeFlags, ofTurn turnFlags) error {
	r := &turnRevert{app: a, ref: ref, paths: paths}
	if _, isName := workspace.TurnNumber(ref); isName && a.inAgent {
		a.workspace.Follow("") // a name is of one turn, in whichever conversation
	}
	err := a.merging(ctx, f, paths, func(opts fsdir.MergeOptions) (merged, error) {
		r.opts = turn.RevertOptions{MergeOptions: opts, Unsure: ofTurn.unsure, AnyBranch: ofTurn.anyBranch}
		err := r.run(ctx)
		return merged{RollbackResult: r.done.RollbackResult, ofTurn: &r.done, name: "revert of " + r.ref, since: "the agent's edit", again: r.line()}, err
	})
	if err != nil {
		return r.explain(ctx, err)
	}
	r.hintAtTheRest()
	r.pointToGit()
	return nil
}

func (r *turnRevert) line() commandLine {
	return r.again(slices.DeleteFunc([]string{r.ref}, func(ref string) bool { return ref == "" }), r.paths).with(r.agreed...).with(r.agentsFlag())
}

func (r *turnRevert) run(ctx context.Context) (err error) {
	isAnnounced := false
	announce := func(t turn.Turn) {
		if t.Name != "" && !isAnnounced {
			r.ref = t.Name
			r.say("%s", turnLine(t))
			r.warnOfOpenCalls(t)
			isAnnounced = true
		}
	}
	if r.canAsk() {
		if err := r.settleDoubts(ctx, announce); err != nil {
			return err
		}
	}
	r.done, err = r.turns().Revert(ctx, r.ref, r.opts)
	announce(r.done.Turn)
	isDeclined := func(note fsdir.Note) bool { return slices.Contains(r.declined, note) }
	r.done.Left = slices.DeleteFunc(r.done.Left, isDeclined)
	for _, note := range r.declined {
		r.done.Kept = append(r.done.Kept, fsdir.Note{Path: note.Path, Reason: "you chose to keep it"})
	}
	if err == nil {
		r.reportOthers(ctx)
	}
	return err
}

func (r *turnRevert) reportOthers(ctx context.Context) {
	changed := make(map[string]bool)
	for _, change := range r.done.Changes {
		changed[change.Path] = true
	}
	whole := slices.DeleteFunc(slices.Clone(r.done.Others), func(path string) bool { return changed[path] })
	inPart := slices.DeleteFunc(slices.Clone(r.done.Others), func(path string) bool { return !changed[path] })
	var kept []string
	if len(whole) > 0 {
		kept = append(kept, r.namesOf(ctx, whole))
	}
	if len(inPart) > 0 {
		kept = append(kept, "some lines of "+r.namesOf(ctx, inPart))
	}
	if len(kept) > 0 {
		r.say("kept as someone else's: %s", strings.Join(kept, "; "))
	}
}

func (r *turnRevert) canAsk() bool {
	return !r.opts.DryRun && !r.json && !r.inAgent && isTerminal(os.Stdin) && isTerminal(r.stderr)
}

// doubts returns the paths that a revert takes only if it is told to, and the flags that tell it.
func doubts(done *turn.Reverted) (notes []fsdir.Note, flags []string) {
	if len(done.Unsure) > 0 {
		flags = append(flags, "--unsure")
	}
	isOutside := func(note fsdir.Note) bool { return slices.Contains(done.Outside, note.Path) }
	isDoubt := func(note fsdir.Note) bool { return isOutside(note) || slices.Contains(done.Unsure, note) }
	notes = slices.DeleteFunc(slices.Clone(done.Left), func(note fsdir.Note) bool { return !isDoubt(note) })
	if slices.ContainsFunc(notes, func(note fsdir.Note) bool { return slash.IsAbs(note.Path) }) {
		flags = append(flags, "--outside")
	}
	return notes, flags
}

// settleDoubts asks about the unsure changes and the files outside the directory. It holds no
// lock while it waits. So it looks again after a yes, and asks again if there is more by then.
func (r *turnRevert) settleDoubts(ctx context.Context, announce func(turn.Turn)) error {
	dry := r.opts
	dry.DryRun = true
	var accepted []fsdir.Note
	for {
		preview, err := r.turns().Revert(ctx, r.ref, dry)
		notes, flags := doubts(&preview)
		if err != nil || slices.Equal(notes, accepted) { // the revert itself reports the error
			r.opts.Unsure = r.opts.Unsure || slices.Contains(r.agreed, "--unsure")
			r.opts.Outside = r.opts.Outside || slices.Contains(r.agreed, "--outside")
			return ctx.Err()
		}
		announce(preview.Turn)
		for _, note := range notes {
			r.say("  %s: %s", text.Name(note.Path), pick(slices.Contains(preview.Unsure, note), note.Reason, "the agent changed it, outside the directory"))
		}
		yes, err := r.ask(ctx, fmt.Sprintf("Take back %s too?", pick(len(notes) == 1, "that change", "those changes")))
		if !yes {
			r.declined = notes
			r.agreed = nil
			return err
		}
		accepted = notes
		r.agreed = flags
	}
}

// hintAtTheRest prints the commands that take back what has stayed.
func (r *turnRevert) hintAtTheRest() {
	notes, flags := doubts(&r.done)
	if len(notes) > 0 && len(r.done.Unsure) > 0 {
		r.say("hint: to see the unsure changes: ckpt diff %s --unsure%s", r.ref, r.repeatedFlags())
	}
	if len(notes) > 0 {
		r.say("hint: to take %s back too: %s", pick(len(notes) == 1, "it", "them"), r.line().with(flags...))
	}
	isSettled := func(left fsdir.Note) bool {
		return slices.ContainsFunc(slices.Concat(notes, r.declined, r.done.Lost), func(note fsdir.Note) bool { return note.Path == left.Path })
	}
	if len(slices.DeleteFunc(slices.Clone(r.done.Left), isSettled)) > 0 && !r.opts.DryRun {
		r.say("hint: to try the paths that were left again: %s", r.line())
	}
}

// pointToGit prints the command that takes back git's state too. If the turn has changed nothing else, the revert is only partly done.
func (r *turnRevert) pointToGit() {
	if len(r.done.GitStays) == 0 || len(r.paths) > 0 {
		return
	}
	r.say("hint: to take back git's state too: %s", r.line().with("--git"))
	r.partial = r.partial || len(r.done.Changes)+len(r.done.Git) == 0
}

// explain adds to an error what to run next.
func (r *turnRevert) explain(ctx context.Context, err error) error {
	if other, ok := errors.AsType[*turn.BranchError](err); ok {
		hint := fmt.Sprint("to take it back here, and keep all later work: ", r.line().with("--any-branch"))
		if git.Command(ctx, r.Dir, "rev-parse", "--verify", "--quiet", other.Then).Run() == nil {
			hint = fmt.Sprintf("to take it back where it was made: git checkout %s && %s\n%s", text.ShellWord(other.Then), r.line(), hint)
		}
		return withHint(err, hint)
	}
	if r.inAgent && errors.Is(err, turn.ErrNoTurnLeft) {
		return r.pointToOtherConversation(ctx, err)
	}
	if !r.inAgent || !errors.Is(err, layout.ErrReadOnly) {
		return hintIf(err, turn.ErrNoTurnLeft, "see 'ckpt list --turns'; 'ckpt undo' takes back the latest revert, and 'ckpt rollback' goes back to a checkpoint")
	}
	dry := r.opts
	dry.DryRun = true
	preview, previewErr := r.turns().Revert(ctx, r.ref, dry)
	if preview.Name == "" {
		return errors.Join(previewErr, err)
	}
	r.ref = preview.Name
	return withHint(fmt.Errorf("nothing was changed: a revert first saves what it replaces, and %w", err),
		"an agent's sandbox allows no writes there; run this again outside the sandbox, or in a terminal: "+r.line().String())
}

// pointToOtherConversation adds the command for the latest turn that another conversation has left. After "/clear", that is the turn which the user means.
func (r *turnRevert) pointToOtherConversation(ctx context.Context, err error) error {
	r.workspace.Follow("")
	dry := r.opts
	dry.DryRun = true
	preview, _ := r.turns().Revert(ctx, "", dry) // a conflict does not keep it from naming the turn
	if preview.Name == "" {
		return err
	}
	r.ref = preview.Name
	return withHint(fmt.Errorf("%w in this conversation", err),
		fmt.Sprintf("another conversation has left %s\nif the user means that turn: %s", turnLine(preview.Turn), r.line()))
}
