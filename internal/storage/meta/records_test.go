package meta_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

func history(dir byte, count int) *meta.Update {
	u := meta.Dir{ID: ulid.ULID{dir}, Path: meta.Text([]byte{'/', dir})}.Next()
	for n := range uint64(count) {
		u.Add = append(u.Add, meta.Checkpoint{ID: meta.NewID(), Dir: u.Dir.ID, Number: n + 1})
	}
	return u
}

func TestHistoryIsOneDirectorysCheckpointsNewestFirst(t *testing.T) {
	db := newDatabase(t)
	updates := []*meta.Update{history(1, 3), history(2, 0), history(3, 300), history(4, 2), history(5, 0)}
	db.update(func(tx *meta.Tx) {
		for _, u := range updates {
			tx.Make(u)
		}
	})

	db.view(func(tx *meta.Tx) {
		for _, u := range updates {
			slices.Reverse(u.Add)
			require.Equal(t, u.Add, slices.Collect(tx.History(u.Dir.ID)))
		}
	})
}

func TestDiscardingWholePagesKeepsTheRest(t *testing.T) {
	db := newDatabase(t)
	u := history(1, 300)
	db.update(func(tx *meta.Tx) { tx.Make(u) })
	next := u.Dir.Next()
	for _, cp := range u.Add[1:] {
		next.Discard = append(next.Discard, cp.ID)
	}

	db.update(func(tx *meta.Tx) { tx.Make(next) })

	db.view(func(tx *meta.Tx) { require.Equal(t, u.Add[:1], slices.Collect(tx.History(u.Dir.ID))) })
}

func TestEndingLikeFindsEveryCheckpointWithThatShortID(t *testing.T) {
	db := newDatabase(t)
	u := history(1, 3)
	for i, id := range []string{"01ARZ3NDEKTSV4RRFFQ69G5FAV", "01BRZ3NDEKTSV4RRFGQ69G5FAV", "01ARZ3NDEKTSV4RRFFR69G5FAV"} {
		u.Add[i].ID = ulid.MustParse(id)
	}
	db.update(func(tx *meta.Tx) { tx.Make(u) })

	db.view(func(tx *meta.Tx) { require.Equal(t, u.Add[:2], tx.EndingLike(u.Add[0].ID)) })
}

func TestIndexKeepsTheLatestCopyOfAnObject(t *testing.T) {
	db := newDatabase(t)
	older, newer := meta.Pack{ID: ulid.ULID{1}, Size: 10}, meta.Pack{ID: ulid.ULID{2}, Size: 1 << 40}
	latest := meta.Location{Pack: newer.ID, Offset: 1 << 33, Length: 9}
	db.update(func(tx *meta.Tx) {
		tx.Make(meta.PutPack(newer))
		tx.Make(meta.PutPack(older))
		tx.Make(meta.Index{{ID: object.ID{2}, Location: meta.Location{Pack: older.ID}}, {ID: object.ID{1}}, {ID: object.ID{2}, Location: latest}})
	})

	db.view(func(tx *meta.Tx) {
		at, _ := tx.Locate(object.ID{2})
		require.Equal(t, latest, at)
		_, found := tx.Locate(object.ID{3})
		require.False(t, found)
		require.Equal(t, []meta.Pack{older, newer}, slices.Collect(tx.Packs()))
	})
}

func TestIndexEntryCountsOnlyWhileItsPackIsListed(t *testing.T) {
	db := newDatabase(t)
	item := meta.Indexed{ID: object.ID{1}, Location: meta.Location{Pack: ulid.ULID{1}, Offset: 8, Length: 9}}
	for _, step := range []struct {
		name   string
		change func(*meta.Tx)
		want   []meta.Indexed
	}{
		{"unlisted", func(tx *meta.Tx) { tx.Make(meta.Index{item}) }, nil},
		{"listed", func(tx *meta.Tx) { tx.Make(meta.PutPack(meta.Pack{ID: item.Pack})) }, []meta.Indexed{item}},
		{"doomed", func(tx *meta.Tx) { tx.Make(meta.PutPack(meta.Pack{ID: item.Pack, Doomed: true})) }, nil},
		{"listed again", func(tx *meta.Tx) { tx.Make(meta.PutPack(meta.Pack{ID: item.Pack})) }, []meta.Indexed{item}},
		{"dropped", func(tx *meta.Tx) { tx.Make(meta.DropPack(item.Pack)) }, nil},
	} {
		check := func(tx *meta.Tx) {
			_, found := tx.Locate(item.ID)
			require.Equal(t, step.want != nil, found, step.name)
			require.Equal(t, step.want, slices.Collect(tx.Objects()), step.name)
		}
		db.update(func(tx *meta.Tx) {
			tx.Locate(item.ID) // what the transaction remembers must not outlast the change
			step.change(tx)
			check(tx)
		})
		db.view(check)
	}
}

func TestLoggedIntentLastsAsLongAsItsSafetyCheckpoint(t *testing.T) {
	db := newDatabase(t)
	u := history(1, 2)
	in := meta.Intent{ID: meta.NewID(), Path: u.Dir.Path, Target: u.Add[0].ID, Safety: u.Add[1].ID}
	db.update(func(tx *meta.Tx) {
		tx.Make(u)
		tx.Make(meta.PutIntent(in))
		tx.Make(meta.PutPlan{Intent: in.ID, Steps: []byte("plan")})
		require.Equal(t, []meta.Intent{in}, tx.Intents())
		tx.Make(meta.LogIntent{Dir: u.Dir.ID, Intent: in})
		require.Empty(t, tx.Intents())
	})

	db.update(func(tx *meta.Tx) {
		tx.Make(&meta.Update{Dir: u.Dir, Discard: []ulid.ULID{in.Target}})
		logged, _ := tx.Logged(u.Dir.ID)
		require.Equal(t, in, logged)
		require.Equal(t, "plan", string(tx.Plan(in.ID)))

		tx.Make(&meta.Update{Dir: u.Dir, Discard: []ulid.ULID{in.Safety}})
		_, found := tx.Logged(u.Dir.ID)
		require.False(t, found)
	})
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "plain", "caf\xe9", `caf\xe9`, `"`, `\`, "\x00\n\u2028\ufffd<&>", `\U00110000`, "\xed\xa0\x80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		encoded, err := json.Marshal(meta.Text(s))
		require.NoError(t, err)
		var back meta.Text
		require.NoError(t, json.Unmarshal(encoded, &back))
		require.Equal(t, s, string(back))

		if back.UnmarshalText([]byte(s)) != nil {
			require.Empty(t, back)
		}
	})
}
