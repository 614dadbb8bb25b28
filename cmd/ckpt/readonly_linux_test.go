package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestStoreOnAReadOnlyMountIsReadAndNeverWritten(t *testing.T) {
	disk := newSmallDisk(t, "size=16m")
	h := newHarness(t)
	h.putStoreOn(disk.Dir)
	printed := h.fillStore()
	remount := func(flags uintptr) { require.NoError(t, unix.Mount("", disk.Path, "", unix.MS_REMOUNT|flags, "")) }

	remount(unix.MS_RDONLY)
	h.requireReadOnly(printed, "read-only file system")

	remount(0)
	h.store.Remove("locks")
	remount(unix.MS_RDONLY)
	h.requireReadOnly(printed, "read-only file system")
}
