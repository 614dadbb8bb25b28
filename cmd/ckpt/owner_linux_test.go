package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
)

// newSudoHarnesses returns root and nobody, both in nobody's directory, and with
// a store that is yet to be made deep in nobody's home.
func newSudoHarnesses(t *testing.T) (root, user *harness) {
	if os.Geteuid() != 0 {
		t.Skip("it runs commands as two users, which needs root")
	}
	root = newShellHarness(t)
	root.putStoreOn(root.homeDir().Sub(".local/state"))
	require.NoError(t, os.Chmod(root.dir.At("../.."), 0o755))
	root.dir.Write("a", "first")
	for _, path := range []string{"..", "../home", "../tmp", ".", "a"} {
		require.NoError(t, os.Chown(root.dir.At(path), testkit.Nobody, testkit.Nobody))
	}
	self, err := os.Executable()
	require.NoError(t, err)
	user = root.within(t)
	user.program = root.dir.At("../ckpt")
	runTool(t, "install", "-m", "755", self, user.program)
	user.attr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: testkit.Nobody, Gid: testkit.Nobody}}
	return root, user
}

func (h *harness) requireHomeIsNobodys(after string) {
	h.t.Helper()
	var others []string
	err := filepath.Walk(h.homeDir().Path, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if st := info.Sys().(*syscall.Stat_t); st.Uid != testkit.Nobody || st.Gid != testkit.Nobody {
			others = append(others, path)
		}
		return nil
	})
	require.NoError(h.t, err)
	require.Empty(h.t, others, "after %s", after)
}

func TestAllThatRootMakesInAUsersStoreIsThatUsers(t *testing.T) {
	t.Parallel()
	root, user := newSudoHarnesses(t)
	sudo := func(args ...string) {
		root.exits(0, args...)
		root.requireHomeIsNobodys(strings.Join(args, " "))
	}
	sudo("create")
	root.dir.Write("a", "second")
	sudo("run", "--", "/bin/sh", "-c", "echo third > a")
	sudo("plan", "run", root.plan("steps:\n  - name: say\n    run: echo hello\n"))
	sudo("rollback", "1")
	sudo("tag", "green")
	remote := root.dir.At("../remote")
	sudo("push", remote)
	sudo("pull", remote)
	sudo("hook", "install", "claude", "--user")
	root.stdin = strings.NewReader(`{"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "go", "cwd": "` + root.dir.Path + `"}`)
	sudo("hook", "claude")
	root.stdin = nil
	root.store.Remove("reserve")
	root.store.Remove("locks")
	sudo("gc")
	root.store.Write("meta.db", "garbage")
	root.store.Write("format", "garbage")
	sudo("repair")
	watcher := root.startReady("watch")
	server := root.startServer()
	server.connect("") // it has taken its token once it answers
	for _, running := range []*served{watcher, server} {
		running.signal(syscall.SIGKILL) // so that its lock and its token stay
		running.wait()
	}
	root.requireHomeIsNobodys("watch and serve")
	for _, pattern := range []string{
		"packs/*", "cache/*", "logs/*/*", "hooks/*.lock", "hooks/*.state", "watch/*", "remotes/*", "token", "reserve",
		"damaged/*/meta.db", "locks/runs/*",
	} {
		require.NotEmpty(t, root.glob(root.store.At(pattern)), pattern)
	}

	for _, args := range slices.Concat(readingCommands, [][]string{{"create"}, {"rollback", "2"}, {"run", "--", "/bin/true"}, {"gc"}}) {
		user.exits(0, args...)
	}
	user.startReady("watch").stop()
	user.startServer().stop()
}
