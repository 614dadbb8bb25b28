package meta_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/storage/meta"
)

func TestCheckedFindsSoundRecordsThatDisagree(t *testing.T) {
	for _, bucket := range []string{"settings", "dirs", "paths", "checkpoints", "ids", "plans"} {
		t.Run("one fewer among the "+bucket, func(t *testing.T) {
			db, u := newDatabase(t), history(1, 2)
			db.update(func(tx *meta.Tx) {
				in := meta.Intent{ID: meta.NewID(), Path: u.Dir.Path}
				u.Dir.Last = 2
				tx.Make(meta.NewGeneration{})
				tx.Make(u)
				tx.Make(meta.PutIntent(in))
				tx.Make(meta.PutPlan{Intent: in.ID, Steps: []byte("plan")})
			})
			require.NoError(t, db.Checked(t.Context(), func(*meta.Tx) error { return nil }))

			db.tamper(func(tx *bolt.Tx) error {
				cursor := tx.Bucket([]byte(bucket)).Cursor()
				cursor.First()
				return cursor.Delete()
			})

			require.ErrorIs(t, db.Checked(t.Context(), func(*meta.Tx) error { return errTest }), errs.ErrDamaged)
		})
	}
}
