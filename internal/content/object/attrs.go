package object

import (
	"maps"
	"slices"

	"github.com/ckpt/ckpt/internal/base/wire"
)

// Attrs is an entry's extended attributes, ACLs among them: each name and its value,
// sorted by name. It is a string so that entries can be compared.
type Attrs string

// AttrsOf is the inverse of Attrs.Map.
func AttrsOf(values map[string]string) Attrs {
	var b []byte
	for _, name := range slices.Sorted(maps.Keys(values)) {
		b = wire.AppendString(b, name)
		b = wire.AppendString(b, values[name])
	}
	return Attrs(b)
}

// Map returns the value of each attribute.
func (a Attrs) Map() map[string]string {
	values := make(map[string]string)
	for r := wire.NewReader(string(a)); r.More(); {
		name := r.Text()
		values[name] = r.Text()
	}
	return values
}

// Valid reports whether AttrsOf could have made a.
func (a Attrs) Valid() bool { return a == "" || AttrsOf(a.Map()) == a }

// Known returns the pair without its attributes, unless both sides know of them.
func (p Pair) Known(attributes bool) Pair {
	if attributes {
		return p
	}
	before := *p.Old
	after := *p.New
	before.Attrs = ""
	after.Attrs = ""
	return Pair{p.Path, &before, &after}
}
