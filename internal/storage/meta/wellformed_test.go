package meta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/storage/meta"
)

func TestRecordFromElsewhereCannotLeadOutOfItsDirectory(t *testing.T) {
	sound := func() meta.Checkpoint {
		return meta.Checkpoint{Git: []meta.Repository{{Path: ".", Folder: ".git", State: meta.Root{Perm: 0o755}}}, Purged: []meta.Text{"key"}}
	}
	cp := sound()
	require.True(t, cp.WellFormed())
	for name, forge := range map[string]func(*meta.Checkpoint){
		"path":       func(cp *meta.Checkpoint) { cp.Git[0].Path = "../other" },
		"folder":     func(cp *meta.Checkpoint) { cp.Git[0].Folder = "sub/../../other" },
		"top":        func(cp *meta.Checkpoint) { cp.Git[0].Folder = "." },
		"worktree":   func(cp *meta.Checkpoint) { cp.Git[0].Worktree = "../.." },
		"no state":   func(cp *meta.Checkpoint) { cp.Git[0].State = meta.Root{} },
		"mode":       func(cp *meta.Checkpoint) { cp.Git[0].State.Perm = 0o10000 },
		"attributes": func(cp *meta.Checkpoint) { cp.Root.Attrs = "\x09short" },
		"purged":     func(cp *meta.Checkpoint) { cp.Purged[0] = "/etc" },
	} {
		cp := sound()
		forge(&cp)
		require.False(t, cp.WellFormed(), name)
	}
}
