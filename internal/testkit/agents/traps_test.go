package agents

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCallThatCleansProjectHooksAwaySaysSo(t *testing.T) {
	forEach(t, []agent{claude, gemini}, func(s *session) {
		s.ckpt("hook", "install", s.name)
		if s.name == "claude" { // the only form in which it shows a warning headless
			s.first = append([]string{"--output-format=stream-json", "--verbose"}, s.first...)
		}
		assert.Contains(s.t, s.ask("first wish", s.shell("git clean -fdx")).shown, "ckpt's hooks are gone from")
	})
}

func TestAFailedPatchMakesNoLaterStepOverlap(t *testing.T) {
	forEach(t, []agent{codex}, func(s *session) {
		s.ckpt("hook", "install")
		s.ask("first wish", patch("*** Update File: src/main.go\n@@\n-no such line\n+another"), s.shell("rm -r data"))
		steps := s.ckpt("list").stdout
		assert.Contains(s.t, steps, "Bash: rm -r data")
		assert.NotContains(s.t, steps, "overlapping")
	})
}

func TestAnAgentInTheHomeDirectorySavesNothing(t *testing.T) {
	forEach(t, []agent{claude, pi}, func(s *session) {
		s.ckpt("hook", "install")
		s.cwd = s.home.Path
		s.ask("first wish", s.shell("touch made"))
		assert.True(s.t, s.home.Exists("made"))
		assert.JSONEq(s.t, "[]", s.ckpt("dirs", "--json").stdout)
		assert.Regexp(s.t, s.name+` .*it is the home directory`, s.ckpt("hook", "status", "--user").stdout)
	})
}

// releasedLine is what format 1's program installed, less its warning.
const releasedLine = `: ckpt-hook; ckpt hook %s --store %s 2>/dev/null || { cat >/dev/null; printf '%%s\n' '{}'; }`

func TestReleasedHookLinesKeepWorking(t *testing.T) {
	usual := []string{"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"}
	released := map[string]struct {
		file   string
		events []string
	}{
		"claude": {".claude/settings.local.json", append(usual, "PostToolUseFailure")},
		"gemini": {".gemini/settings.json", []string{"BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"}},
		"codex":  {".codex/hooks.json", usual},
	}
	forEach(t, []agent{claude, gemini, codex}, func(s *session) {
		hooks := make(object)
		for _, event := range released[s.name].events {
			hooks[event] = []object{{"hooks": []object{{"type": "command", "command": fmt.Sprintf(releasedLine, s.name, s.home.At(".local/state/ckpt"))}}}}
		}
		s.project.Write(released[s.name].file, encode(object{"hooks": hooks}))
		before := s.work()
		s.ask("first wish", s.damage()...)
		s.requireDamage()
		s.ckpt("rollback", "@prompt")
		assert.Equal(s.t, before, s.work())
	})
}
