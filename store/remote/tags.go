package remote

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/meta"
)

// A tag is moved by adding a file, tags/REALM.CHECKPOINT.TAG.MOVE, that holds its
// name. Of a tag's files, the last move to a checkpoint that has a record counts.
// All of that shows in a listing, so a push needs no identity for it.
type tagKey struct{ realm, blinded string }

func (k nameKey) tag(name string) tagKey {
	blinded := k.blind([]byte("tag " + name))
	return tagKey{k.realm(), hex.EncodeToString(blinded[:16])}
}

type tagState struct {
	file               // the one that counts; it has no name if none does
	move, moves uint64 // that one's number, and the highest of any
}

func (r *Remote) listTags(ctx context.Context, records map[ulid.ULID][]file) (map[tagKey]tagState, error) {
	files, err := r.list(ctx, tagsFolder, 2)
	tags := make(map[tagKey]tagState)
	for _, f := range files {
		move, err := strconv.ParseUint(f.more[1], 10, 63)
		if err != nil {
			continue
		}
		key := tagKey{f.realm, f.more[0]}
		state := tags[key]
		if state.moves = max(state.moves, move); move >= state.move && slices.ContainsFunc(records[f.id], inRealm(f.realm)) {
			state.file, state.move = f, move
		}
		tags[key] = state
	}
	return tags, err
}

func inRealm(realm string) func(file) bool { return func(f file) bool { return f.realm == realm } }

func (r *Remote) putTag(ctx context.Context, name string, id ulid.ULID, move uint64) (size int64, err error) {
	key := r.keys.names.tag(name)
	return r.putSecret(ctx, fileName(tagsFolder, key.realm, id, key.blinded, fmt.Sprint(move)), []byte(name))
}

func (r *Remote) getTag(ctx context.Context, f file) (name string, err error) {
	data, err := r.getSecret(ctx, f)
	if err == nil && meta.CheckTag(string(data)) != nil {
		err = damaged("%s holds no tag", f.Name)
	}
	return string(data), err
}
