package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/doctor"
	"github.com/ckpt/ckpt/internal/storage/layout"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/migrations"
)

// newDoctorsHarness has a temporary folder of its own.
func newDoctorsHarness(t *testing.T) *harness {
	h := newHarness(t)
	h.dir.Mkdir("../tmp")
	h.env = append(h.env, "TMPDIR="+h.dir.At("../tmp"), "TEMP="+h.dir.At("../tmp"))
	return h
}

// doctor returns the findings by their checks. The run must leave nothing behind, and tell nothing private.
func (h *harness) doctor(code int) map[string]doctor.Finding {
	h.t.Helper()
	before := h.dir.Tree()
	out := h.exits(code, "doctor", "--json")
	require.Equal(h.t, before, h.dir.Tree())
	require.Empty(h.t, append(h.glob(h.dir.At("../ckpt-doctor-*")), h.glob(h.dir.At("../tmp/*"))...))
	require.NotContains(h.t, out.stdout+out.stderr, filepath.Base(filepath.Dir(filepath.Dir(h.dir.Path))))
	require.NotRegexp(h.t, `private($|[^ ]| name| prompt)`, out.stdout+out.stderr)

	found := make(map[string]doctor.Finding)
	for _, f := range decode[doctorJSON](h.t, out).Findings {
		found[f.Check] = f
		if f.State == doctor.Failed {
			require.NotEmpty(h.t, f.Remedy, f.Check)
		}
	}
	return found
}

func TestDoctorProvesThePromisesAndMakesNoStore(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	found := h.doctor(0)
	for check := range strings.SplitSeq("the store,free space,files,modes,hard links,letter case,a large file,a killed rollback", ",") {
		assert.Equal(t, doctor.OK, found[check].State, check)
	}
	assert.Equal(t, pick(testkit.OnWindows, "note", "ok"), string(found["symlinks"].State))
	assert.NoDirExists(t, h.store.Path)
	assert.Len(t, h.homeDir().Tree(), 1)
}

func TestDoctorReportsTheStoresHealth(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		code  int
		spoil func(*harness)
	}{
		"ok      the store: it is sound, with 1 checkpoint": {0, func(*harness) {}},
		"note    the store: not checked, since it has the older format 2": {0, func(h *harness) {
			require.NoError(h.t, layout.Store(h.store.Path).WriteFormat(2))
		}},
		"install a newer ckpt": {1, func(h *harness) {
			require.NoError(h.t, layout.Store(h.store.Path).WriteFormat(migrations.Current()+1))
		}},
		"it is damaged, and 1 checkpoint cannot be restored whole\n        'ckpt verify --data'": {1, func(h *harness) { h.store.Remove("packs") }},
		"it is damaged": {1, func(h *harness) {
			pack := filepath.ToSlash(h.glob(h.store.At("packs/*.pack"))[0])
			content, err := os.ReadFile(pack)
			require.NoError(h.t, err)
			require.NoError(h.t, os.Remove(pack))
			require.NoError(h.t, os.WriteFile(pack, bytes.Replace(content, []byte("text"), []byte("rust"), 1), 0o600))
		}},
		"it is damaged\n": {1, func(h *harness) { h.store.Write("meta.db", "junk") }},
		"its folder has other files": {1, func(h *harness) {
			h.store.Remove(".")
			h.store.Write("notes", "")
		}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			h := newDoctorsHarness(t)
			h.withoutRaceDetector()
			h.dir.Write("secret", "text")
			h.create()
			c.spoil(h)
			out := h.exits(c.code, "doctor")
			assert.Contains(t, out.stdout, want)
			assert.NotContains(t, out.stdout+out.stderr, "secret")
		})
	}
}

func TestDoctorRefusesADirectoryThatIsMissing(t *testing.T) {
	t.Parallel()
	assert.Contains(t, newHarness(t).exits(1, "doctor", "--dir", "missing").stderr, "does not exist")
}

func TestDoctorFailsIfAnyPartOfTheStoreCannotBeWritten(t *testing.T) {
	t.Parallel()
	if !testkit.Unprivileged(t) {
		return
	}
	h := newDoctorsHarness(t)
	h.create()
	h.store.Write("hooks", "no folder")
	assert.Contains(t, h.doctor(1)["the store"].Detail, "it cannot be written")
	h.store.Remove("hooks")
	h.store.Write("hooks/some.lock", "")
	for _, part := range []string{"packs", "hooks", "hooks/some.lock", "locks/dirs/" + filepath.Base(h.glob(h.store.At("locks/dirs/*"))[0])} {
		h.store.Chmod(part, 0o500)
		assert.Contains(t, h.doctor(1)["the store"].Detail, "it cannot be written", part)
		h.store.Chmod(part, 0o700)
	}
}

func TestDoctorNamesARollbackThatWasCutOffAndLeavesIt(t *testing.T) {
	t.Parallel()
	r := newLongRollback(t)
	r.killAt(r.applying)
	halfDone := r.dir.Tree()
	elsewhere := r.beside("elsewhere")
	elsewhere.withoutRaceDetector()
	assert.Contains(t, elsewhere.exits(1, "doctor").stdout, "it has 1 rollback that a crash has cut off")
	assert.Equal(t, halfDone, r.dir.Tree())
}
