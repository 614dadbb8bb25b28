package mcpserver

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A result lands in a model's context, so it is kept small.
const (
	maxResult = 24 << 10
	maxItems  = 200
	maxText   = 2000
)

// bound returns a result as an object of at most maxResult bytes. A list at the
// top becomes "checkpoints". If lists or labels had to be cut, "truncated" gives
// their true lengths; a text that was cut ends in "...".
func bound(result json.RawMessage) (json.RawMessage, error) {
	var value any
	if err := json.Unmarshal(result, &value); err != nil {
		return nil, err
	}
	object, ok := value.(map[string]any)
	if !ok {
		object = map[string]any{"checkpoints": value}
	}
	for c := (cutter{items: maxItems, text: maxText}); ; c.items, c.text = c.items/2, c.text*3/4 {
		c.lengths = make(map[string]int)
		cut := c.object("", object)
		if len(c.lengths) > 0 {
			cut["truncated"] = c.lengths
		}
		if encoded, err := json.Marshal(cut); err != nil || len(encoded) <= maxResult || c.text == 0 {
			return encoded, err
		}
	}
}

type cutter struct {
	items, text int
	lengths     map[string]int // of the lists that were cut, by their paths
}

func (c cutter) object(path string, object map[string]any) map[string]any {
	cut := maps.Clone(object)
	for key, value := range object {
		cut[key] = c.value(path+key, value)
	}
	return cut
}

func (c cutter) value(path string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		if strings.HasSuffix(path, "labels") && len(v) > c.items { // the only keys that a user chooses
			c.lengths[path] = max(c.lengths[path], len(v))
			v = maps.Clone(v)
			for _, key := range slices.Sorted(maps.Keys(v))[c.items:] {
				delete(v, key)
			}
		}
		return c.object(path+".", v)
	case []any:
		if len(v) > c.items {
			c.lengths[path] = max(c.lengths[path], len(v))
		}
		cut := slices.Clone(v[:min(len(v), c.items)])
		for i := range cut {
			cut[i] = c.value(path, cut[i])
		}
		return cut
	case string:
		if short := fmt.Sprintf("%.*s", c.text, v); short != v {
			return short + "..."
		}
	}
	return value
}
