package turn

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/agent/turn/internal/judge"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/worktree/plan"
	"github.com/ckpt/ckpt/internal/worktree/repo"
	"github.com/ckpt/ckpt/internal/worktree/scan"
)

// This file accounts for what a turn has done to paths that no checkpoint holds.

// clockTick is how far a file's time may lag behind the clock.
const clockTick = 10 * time.Millisecond

func (b *tally) noteOvertaken(cp *meta.Checkpoint) {
	for _, path := range meta.Strings(cp.Overtaken) {
		b.lost.add(path, plan.Overtaken(path).Reason)
	}
}

// withoutUnsaved names as lost the unsaved paths that the turn may have changed. It returns the other changes, but
// for any that may be such a path in a new place. A revert would remove that, with nothing to put back in the old place.
func (b *tally) withoutUnsaved(s *span, verdicts []judged) []judged {
	var gone []string
	for _, loss := range b.turn.prompt.Losses {
		gone = append(gone, string(loss.Path))
	}
	removedContent := make(map[object.ID]bool)
	for _, j := range verdicts {
		if j.isRemoval() && j.Old.IsLeftOutData() && j.Old.Reason != object.Worktree {
			gone = append(gone, j.Path)
		} else if j.Old.Leaf() {
			removedContent[j.Old.ID] = true
		}
	}
	var saved []judged
	var moved []string
	for _, j := range verdicts {
		isAdded := j.Old.Type == object.Absent && j.Author != judge.Other
		isOld := j.New.Leaf() && j.when.Before(s.from.Created) && !removedContent[j.New.ID]
		switch {
		case len(moved) > 0 && isWithin(moved[len(moved)-1], j.Path):
		case len(gone) > 0 && (isAdded && slices.ContainsFunc(gone, sameNameAs(j.Path)) || isOld && j.Author != judge.Other && j.Old.ID != j.New.ID):
			moved = append(moved, j.Path)
			b.lost.add(j.Path, fmt.Sprintf("it stays, since the turn may have moved it from %s, which no checkpoint holds", text.Some(gone)))
		case isAdded && isOld && !j.yields && b.wasBornBefore(j.Path, s.from.Created):
			b.lost.add(j.Path, "it stays, since the turn has moved it here from a place that no checkpoint holds")
		case j.Old.Type != object.Omitted && j.New.Type != object.Omitted:
			saved = append(saved, j)
		case slash.IsAbs(j.Path) && j.Old == j.New && !s.saves(j.Path): // its call's own record names it as lost
		case j.Old.Reason == object.Worktree && meta.FindOutside(s.from.Outside, slash.Join(b.dir, j.Path)) != nil: // which is saved apart
		case j.Author == judge.Other, j.Old.Type == object.Absent && !j.New.Skipped():
		case j.isRemoval():
			b.lost.add(j.Path, lossOf("removed or moved", j.Old))
		case j.New.Type == object.Omitted:
			b.lost.add(j.Path, lossOf("may have changed", j.New))
		default:
			b.lost.add(j.Path, lossOf("may have changed", j.Old))
		}
	}
	return saved
}

// saves reports whether a path outside the directory was to be saved for one of the span's calls. In format 2, each was.
func (s *span) saves(path string) bool {
	isPath := func(named prompts.OutsidePath) bool { return string(named.Path) == path }
	return s.step.Began.IsZero() || slices.ContainsFunc(s.step.Calls, func(call prompts.Call) bool { return slices.ContainsFunc(call.Outside, isPath) })
}

// wasBornBefore tells a file that was moved from a copy that has kept its time.
func (b *tally) wasBornBefore(path string, moment time.Time) bool {
	if !slash.IsAbs(path) {
		path = slash.Join(b.dir, path)
	}
	born, links := birthOf(path)
	return !born.IsZero() && links == 1 && born.Before(moment.Add(-clockTick))
}

// birthOf returns when a path's file or folder was made, if the disk tells that, and how many names it has.
func birthOf(path string) (born time.Time, links uint64) {
	st, _ := vfs.Lstat(afero.NewOsFs(), path) // with no inode, there is no time of birth
	if nanoseconds := sys.BirthTime(path, st.Ino); nanoseconds != 0 {
		born = time.Unix(0, nanoseconds)
	}
	return born, uint64(st.Links)
}

func sameNameAs(path string) func(string) bool {
	return func(other string) bool { return slash.Base(other) == slash.Base(path) }
}

// recordLosses notes each path that a call has named and destroyed, though it is left out. No checkpoint shows that.
func (r *recording) recordLosses(ctx context.Context, leftOut []scan.Omission) {
	var losses []prompts.NoteLoss
	for _, call := range r.passed.calls {
		for _, unsaved := range call.Unsaved {
			if call.Ends && !call.Failed || r.hasHarmed(&call, string(unsaved.Path)) {
				unsaved.Reason = lossOf("may have changed", &object.Entry{Detail: unsaved.Reason})
				losses = append(losses, prompts.NoteLoss{Call: call.Call, Loss: unsaved})
			}
		}
		for _, path := range meta.Strings(call.AtRisk) {
			i := slices.IndexFunc(leftOut, func(o scan.Omission) bool { return isByRule(o) && isWithin(o.Path, path) })
			if i < 0 || call.Past || !r.hasChangedSince(path, call.Began) {
				continue
			}
			loss := prompts.Loss{Path: meta.Text(path), Reason: lossOf("changed or removed", &object.Entry{Detail: leftOut[i].Detail})}
			losses = append(losses, prompts.NoteLoss{Call: call.Call, Loss: loss})
			if r.state.isNews(path, "lost") {
				r.warn(fmt.Sprintf("that call changed %s, which is not saved (%s), so no revert brings it back", text.Name(path), leftOut[i].Detail))
			}
		}
	}
	if len(losses) == 0 {
		return
	}
	r.warnOf(r.commit(ctx, func(dir ulid.ULID) (changes []meta.Change) {
		for _, loss := range losses {
			loss.Dir = dir
			changes = append(changes, loss)
		}
		return changes
	}))
}

// isByRule reports whether a path is left out by one of the user's rules, or is version control's own and not git's.
func isByRule(o scan.Omission) bool {
	return o.Reason == object.Ignored || o.Reason == object.Repository && !strings.HasSuffix(o.Path, ".git")
}

// hasHarmed reports whether a call that has failed, or has not ended, may have changed an unsaved path all the same. Most such calls were stopped.
func (r *recording) hasHarmed(call *running, path string) bool {
	if path == vfs.Root {
		return call.Ends
	}
	return call.Ends && r.hasChangedSince(path, call.Began) || !call.Past && !exists(path)
}

func (r *recording) hasChangedSince(path string, began time.Time) bool {
	info, err := os.Lstat(repo.OnDisk(r.dir, meta.Text(path)))
	return err != nil || info.ModTime().After(began.Add(-clockTick))
}

// commit commits some changes to the directory's records by themselves.
func (l *Log) commit(ctx context.Context, changes func(dir ulid.ULID) []meta.Change) error {
	var dir ulid.ULID
	if err := l.workspace().ReadPrompts(ctx, func(_ meta.Records, id ulid.ULID) { dir = id }); err != nil {
		return err
	}
	return engine.Of(l.store).Commit(ctx, changes(dir)...)
}
