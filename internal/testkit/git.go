package testkit

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Git runs git in the directory, without the user's or the machine's settings,
// and returns what it printed.
func (d Dir) Git(args ...string) string {
	if args[0] == "push" { // whose receiving side gets none of the settings below, and would start maintenance in the background
		args = append([]string{"push", "--receive-pack=git -c receive.autogc=false receive-pack"}, args[1:]...)
	}
	cmd := exec.Command(Need(d.T, "git"), append([]string{
		"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main",
		"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "init.defaultRefFormat=files",
	}, args...)...)
	cmd.Dir = d.Path
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.At(".."), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	require.NoError(d.T, err, "%s", out)
	return string(out)
}

// hasRefsMigrate goes by a command that came in git 2.46, one release after the reftable format.
var hasRefsMigrate = sync.OnceValue(func() bool {
	commands, _ := exec.Command("git", "--list-cmds=builtins").Output()
	return strings.Contains(string(commands), "\nrefs\n")
})

// NeedReftable skips a test if the git on the PATH is too old for the reftable format. Where the
// variable CI is set, it fails the test instead.
func NeedReftable(t testing.TB) {
	if hasRefsMigrate() {
		return
	}
	Need(t, "git")
	const reason = "this test needs git 2.46 or later on the PATH"
	require.Empty(t, os.Getenv("CI"), reason)
	t.Skip(reason)
}
