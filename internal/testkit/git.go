package testkit

import (
	"os"
	"os/exec"

	"github.com/stretchr/testify/require"
)

// Git runs git in the directory, without the user's or the machine's settings,
// and returns what it printed.
func (d Dir) Git(args ...string) string {
	cmd := exec.Command("git", append([]string{
		"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main",
		"-c", "gc.auto=0", "-c", "maintenance.auto=false",
	}, args...)...)
	cmd.Dir = d.Path
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.At(".."), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	require.NoError(d.T, err, "%s", out)
	return string(out)
}
