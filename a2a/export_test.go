package a2a

import (
	"context"
	"fmt"
	"time"

	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/store"
)

// PlantTasks adds n copies of the latest task, in the context name, last updated at a time.
func PlantTasks(ctx context.Context, st *store.Store, name string, n int, updated time.Time) error {
	return engine.Of(st).Decide(ctx, func(records meta.Records) (changes []meta.Change, err error) {
		rec := allTasks(records)[0]
		body, _ := records.Get(meta.TaskBodies, rec.key())
		rec.Context = name
		rec.Updated = updated
		for i := range n {
			rec.ID = fmt.Sprint(name, i)
			changes = append(changes, putTask{rec, body})
		}
		return changes, nil
	})
}
