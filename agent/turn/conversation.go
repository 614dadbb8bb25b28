package turn

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/prompts"
	"github.com/ckpt/ckpt/internal/workspace"
)

var (
	askingCommand = regexp.MustCompile(`--conversation[ =]['"]?` + workspace.This + `\b`)
	askingTool    = regexp.MustCompile(`checkpoint_(revert|rollback|diff|cat|fork|undo|list)$`)
	// ownTool fits each of ckpt's tools that change nothing, or whose changes ckpt itself has on record.
	ownTool = regexp.MustCompile(`ckpt.+checkpoint_(revert|rollback|diff|cat|blame|undo|list|create|merge|discard)$`)
)

func (c *Call) asksWho() bool {
	return askingCommand.MatchString(c.Command+" "+c.Title) || askingTool.MatchString(c.Tool)
}

// FindConversation returns the whole ID of a conversation, given [workspace.This], a [workspace.CallerOf] or what a person has typed.
// A coding agent's long ID may be cut to any start that fits no other. An ID that a program has chosen counts only whole.
func (l front) FindConversation(ctx context.Context, typed string) (string, error) {
	if typed == workspace.This {
		return l.asker(func(call running) bool { return !askingTool.MatchString(call.Tool) })
	}
	if tool, isCaller := workspace.ToolOfCaller(typed); isCaller {
		return l.callerOf(ctx, tool)
	}
	fits, err := l.conversations(ctx, func(p *prompts.Prompt) bool {
		return p.Conversation == typed || !p.Exact && strings.HasPrefix(p.Conversation, typed)
	})
	switch {
	case err != nil:
		return "", err
	case slices.Contains(fits, typed):
		return typed, nil
	case len(fits) == 0:
		return "", errs.New(errs.ErrNotFound, "%s has no conversation %q", l.dir, typed)
	case len(fits) > 1:
		return "", errs.New(errs.ErrAmbiguous, "%q is ambiguous: it fits the conversations %s", typed, text.Some(fits))
	}
	return fits[0], nil
}

func (l *Log) conversations(ctx context.Context, fits func(*prompts.Prompt) bool) (found []string, err error) {
	err = l.workspace().ReadPrompts(ctx, func(r meta.Records, dir ulid.ULID) {
		for p := range prompts.Of(r, dir) {
			if fits(&p) && !slices.Contains(found, p.Conversation) {
				found = append(found, p.Conversation)
			}
		}
	})
	return found, err
}

func (l *Log) callerOf(ctx context.Context, tool string) (string, error) {
	caller, err := l.asker(func(call running) bool { return strings.HasSuffix(call.Tool, tool) })
	if !errors.Is(err, errs.ErrNotFound) {
		return caller, err
	}
	all, err := l.conversations(ctx, func(*prompts.Prompt) bool { return true })
	if len(all) > 1 {
		return "", errs.New(errs.ErrAmbiguous, "no hook has seen this call, so it could be from any of the conversations %s", text.Some(all))
	}
	return cmp.Or(all...), err
}

// asker returns the conversation of the open call that asks for it. A call that the user has refused stays open. So one
// that has only just begun outweighs any that began before its prompt was sent.
func (l *Log) asker(fits func(running) bool) (string, error) {
	const justNow = 5 * time.Second
	calls := slices.DeleteFunc(l.readState().Running, func(call running) bool { return !call.AsksWho || call.Past || !fits(call) })
	if len(calls) == 0 {
		return "", errs.New(errs.ErrNotFound, "no hook has seen an agent run this command in %s, so its conversation is not known", text.Name(l.dir))
	}
	latest := calls[len(calls)-1]
	asking := []string{latest.Conversation}
	for _, call := range calls {
		isStale := time.Since(latest.Began) < justNow && call.Began.Before(ulid.Time(latest.Turn.Time()))
		if !isStale && !slices.Contains(asking, call.Conversation) {
			asking = append(asking, call.Conversation)
		}
	}
	if len(asking) > 1 {
		slices.Sort(asking)
		return "", errs.New(errs.ErrAmbiguous, "several conversations are running such a command at once: %s", text.Some(asking))
	}
	return latest.Conversation, nil
}

// runningIn returns a turn's calls that have begun and not ended, while that turn is its conversation's last.
func (l *Log) runningIn(t Turn) []running {
	return slices.DeleteFunc(l.readState().Running, func(call running) bool {
		isTurns := call.Conversation == t.Conversation && call.Outlived == t.later
		return !isTurns || call.Past
	})
}

// Unended returns the titles of a turn's calls that may still be changing things.
func (l front) Unended(t Turn) (titles []string) {
	for _, call := range l.runningIn(t) {
		if call.MayWrite() {
			titles = append(titles, string(call.Subject))
		}
	}
	return titles
}
