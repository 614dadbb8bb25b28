package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/base/text"
)

type hookJSON struct {
	Agent     string `json:"agent"`
	Settings  string `json:"settings"`
	Installed bool   `json:"installed"`
	Changed   bool   `json:"changed,omitempty"`
	hooks.Activity
}

func (a *app) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Have a coding agent make checkpoints as it works",
		Long: `Have Claude Code, Gemini CLI or Codex CLI make a checkpoint around each prompt and
each tool that can write, shell commands included. A hook never blocks the agent.`,
		Example: `  ckpt hook install claude
  ckpt diff @prompt        # what the agent did since your last prompt
  ckpt rollback @prompt    # take all of that back`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.hookSettingsCommand("install", "Add the hooks to an agent's settings", a.installHook),
		a.hookSettingsCommand("uninstall", "Take the hooks out of an agent's settings", a.uninstallHook),
		a.hookSettingsCommand("status", "Say whether the hooks are installed, when they last fired, and their last error", a.hookStatus),
	)
	for _, agent := range hooks.Agents {
		cmd.AddCommand(a.hookEventCommand(agent))
	}
	return cmd
}

// hookSettingsCommand runs do on an agent's settings. a.Dir is empty for the user's own.
func (a *app) hookSettingsCommand(name, short string, do func(context.Context, hooks.Agent, *hookJSON) error) *cobra.Command {
	var user bool
	cmd := &cobra.Command{
		Use:     name + " claude|gemini|codex",
		Short:   short,
		Example: fmt.Sprintf("  ckpt hook %s claude\n  ckpt hook %[1]s codex --user", name),
		Args:    cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: a.onStore(func(ctx context.Context, args []string) (err error) {
			agent, _ := hooks.Find(args[0])
			res := hookJSON{Agent: agent.Name}
			res.Settings, err = a.settingsFile(ctx, agent, user)
			if err != nil {
				return err
			}
			if err := do(ctx, agent, &res); err != nil {
				return err
			}
			return result(a, res, func() {})
		}),
	}
	for _, agent := range hooks.Agents {
		cmd.ValidArgs = append(cmd.ValidArgs, agent.Name)
	}
	cmd.Flags().BoolVar(&user, "user", false, "use your own settings, for every project, and not this project's")
	return cmd
}

func (a *app) settingsFile(ctx context.Context, agent hooks.Agent, user bool) (string, error) {
	if user {
		home, err := os.UserHomeDir()
		return filepath.Join(home, agent.UserFile), err
	}
	if err := a.locate(ctx); err != nil {
		return "", err
	}
	a.nameDir()
	return filepath.Join(a.Dir, agent.ProjectFile), nil
}

func (a *app) installHook(ctx context.Context, agent hooks.Agent, res *hookJSON) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	had, _ := hooks.Installed(res.Settings) // Install reports a file that cannot be read
	res.Changed, err = agent.Install(res.Settings, binary, a.store.Path())
	if err != nil {
		return err
	}
	var cp fsdir.CreateResult
	if a.Dir != "" {
		// After the settings are written, so that a rollback to it keeps them.
		cp, err = a.workspace.Create(ctx, fsdir.CreateOptions{Message: "hooks installed for " + agent.Name, IfChanged: true})
		a.reportRecovered(cp.Recovered)
		a.warn(cp.Warnings...)
	}
	if errors.Is(err, fsdir.ErrTooLarge) && !had {
		_, undoErr := hooks.Uninstall(res.Settings)
		return withHint(errors.Join(err, undoErr), "no hooks were installed; go to a project's folder, leave more out with .ckptignore, or use --user")
	}
	res.Installed = true
	a.say("the hooks %s in %s", pick(res.Changed, "are now", "were already"), text.Name(res.Settings))
	if agent.Trust != "" {
		a.say("%s", agent.Trust)
	}
	if err != nil {
		return err
	}
	if a.Dir != "" {
		a.reportCreated(cp)
	}
	return nil
}

func (a *app) uninstallHook(_ context.Context, _ hooks.Agent, res *hookJSON) (err error) {
	res.Changed, err = hooks.Uninstall(res.Settings)
	if err != nil {
		return err
	}
	a.say("%s %s", pick(res.Changed, "removed the hooks from", "there were no hooks in"), text.Name(res.Settings))
	return nil
}

func (a *app) hookStatus(ctx context.Context, agent hooks.Agent, res *hookJSON) (err error) {
	res.Activity = hooks.ActivityOf(a.store, agent.Name, a.Dir)
	res.Installed, err = hooks.Installed(res.Settings)
	if err != nil {
		return err
	}
	// The user's own hooks serve this project too.
	if own, err := a.settingsFile(ctx, agent, true); err == nil && !res.Installed {
		if installed, _ := hooks.Installed(own); installed {
			res.Settings = own
			res.Installed = true
		}
	}
	if a.json {
		return nil
	}
	when := func(t time.Time) string {
		return pick(t.IsZero(), "never", fmt.Sprintf("%s, %s ago", t.Local().Format(time.DateTime), text.Age(time.Since(t))))
	}
	a.print("%s in %s", pick(res.Installed, "installed", "not installed"), text.Name(res.Settings))
	a.print("last fired: %s", when(res.LastFired))
	a.print("last error: %s", pick(res.LastError == "", "none", when(res.LastErrorAt)+": "+res.LastError))
	return nil
}

// watchHooks returns a function that warns of the directory's hooks that have
// gone since this call.
func (a *app) watchHooks() (check func()) {
	missing := func(agent hooks.Agent) bool {
		installed, _ := hooks.Installed(filepath.Join(a.Dir, agent.ProjectFile))
		return !installed
	}
	had := slices.DeleteFunc(slices.Clone(hooks.Agents), missing)
	return func() {
		for _, agent := range had {
			if missing(agent) {
				a.warn(fmt.Sprintf("this removed ckpt's hooks from %s; to put them back: ckpt hook install %s%s", agent.ProjectFile, agent.Name, a.repeatedFlags()))
			}
		}
	}
}
