package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/hooks"
	"github.com/ckpt/ckpt/internal/base/text"
	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/workspace/agents"
)

// checkAgents sends a turn through each hook line that is installed. The first line that works also gets the
// turn that wrecks every aspect. If none works, that turn goes straight to this binary.
func (v *visit) checkAgents(ctx context.Context) {
	var working []hooks.Rehearsal
	foundAny := false
	for _, a := range agents.All {
		if a.InstalledAs == "" {
			rehearsals, found := v.checkAgent(ctx, a)
			working = append(working, rehearsals...)
			foundAny = foundAny || found
		}
	}
	if !foundAny {
		v.Report(Finding{Check: "hooks", State: Note, Detail: "no coding agent was found, so no turns are recorded", Remedy: "once you have one, run: ckpt hook install"})
	}
	working = append(working, hooks.Program{Binary: v.Binary, Store: v.scratchStore()}.Rehearsal(agents.All[0]))
	t, err := v.tryTurn(ctx, working[0], allAspects)
	if err != nil {
		v.fail(ctx, "a turn", err, reportABug)
		return
	}
	v.reportAspects(ctx, t)
}

// checkAgent checks an agent's hooks for the user and for the directory, and returns those that work. found says that there is a sign of the agent.
func (v *visit) checkAgent(ctx context.Context, a agents.Agent) (working []hooks.Rehearsal, found bool) {
	hasHooks := false
	usersFile := hooks.UserFile(a, v.Home)
	for _, place := range []struct{ whose, settings, install string }{
		{"your hooks", usersFile, "ckpt hook install " + a.Name + " --user"},
		{"the project's hooks", slash.Join(v.Dir, a.ProjectFile), "ckpt hook install " + a.Name},
	} {
		installed, err := hooks.Installed(a, place.settings)
		if err != nil {
			v.fail(ctx, a.Title, errors.New("a file of its settings cannot be read"), "mend the file; 'ckpt hook status "+a.Name+"' names it")
			return working, true
		}
		if !installed {
			continue
		}
		hasHooks = true
		checkup := hooks.Checkup{Agent: a, Store: v.Store, Dir: v.Dir, Home: v.Home, Settings: place.settings}
		if fault, remedy := checkup.Fault(); fault != "" {
			v.fail(ctx, a.Title, errors.New(fault), remedy)
			continue
		}
		if theirs := hooks.VersionOf(checkup.Binary()); theirs != "" && theirs != hooks.VersionOf(v.Binary) {
			v.fail(ctx, a.Title, fmt.Errorf("its hooks run another version of ckpt, %s", text.Line(theirs)), "run: "+place.install)
			continue
		}
		if place.settings != usersFile && !v.isOwn(checkup.Binary()) { // a project's settings may have come from anyone
			v.Report(Finding{Check: a.Title, State: Note, Detail: "the project's hooks were not tried, since they run another ckpt", Remedy: "run: " + place.install})
			continue
		}
		rehearsal, err := v.tryLine(ctx, checkup)
		if err != nil {
			v.fail(ctx, a.Title, err, "run: "+place.install+"; if that does not help, report this output as a bug")
			continue
		}
		v.pass(a.Title, "a turn through %s was recorded, reverted and brought back%s", place.whose, v.firing(a))
		working = append(working, rehearsal)
	}
	found = hasHooks || hooks.Found(a, v.Home)
	if found && !hasHooks {
		v.Report(Finding{Check: a.Title, State: Note, Detail: "it is on this machine, and has no hooks, so its turns are not recorded", Remedy: "run: ckpt hook install"})
	}
	return working, found
}

// isOwn reports whether a binary is this one, or the store's copy.
func (v *visit) isOwn(binary string) bool {
	own, _ := os.Stat(v.Binary)
	other, _ := os.Stat(binary)
	return os.SameFile(own, other) || slash.Dir(binary) == layout.Store(v.Store).Binaries()
}

func (v *visit) tryLine(ctx context.Context, checkup hooks.Checkup) (hooks.Rehearsal, error) {
	v.private[checkup.Binary()] = "CKPT"
	rehearsal, err := checkup.Rehearsal(v.scratchStore())
	if err != nil {
		return rehearsal, err
	}
	t, err := v.tryTurn(ctx, rehearsal, []aspect{files})
	if err != nil {
		return rehearsal, err
	}
	return rehearsal, wrongPaths(t.wrong)
}

// firing says if the agent itself has never called its hooks, which no rehearsal can show.
func (v *visit) firing(a agents.Agent) string {
	if !hooks.ActivityOf(v.Store, a.Name, "").LastFired.IsZero() {
		return ""
	}
	return "; the agent itself has not called them yet" + strings.TrimSuffix("; "+a.Trust, "; ")
}
