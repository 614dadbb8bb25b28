package main

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode/utf16"

	agekeys "filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/s3test"
	"github.com/ckpt/ckpt/store"
	"github.com/ckpt/ckpt/store/remote"
)

func newS3Harness(t *testing.T, s *s3test.Server) *harness {
	h := newHarness(t)
	h.env = append(h.env, s.Env()...)
	return h
}

func TestRemotePushThatIsKilledIsFinishedByRunningItAgain(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"packs", "indexes", "checkpoints"} {
		s := s3test.New(t)
		from, to := newS3Harness(t, s), newS3Harness(t, s)
		from.dir.Write("large", testkit.Noise(1, 10<<20))
		id := from.create()

		reached, killed := make(chan struct{}), make(chan struct{})
		announce := sync.OnceFunc(func() { close(reached) })
		s.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/"+folder+"/") {
				announce()
				<-killed
				panic(http.ErrAbortHandler)
			}
			server.ServeHTTP(w, r)
		})
		push := from.start("push", s.Location())
		select {
		case <-reached:
		case <-push.ended:
		}
		push.signal(syscall.SIGKILL)
		require.Equal(t, -1, push.wait().code)
		close(killed)
		s.Intercept(nil)

		require.Equal(t, "[]\n", to.exits(0, "list", "--remote", s.Location(), "--json").stdout)
		to.exits(1, "pull", s.Location(), id)
		from.exits(0, "verify")
		again := decode[remote.PushResult](t, from.exits(0, "push", s.Location(), "--json"))
		require.Equal(t, folder == "checkpoints", again.Sent < 4<<10)
		require.Equal(t, id+"\n", to.exits(0, "pull", s.Location(), id).stdout)
		require.Equal(t, from.dir.Tree(), to.forked(id))
	}
}

func TestRemoteFailuresExitWith1AndSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := s3test.New(t)
	h := newS3Harness(t, s)
	h.dir.Write("file", "1")
	sound := h.create()
	h.exits(0, "push", s.Location())
	require.Contains(t, h.exits(1, "push", "s3://no-such-bucket").stderr, "has no bucket")
	require.NotContains(t, h.exits(1, "pull", "s3://no-such-bucket").stderr, "hint")

	wrong := h.within(t)
	wrong.env = append(slices.Clone(h.env), "AWS_ACCESS_KEY_ID=wrong")
	require.Contains(t, wrong.exits(1, "pull", s.Location()).stderr, "hint: check AWS_ACCESS_KEY_ID")

	damaged := h.create()
	h.exits(0, "push", s.Location())
	for _, name := range s.Files() {
		if strings.Contains(name, damaged) {
			s.Write(name, "damaged")
		}
	}
	out := h.exits(1, "list", "--remote", s.Location(), "--json")
	require.Equal(t, sound, decode[[]store.Checkpoint](t, out)[0].ID.String())
	require.Contains(t, out.stderr, "the remote is damaged: checkpoints/plain."+damaged)
	require.Contains(t, out.stderr, "hint: the local store is not damaged")
}

func TestRemoteKeyFilesWorkAsUsersSaveThem(t *testing.T) {
	t.Parallel()
	key, err := agekeys.GenerateX25519Identity()
	require.NoError(t, err)
	from, to := newHarness(t), newHarness(t)
	from.dir.Write("file", "1")
	id, at, file := from.create(), from.dir.At("../remote"), from.dir.At("../keys")

	pushed := from.exits(0, "push", at, "--recipient", key.Recipient().String())
	require.NotContains(t, pushed.stderr, "not encrypted")
	require.Contains(t, from.exits(1, "push", at).stderr, "hint: encrypt this push too")
	require.Contains(t, to.exits(1, "pull", at).stderr, "--identity FILE")
	require.NotContains(t, to.exits(2, "pull", at, "--identity", key.String()).stderr, key.String())

	for _, save := range []func(string) string{
		func(line string) string { return "# created: today\n" + line + "\n" },
		func(line string) string { return "\ufeff# a comment\r\n\r\n  " + line + " \r\n\r\n" },
		func(line string) string { return "# an old Mac's\r" + line + "\r" },
		func(line string) (utf16LE string) {
			for _, unit := range utf16.Encode([]rune("\ufeff" + line + "\r\n")) {
				utf16LE += string([]byte{byte(unit), byte(unit >> 8)})
			}
			return utf16LE
		},
	} {
		from.dir.Write("../keys", save(key.Recipient().String()))
		require.Contains(t, from.exits(0, "push", at, "--recipient", file).stderr, "0 new: 0 B sent")
		from.dir.Write("../keys", save(key.String()))
		require.Contains(t, from.exits(0, "push", at, "--identity", file).stderr, "0 new: 0 B sent")
		require.Equal(t, id+"\n", to.exits(0, "pull", at, "--identity", file).stdout)
	}

	const sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA me@host"
	from.dir.Write("../id_ed25519.pub", sshKey+"\n")
	for _, given := range []string{sshKey, from.dir.At("../id_ed25519.pub")} {
		require.Regexp(t, "is an SSH key.*must stay private.*age-keygen -o", from.exits(1, "push", at, "--recipient", given).stderr)
	}

	other, err := agekeys.GenerateX25519Identity()
	require.NoError(t, err)
	from.create()
	from.exits(0, "push", at, "--recipient", other.Recipient().String())
	require.Contains(t, to.exits(0, "list", "--remote", at, "--identity", file).stderr, "passed over 1 checkpoint encrypted to other keys")
}

func TestAPushAndAnExportNameTheBareRepositoryThatTheyLack(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.dir.Git("init", "--bare", "mirror.git")
	h.create()
	require.Contains(t, h.exits(0, "export", "@", "-o", "../x.tar").stderr, "mirror.git")
	require.Contains(t, h.exits(0, "push", "../remote").stderr, "mirror.git")
	require.NotContains(t, h.exits(0, "push", "../remote", "--git").stderr, "mirror.git")
}
