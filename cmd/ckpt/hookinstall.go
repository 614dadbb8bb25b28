package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/workspace/agents"
	"github.com/ckpt/ckpt/internal/worktree/watch"
)

const hintUntried = "these hooks follow the agent's documentation, and have not been tried against the program itself; check them with 'ckpt hook status'"

func (a *app) installHook(ctx context.Context, agent agents.Agent, res *hookJSON) error {
	if a.Dir == "" {
		if err := a.installForUser(agent, res); err != nil {
			return err
		}
		a.reportInstalled(agent, res)
		a.say(`the skill for "undo that" in the chat is in %s`, text.Name(res.Skill))
		a.protectStore()
		return nil
	}
	program, err := a.program()
	if err != nil {
		return err
	}
	had := a.hasProjectHooks(agent) // Install reports a file that cannot be read
	res.Changed, err = hooks.Install(agent, res.Settings, program)
	if err != nil {
		return err
	}
	// After the settings are written, so that a rollback to it keeps them.
	saved, err := a.workspace.SaveUnattended(ctx, fsdir.CreateOptions{Message: "hooks installed for " + agent.Name, IfChanged: true})
	cp := saved.CreateResult
	if saved.Pruned != "" {
		a.warn(saved.Pruned)
	}
	a.reportRecovered(cp.Recovered)
	a.warn(cp.Warnings...)
	if errors.Is(err, fsdir.ErrTooLarge) && !had {
		_, undoErr := hooks.Uninstall(agent, res.Settings)
		return withHint(errors.Join(err, undoErr), "no hooks were installed; go to a project's folder, leave more out with .ckptignore, or use --user")
	}
	res.Installed = true
	a.reportInstalled(agent, res)
	a.say("a project's hooks do not fire %s; with --user they do", agent.ProjectLimits)
	a.protectStore()
	if err != nil {
		return err
	}
	a.reportCreated(cp)
	return nil
}

func (a *app) reportInstalled(agent agents.Agent, res *hookJSON) {
	a.say("the hooks %s in %s", pick(res.Changed, "are now", "were already"), text.Name(res.Settings))
	for _, line := range a.leftToDo(agent, res) {
		a.say("%s", line)
	}
}

// leftToDo returns what the user must still do before an agent runs the hooks that have been installed.
// If the agent is known to run no hook with these settings, the command ends as only partly done.
func (a *app) leftToDo(agent agents.Agent, res *hookJSON) (lines []string) {
	home, _ := os.UserHomeDir() // without which there are no settings of the user's to read
	checkup := hooks.Checkup{Agent: agent, Dir: a.Dir, Home: home, Settings: res.Settings}
	if block, isBlocked := checkup.Block(); isBlocked {
		a.partial = true
		res.Trouble = block.String()
		lines = append(lines, "the hooks will not run yet, since "+res.Trouble+"; "+block.Remedy)
	}
	if agent.Trust != "" {
		lines = append(lines, agent.Trust)
	}
	if agent.Untried {
		lines = append(lines, agent.Title+": "+hintUntried)
	}
	return lines
}

// installForUser adds the hooks to res.Settings, and then the skill.
func (a *app) installForUser(agent agents.Agent, res *hookJSON) error {
	program, err := a.program()
	if err != nil {
		return err
	}
	res.Changed, err = hooks.Install(agent, res.Settings, program)
	if err != nil {
		return err
	}
	res.Installed = true
	home, _ := os.UserHomeDir() // which res.Settings came from
	skill := hooks.SkillFile(agent, home)
	changed, err := hooks.InstallSkill(skill, program)
	if err != nil {
		return fmt.Errorf("the hooks are in %s, but the skill could not be added: %w", text.Name(res.Settings), err)
	}
	res.Skill = skill
	res.Changed = res.Changed || changed
	return nil
}

// installEverywhere goes on after an agent whose settings cannot be changed.
func (a *app) installEverywhere(context.Context, bool) error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	// All are looked for first, since one may be found by what is installed for another.
	found := slices.DeleteFunc(slices.Clone(agents.All), func(agent agents.Agent) bool { return !hooks.Found(agent, home) })
	if len(found) == 0 {
		return withHint(errs.New(errs.ErrNotFound, "no coding agent was found on this machine, so nothing was installed"),
			"to install for an agent anyway: ckpt hook install AGENT --user; the agents: "+agentNames())
	}
	var all []hookJSON
	var failed, skills, toDo []string
	for _, agent := range found {
		res := hookJSON{Agent: agent.Name, Settings: hooks.UserFile(agent, home)}
		if err := a.installForUser(agent, &res); err != nil {
			res.Trouble = err.Error()
			failed = append(failed, agent.Title)
			a.say("%s: %v", agent.Title, err)
		} else {
			skills = append(skills, res.Skill)
			a.say("%s: the hooks %s in %s", agent.Title, pick(res.Changed, "are now", "were already"), text.Name(res.Settings))
		}
		if res.Installed {
			toDo = append(toDo, a.leftToDo(agent, &res)...)
		}
		all = append(all, res)
	}
	if len(skills) > 0 {
		slices.Sort(skills)
		a.say(`the skill for "undo that" in the chat is in %s`, text.Some(slices.Compact(skills)))
		a.protectStore()
		a.say("left to do:")
		for _, line := range append([]string{"restart any agent that is running"}, toDo...) {
			a.say("  %s", line)
		}
		a.say("  after a prompt, check that the hooks fire: ckpt hook status%s", a.storeFlagAgain())
	}
	return cmp.Or(result(a, all, func() {}), failureFor("the installation", failed))
}

func failureFor(what string, titles []string) error {
	if len(titles) == 0 {
		return nil
	}
	return fmt.Errorf("%s is not complete for %s", what, strings.Join(titles, ", "))
}

func (a *app) uninstallHook(ctx context.Context, agent agents.Agent, res *hookJSON) (err error) {
	res.Changed, err = hooks.Uninstall(agent, res.Settings)
	if err != nil {
		return err
	}
	a.say("%s %s", pick(res.Changed, "removed the hooks from", "there were no hooks in"), text.Name(res.Settings))
	for _, other := range agents.All {
		if res.Changed && other.Name != agent.Name && other.ProjectFile == agent.ProjectFile {
			a.say("%s shared those hooks, and has lost them too", other.Title)
		}
	}
	a.endWatchers(ctx)
	a.unprotectStore(ctx)
	if a.Dir != "" {
		return nil
	}
	return a.uninstallSkill(agent)
}

// endWatchers ends those that hooks have started. Any hooks that are left start theirs again.
func (a *app) endWatchers(ctx context.Context) {
	dirs, _ := a.store.Dirs(ctx) // no hook can be using a store that cannot be read
	for _, dir := range dirs {
		if watch.End(layout.Store(a.store.Path()), dir.Dir) {
			a.say("ended the watcher of %s", text.Name(dir.Dir))
		}
	}
}

// uninstallSkill leaves one that another agent with hooks shares.
func (a *app) uninstallSkill(agent agents.Agent) error {
	home, _ := os.UserHomeDir() // which the settings came from
	skill := hooks.SkillFile(agent, home)
	for _, other := range agents.All {
		if installed, _ := hooks.Installed(other, hooks.UserFile(other, home)); installed && hooks.SkillFile(other, home) == skill {
			return nil
		}
	}
	removed, err := hooks.UninstallSkill(skill)
	if removed {
		a.say("removed the skill %s", text.Name(skill))
	}
	return err
}

func (a *app) uninstallEverywhere(ctx context.Context, _ bool) error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	all := []hookJSON{}
	var failed []string
	for _, agent := range agents.All {
		res := hookJSON{Agent: agent.Name, Settings: hooks.UserFile(agent, home)}
		res.Changed, err = hooks.Uninstall(agent, res.Settings)
		if res.Changed {
			a.say("%s: removed the hooks from %s", agent.Title, text.Name(res.Settings))
		}
		if err := cmp.Or(err, a.uninstallSkill(agent)); err != nil {
			res.Trouble = err.Error()
			failed = append(failed, agent.Title)
			a.say("%s: %v", agent.Title, err)
		}
		if res.Changed || res.Trouble != "" {
			all = append(all, res)
		}
	}
	if len(all) == 0 {
		a.say("there were no hooks in your own settings")
	}
	a.endWatchers(ctx)
	a.unprotectStore(ctx)
	if a.locateBy(ctx, a.workspaces().Project) == nil {
		for _, agent := range a.projectHooks() {
			a.say("this project still has hooks of its own; to remove them: ckpt hook uninstall %s", agent.Name)
		}
	}
	return cmp.Or(result(a, all, func() {}), failureFor("the removal", failed))
}
