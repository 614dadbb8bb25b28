package gitcheckout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/base/errs"
)

// ignored asks git what it ignores, not what it sees: a file that appears after
// the answer is then saved, not missed.
func ignored(ctx context.Context, dir string) ([]string, error) {
	cmd := exec.CommandContext(ctx, "git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.untrackedCache=false",
		"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), misleads)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		reason, _, _ := strings.Cut(strings.TrimPrefix(string(exit.Stderr), "fatal: "), "\n")
		return nil, errs.New(errs.ErrInvalid, "the %s handler needs a git checkout, and git says: %s", Name, reason)
	}
	if err != nil {
		return nil, fmt.Errorf("ask git what it ignores: %w", errors.Join(ctx.Err(), err))
	}

	listed := strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
	slices.Sort(listed)
	var paths []string
	for i, path := range listed {
		// A folder that no rule matches is listed too if all in it is ignored,
		// and then with its content. A new file there would be seen.
		folder, isFolder := strings.CutSuffix(path, "/")
		if !isFolder || i+1 == len(listed) || !strings.HasPrefix(listed[i+1], path) {
			paths = append(paths, folder)
		}
	}
	return paths, nil
}

// misleads reports whether an environment variable would point git to another
// repository, as those set inside a git hook do. The variables that find the user's own
// settings are kept.
func misleads(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return strings.HasPrefix(name, "GIT_") && !strings.HasPrefix(name, "GIT_CONFIG_") && name != "GIT_EXEC_PATH"
}
