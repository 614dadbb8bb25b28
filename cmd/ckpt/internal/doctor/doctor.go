// Package doctor proves ckpt's promises on the machine that it runs on. It has the real binary work on scratch
// projects and a scratch store, and only reads the user's own store and settings.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ckpt/ckpt/internal/platform/slash"
)

// State is how a check came out.
type State string

// A Note is something that was not tried, or that the user may want to change.
const (
	OK     State = "ok"
	Note   State = "note"
	Failed State = "failed"
)

// Finding is the result of one check. Its words have no path of the user's, and nothing from a checkpoint.
type Finding struct {
	Check  string `json:"check"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Machine is where the checks run. Its paths are absolute.
type Machine struct {
	// Binary is this ckpt. Store need not exist.
	Binary, Store string
	Dir, Home     string
	// Report gets each finding as soon as it is made.
	Report func(Finding)
}

const reportABug = "report this output as a bug, and do not rely on ckpt on this disk"

// Check runs every check, and removes all that it has made. It returns an error only if ctx has ended.
func (m Machine) Check(ctx context.Context) error {
	v := &visit{Machine: m, private: map[string]string{
		m.Binary: "CKPT", m.Store: "STORE", m.Dir: "DIRECTORY", m.Home: "HOME", os.TempDir(): "TMPDIR",
	}}
	v.checkStore(ctx)
	v.checkSpace(ctx)
	if err := v.makeScratch(); err != nil {
		v.fail(ctx, "scratch project", err, "make the directory, the folder above it or $TMPDIR writable, and free some space there")
	} else {
		v.checkAgents(ctx)
		v.checkKilledRollback(ctx)
	}
	if err := v.removeScratch(context.WithoutCancel(ctx)); err != nil {
		v.fail(context.WithoutCancel(ctx), "clean-up", err, "remove the folders named "+scratchPattern+" in $TMPDIR, and in or beside the directory")
	}
	return ctx.Err()
}

// visit is one run of the checks.
type visit struct {
	Machine
	scratch
	// private has a general name for each path that tells something of the user.
	private map[string]string
}

func (v *visit) pass(check, format string, args ...any) {
	v.Report(Finding{Check: check, State: OK, Detail: fmt.Sprintf(format, args...)})
}

// fail reports nothing once ctx has ended, since the failure is then the interruption's doing.
func (v *visit) fail(ctx context.Context, check string, err error, remedy string) {
	const lag = 100 * time.Millisecond // since Ctrl-C may end a child process just before it ends ctx
	select {
	case <-ctx.Done():
	case <-time.After(lag):
		v.Report(Finding{Check: check, State: Failed, Detail: v.withoutPaths(err.Error()), Remedy: remedy})
	}
}

var absolutePath = regexp.MustCompile(`(^|[\s'"(])(?:[A-Za-z]:)?[/\\][^\s'":]+`)

// withoutPaths puts general names in place of the private paths in a message, and makes it one line.
func (v *visit) withoutPaths(message string) string {
	longestFirst := slices.SortedFunc(maps.Keys(v.private), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, path := range longestFirst {
		if path != "" && !slash.IsRoot(path) {
			message = strings.NewReplacer(slash.Of(path), v.private[path], slash.Native(path), v.private[path]).Replace(message)
		}
	}
	return strings.Join(strings.Fields(absolutePath.ReplaceAllString(message, "${1}PATH")), " ")
}
