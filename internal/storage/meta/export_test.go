package meta

import "context"

// These let a test look and write in turns within one transaction.

func (db DB) Transact(ctx context.Context, fn func(*Tx) error) error { return db.write(ctx, fn) }
func (db DB) CreateWith(fill func(*Tx) error) error                  { return db.create(fill) }
func (tx *Tx) Make(changes ...Change)                                { tx.apply(BatchOf(changes...)) }
