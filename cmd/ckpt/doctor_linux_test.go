package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/ckpt/ckpt/cmd/ckpt/internal/doctor"
	"github.com/ckpt/ckpt/internal/testkit/oddfs"
)

func TestDoctorWorksOnTheDirectorysOwnDisk(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	h.putDirOn(oddfs.Mac.Mount(t))
	assert.Equal(t, doctor.OK, h.doctor(0)["letter case"].State)
}

func TestDoctorFailsOnADiskThatItCannotWrite(t *testing.T) {
	t.Parallel()
	oddfs.NeedRoot(t)
	h := newDoctorsHarness(t)
	h.dir = mountSmallDisk(t, "size=1m").Dir
	assert.Contains(t, h.doctor(1)["a turn"].Detail, "no space left")

	readOnly := mountSmallDisk(t, "size=1m")
	assert.NoError(t, unix.Mount("", readOnly.Path, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	h.dir = readOnly.Dir
	h.putStoreOn(readOnly.Dir)
	found := h.doctor(1)
	assert.Contains(t, found["the store"].Detail, "read-only")
	assert.Contains(t, found["scratch project"].Detail, "read-only")
}

func TestDoctorWarnsOfAFullDisk(t *testing.T) {
	t.Parallel()
	h, disk := newHarnessOnSmallDisk(t)
	h.create()
	disk.fill(smallDiskSize / 20)
	assert.Equal(t, doctor.Failed, h.doctor(1)["free space"].State)
}

func TestDoctorEndsWhatItsHooksHaveLeftRunning(t *testing.T) {
	t.Parallel()
	h := newDoctorsHarness(t)
	h.standIn(`sleep 30 >/dev/null 2>&1 & echo $! >> ` + h.dir.At("../started") + `; exec "$ckpt" "$@"`)
	h.doctor(0)
	started := strings.Fields(h.dir.Read("../started"))
	assert.NotEmpty(t, started)
	for _, pid := range started {
		command, _ := os.ReadFile("/proc/" + pid + "/cmdline") // which an ended process lacks
		assert.NotContains(t, string(command), "sleep")
	}
}
