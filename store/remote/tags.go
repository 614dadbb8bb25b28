package remote

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/ckpt/ckpt/internal/storage/meta"
)

// A tag is moved by adding a file, tags/REALM.CHECKPOINT.TAG.MOVE, that holds its
// name. Moves are numbered across all tags and realms, and a tag's last move to a
// checkpoint that has a record counts. All of that shows in a listing, so a push
// needs no identity for it.
type tagKey struct{ realm, blinded string }

func (k nameKey) tag(name string) tagKey {
	blinded := k.blind([]byte("tag " + name))
	return tagKey{k.realm(), hex.EncodeToString(blinded[:16])}
}

type tagMove struct {
	file
	number uint64
}

func (m tagMove) compare(other tagMove) int {
	return cmp.Or(cmp.Compare(m.number, other.number), strings.Compare(m.Name, other.Name))
}

// listTags returns each tag's moves that count, the latest first, and the highest number of any.
func (r *Remote) listTags(ctx context.Context, records map[ulid.ULID][]file) (tags map[tagKey][]tagMove, last uint64, err error) {
	files, err := r.list(ctx, tagsFolder, 2)
	tags = make(map[tagKey][]tagMove)
	for _, f := range files {
		number, err := strconv.ParseUint(f.more[1], 10, 63)
		if err != nil {
			continue
		}
		last = max(last, number)
		if slices.ContainsFunc(records[f.id], inRealm(f.realm)) {
			key := tagKey{f.realm, f.more[0]}
			tags[key] = append(tags[key], tagMove{f, number})
		}
	}
	for _, moves := range tags {
		slices.SortFunc(moves, func(a, b tagMove) int { return b.compare(a) })
	}
	return tags, last, err
}

func inRealm(realm string) func(file) bool { return func(f file) bool { return f.realm == realm } }

func (r *Remote) putTag(ctx context.Context, name string, id ulid.ULID, move uint64) (size int64, err error) {
	key := r.keys.names.tag(name)
	return r.putSecret(ctx, fileName(tagsFolder, key.realm, id, key.blinded, fmt.Sprint(move)), []byte(name))
}

func (r *Remote) getTag(ctx context.Context, f file) (name string, err error) {
	data, err := r.getSecret(ctx, f)
	if err != nil {
		return "", err
	}
	if meta.CheckTag(string(data)) != nil {
		return "", damaged("%s holds no tag", f.Name)
	}
	return string(data), nil
}

func (p *push) sendTags(ctx context.Context) error {
	wanted := make(map[string]ulid.ULID) // where two directories have one tag, the newer checkpoint gets it
	for _, rec := range p.records {
		for _, name := range rec.tags {
			wanted[name] = rec.Checkpoint.ID
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	tags, last, err := p.listTags(ctx, p.present)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if err := p.sendTag(ctx, name, wanted[name], tags[p.keys.names.tag(name)], last+1); err != nil {
			return err
		}
	}
	return nil
}

func (p *push) sendTag(ctx context.Context, name string, id ulid.ULID, moves []tagMove, number uint64) error {
	switch had := slices.IndexFunc(moves, func(m tagMove) bool { return m.id == id }); {
	case had == 0:
		if sound, err := p.anySound(ctx, moves[0].file); sound || err != nil {
			return err
		}
	case had > 0 && !p.Force: // most likely this store has not heard of the later move
		p.warn("on the remote, the tag %q has since moved on to %s, and stays there", name, moves[0].id)
		return nil
	case len(moves) > 0:
		p.warn("on the remote, the tag %q no longer names %s", name, moves[0].id)
	}
	size, err := p.putTag(ctx, name, id, number)
	p.sent.Add(size)
	return err
}

// readTags finds the checkpoint that each tag names. One tag has a different file name
// under each set of recipients, so the latest move among those that can be decrypted
// counts.
func (c *catalog) readTags(ctx context.Context) error {
	tags, _, err := c.remote.listTags(ctx, c.files)
	if err != nil {
		return err
	}
	var latest []tagMove
	for _, moves := range tags {
		latest = append(latest, moves[0])
	}
	slices.SortFunc(latest, tagMove.compare)
	names := make([]string, len(latest))
	faults := make([]error, len(latest))
	err = each(ctx, smallTransfers, len(latest), func(i int) (err error) {
		names[i], err = c.remote.getTag(ctx, latest[i].file)
		return note(&faults[i], err)
	})
	named := make(map[string]ulid.ULID)
	for i, name := range names {
		_ = note(&c.tagFault, faults[i])
		if faults[i] == nil {
			named[name] = latest[i].id
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		c.tags[named[name]] = append(c.tags[named[name]], name)
	}
	return err
}
