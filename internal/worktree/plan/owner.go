package plan

import (
	"os"
	"slices"
	"sync"

	"github.com/ckpt/ckpt/internal/content/object"
)

// identity is whose files this process may make.
type identity struct {
	uid    int
	groups []int
}

var thisProcess = sync.OnceValue(func() identity {
	groups, _ := os.Getgroups()
	return identity{uid: os.Geteuid(), groups: append(groups, os.Getegid())}
})

func (id identity) mayGive(e *object.Entry) bool {
	return id.uid == 0 || int(e.UID) == id.uid && slices.Contains(id.groups, int(e.GID))
}

// dropForeignPrivilege keeps another user's setuid program from becoming ours.
func (id identity) dropForeignPrivilege(s *Step) {
	if s.New.Type == object.File && !id.mayGive(&s.New) {
		s.New.Perm &^= 0o6000
	}
}
