package agent

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/storage/engine"
	"github.com/ckpt/ckpt/internal/storage/meta"
	"github.com/ckpt/ckpt/internal/storage/runs"
	"github.com/ckpt/ckpt/store"
)

const (
	maxMemoryName = 128
	maxKey        = 1 << 10
	maxValue      = 1 << 20
)

// Memory is one agent's keys and values, kept durably in a store. Memories of
// one name are the same, in any process. It is safe for concurrent use.
//
// A key has 1 to 1,024 bytes, and a value at most 1 MiB.
type Memory struct {
	engine *engine.Engine
	name   string
}

// NewMemory returns the memory of the agent with that name, which is text of 1
// to 128 bytes.
func NewMemory(st *store.Store, name string) (*Memory, error) {
	if name == "" || len(name) > maxMemoryName || !utf8.ValidString(name) || strings.Contains(name, "\x00") {
		return nil, errs.New(errs.ErrInvalid, "memory %.40q: a name is text of 1 to %d bytes", name, maxMemoryName)
	}
	return &Memory{engine: engine.Of(st), name: name}, nil
}

// Get returns a key's value, and whether it has one.
func (m *Memory) Get(ctx context.Context, key string) (value []byte, ok bool, err error) {
	err = m.engine.Read(ctx, func(records meta.Records) error {
		value, ok = runs.Recall(records, m.name, key)
		return nil
	})
	return value, ok, err
}

// Keys returns all keys, sorted.
func (m *Memory) Keys(ctx context.Context) (keys []string, err error) {
	err = m.engine.Read(ctx, func(records meta.Records) error {
		keys = runs.MemoryKeys(records, m.name)
		return nil
	})
	return keys, err
}

// Set gives a key a value.
func (m *Memory) Set(ctx context.Context, key string, value []byte) error {
	return m.write(ctx, key, value, true, nil)
}

// Delete removes a key, if it is there.
func (m *Memory) Delete(ctx context.Context, key string) error {
	return m.write(ctx, key, nil, false, nil)
}

var errOvertaken = errors.New("the value has changed")

// Update atomically replaces a key's value with what change makes of it, unless
// that fails. No lock is held while change runs. If another write comes first
// it is called again, so it must have no other effect.
func (m *Memory) Update(ctx context.Context, key string, change func(old []byte, ok bool) ([]byte, error)) error {
	for {
		old, existed, err := m.Get(ctx, key)
		if err != nil {
			return err
		}
		value, err := change(slices.Clone(old), existed)
		if err != nil {
			return err
		}
		written := false // if so, a commit has failed and must not be taken for another's
		err = m.write(ctx, key, value, true, func(records meta.Records) error {
			if now, exists := runs.Recall(records, m.name, key); exists == existed && bytes.Equal(now, old) {
				written = true
				return nil
			} else if written {
				return errors.New("a commit failed, and may have taken effect")
			}
			return errOvertaken
		})
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

func (m *Memory) write(ctx context.Context, key string, value []byte, present bool, check func(meta.Records) error) error {
	if key == "" || len(key) > maxKey || len(value) > maxValue {
		return errs.New(errs.ErrInvalid, "key %.40q: a key has 1 to %d bytes, and a value at most %d", key, maxKey, maxValue)
	}
	return m.engine.Decide(ctx, func(records meta.Records) ([]meta.Change, error) {
		if check != nil {
			if err := check(records); err != nil {
				return nil, err
			}
		}
		return []meta.Change{runs.Memorize{Memory: m.name, Key: key, Value: value, Present: present}}, nil
	})
}
